package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func TestAnAdoptedClusterNeedsANodeUnlessTheyComeOnDemand(t *testing.T) {
	for onDemand, waiting := range map[bool]string{false: "the nodes: 0 of 1 are Ready", true: ""} {
		diff, err := Nodes{Hosted: &Hosted{Config: &config.Cluster{}}}.Diff(Roll{seen: Sighting{cluster: &Cluster{NodesOnDemand: onDemand}}})
		require.NoError(t, err)
		require.Equal(t, waiting, diff.Waiting)
	}
}
