package cli

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestTheSummaryShowsOnlyWhatWorks(t *testing.T) {
	process, _ := offline(t, "")
	const folder = "it's $mine"
	require.NoError(t, os.Mkdir(folder, 0o700))
	require.NoError(t, os.WriteFile(folder+"/kube_config_mgmt.yml", nil, 0o600))
	require.NoError(t, os.WriteFile(folder+"/bootstrap.yaml",
		[]byte("clusters: {mgmt: {nodes: [127.0.0.1], ssh: {proxy_jump: [127.0.0.2]}, rancher: {}}}"), 0o600))
	summary := func(last string) string {
		var stdout strings.Builder
		a := &app{Process: process, input: config.Input{File: folder + "/bootstrap.yaml"}}
		a.Stdout, a.Stderr = &stdout, io.Discard
		a.startOutput()
		defer a.out.Close()
		require.NoError(t, a.withSelection(func(s *selection) error {
			(&run{app: a, target: s.targets[0]}).done(step.Results{{Key: step.Key{Step: last}, Outcome: step.Changed}})
			return nil
		}))
		return stdout.String()
	}
	require.Regexp(t, `(?s)Rancher +https://.*Login`, summary("admin"))
	partial := summary("kubernetes")
	require.NotRegexp(t, `Rancher|https://|Login`, partial)

	words, err := shlex.Split(regexp.MustCompile(`kubectl .*`).FindString(partial))
	require.NoError(t, err)
	require.Equal(t, []string{"kubectl", "--kubeconfig", folder + "/kube_config_mgmt.yml", "--context", "mgmt-tunnel"}, words)
}
