package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cert-manager/cert-manager/pkg/webhook/server"
	webhook "github.com/cert-manager/cert-manager/test/webhook"
)

// runWebhook serves on the chart's ports until ctx ends, then exits. The module exports its
// webhook only as a test helper, so this runs it as the body of one endless test.
func runWebhook(ctx context.Context, args []string) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--v=") })
	body := func(t *testing.T) {
		_, stop := webhook.StartWebhookServer(t, args, func(s *server.Server) {
			s.ListenAddr, s.HealthzAddr = 10250, new(6080)
		})
		<-ctx.Done()
		stop()
	}
	// The helper wants a temporary directory, and the chart makes the root file system read-only.
	_ = os.Setenv("TMPDIR", "/dev/shm")
	os.Args = []string{os.Args[0], "-test.v"}
	matchAll := func(string, string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "webhook", F: body}}, nil, nil)
}
