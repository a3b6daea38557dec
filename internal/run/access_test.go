package run

import (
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
	const folder = "it's $mine"
	var stdout strings.Builder
	a := offline(t, folder+"/bootstrap.yaml", &stdout)
	require.NoError(t, os.Mkdir(folder, 0o700))
	require.NoError(t, os.WriteFile(folder+"/kube_config_mgmt.yml", nil, 0o600))
	require.NoError(t, os.WriteFile(folder+"/bootstrap.yaml",
		[]byte("clusters: {mgmt: {nodes: [127.0.0.1], ssh: {proxy_jump: [127.0.0.2]}, rancher: {}}}"), 0o600))
	isHop := false
	summary := func(last string) string {
		stdout.Reset()
		require.NoError(t, a.WithSelection(func(s *Selection) error {
			(&job{Runner: a, target: s.Targets[0], isHop: isHop}).done(step.Results{{Key: step.Key{Step: last}, Outcome: step.Changed}})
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

	require.Contains(t, partial, "exist nowhere else")
	a.session.settings = &config.State{}
	require.NotContains(t, summary("admin"), "exist nowhere else", "the bucket has them")

	isHop = true
	require.Regexp(t, `^mgmt: 1 change in \S+\n$`, summary("admin"))
}
