package playbook

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichStepsGoSoonerOnANewCluster(t *testing.T) {
	for keys, want := range map[string][]string{
		"rancher: {}":                      {"ingress", "cert-manager", "rancher"},
		"rancher: {values: {replicas: 1}}": {"cert-manager"},
		"rancher: {}, cert_manager: {values: {replicaCount: 2}}":                               {"ingress", "rancher"},
		"rancher: {}, rke2: {ingress-controller: ingress-nginx}":                               {"cert-manager"},
		"rancher: {}, certificate: {dns_names: [r.example.com], acme: {email: a@example.com}}": {"cert-manager"},
	} {
		graph, _, err := targetIn(t, t.TempDir(), twoNodes+", provider: rke2, "+keys).Graph(t.Context(), "")
		require.NoError(t, err, keys)
		var steps []string
		for _, task := range graph.Tasks() {
			if task.Sooner != nil {
				steps = append(steps, task.Key.Step)
			}
		}
		require.Equal(t, want, slices.Compact(steps), keys)
	}
}
