package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestWorkersGoTogether(t *testing.T) {
	server, ctx := kubetest.Start(t), t.Context()
	roll := &Roll{API: kube.New(server.Source), Machines: Machines{Cluster: &config.Cluster{MaxUnavailableWorkers: 9}}}
	var all []Disruption
	var failing string
	for i, name := range []string{"a", "b", "c"} {
		server.Apply(t, "---\n{apiVersion: v1, kind: Node, metadata: {name: "+name+"}, status: {conditions: [{type: Ready, status: 'True'}]}}")
		node := host.Node{Node: config.Node{Name: name, Address: fmt.Sprint("198.51.100.", i+1), Roles: []string{config.RoleWorker}}}
		roll.Nodes, all = append(roll.Nodes, node), append(all, Disruption{Node: node, Drain: true, Back: func(context.Context, *corev1.Node) error {
			if name == failing {
				return errors.New("not back")
			}
			return nil
		}})
	}
	require.Equal(t, 2, roll.WorkersAtOnce(), "one stays")
	cordoned := func() (names string) {
		nodes, err := roll.API.Nodes(ctx)
		require.NoError(t, err)
		for _, node := range nodes {
			if node.Spec.Unschedulable {
				names += node.Name
			}
		}
		return names
	}
	var meanwhile string
	act := func(context.Context) error { meanwhile = cordoned(); return nil }

	failing = "b"
	require.EqualError(t, roll.DoTogether(ctx, all[:2], act), "not back")
	require.Equal(t, "ab", meanwhile)
	require.Equal(t, "b", cordoned(), "a node that is not back stays closed")

	failing = ""
	require.NoError(t, roll.DoTogether(ctx, []Disruption{all[0], all[2]}, act))
	require.Equal(t, "ac", meanwhile, "what an earlier run left closed takes the pods")
	require.Empty(t, cordoned())
}
