// Command rke2 stands in for RKE2's one program. docs/contributing/lab.md says where it differs from the real one.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2"
)

// version is the release that this copy plays. The build sets it.
var version = "dev"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := rke2.Run(ctx, version, os.Args[1:], os.Stdout)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		logrus.Fatalf("Error: %v", err)
	}
}
