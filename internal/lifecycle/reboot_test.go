package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/clustertest"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func servers(n int) (nodes []host.Node) {
	for i := range n {
		nodes = append(nodes, host.Node{Node: config.Node{Name: fmt.Sprint("n", i), Address: fmt.Sprint("198.51.100.", i+1),
			Roles: []string{config.RoleEtcd, config.RoleControlPlane, config.RoleWorker}}})
	}
	return nodes
}

func TestTheLeaderAndTheHolderGoLastAndAnInterruptedNodeFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := servers(rapid.IntRange(1, 7).Draw(t, "nodes"))
		one := func(label string) string { return fmt.Sprint("n", rapid.IntRange(-1, len(nodes)-1).Draw(t, label)) }
		interrupted, holder, leader := one("interrupted"), one("holder"), one("leader")
		var standings []standing
		for _, node := range nodes {
			standings = append(standings, standing{Node: node, interrupted: node.Name == interrupted, holds: node.Name == holder, leads: node.Name == leader})
		}
		order := engine.NamesOf(inTurn(standings))
		require.ElementsMatch(t, engine.NamesOf(nodes), order)
		if slices.Contains(order, interrupted) {
			require.Equal(t, interrupted, order[0])
			order = order[1:]
		}
		for _, late := range []string{leader, holder} {
			if slices.Contains(order, late) {
				require.Equal(t, late, order[len(order)-1])
				order = order[:len(order)-1]
			}
		}
		require.True(t, slices.IsSorted(order), "the others keep the list's order")
	})
}

func TestANodeThatDoesNotReturnEndsTheRoll(t *testing.T) {
	target := clustertest.Open(t, t.TempDir(), `nodes: [{address: 198.51.100.1, name: a}, {address: 198.51.100.2, name: b}, {address: 198.51.100.3, name: c}]`)
	target.Close() // so no node answers, and nothing is sent
	var taken []string
	graph, err := step.NewGraph(oneAtATime("reboot", target.Hosts, func(node host.Node) step.Step {
		return step.Once(func(ctx context.Context) (err error) {
			if taken = append(taken, node.Name); node.Name == "b" {
				_, err = awaitBoot(ctx, node, time.Millisecond, "old")
			}
			return err
		}, step.Change{})
	}))
	require.NoError(t, err)
	err = step.Apply(t.Context(), graph, step.Agree).Err()
	require.ErrorContains(t, err, "waiting for b to answer")
	require.Contains(t, fail.HintOf(err), "bootstrap node replace b")
	require.Equal(t, []string{"a", "b"}, taken)
}

func TestWhatIsLeftToDoOnANode(t *testing.T) {
	now, nodes := time.Now(), servers(3)
	ended := func(command string, age time.Duration, current string) rollRecord {
		return rollRecord{Command: command, Updated: now.Add(-age), Ended: map[string]string{"n0": "old"}, Node: current}
	}
	kernel := []string{"linux"}
	for name, c := range map[string]struct {
		patches bool
		seen    upkeep
		want    string
	}{
		"a first reboot":            {seen: upkeep{boot: host.Boot{ID: "old"}}, want: "reboot it"},
		"killed before the request": {seen: upkeep{record: ended("c", 0, "n0"), boot: host.Boot{ID: "old"}}, want: "reboot it"},
		"killed after it":           {seen: upkeep{record: ended("c", 0, "n0"), boot: host.Boot{ID: "new"}}, want: "finish"},
		"killed at a later node":    {seen: upkeep{record: ended("c", 0, "n1"), boot: host.Boot{ID: "new"}}},
		"another command's record":  {seen: upkeep{record: ended("other", 0, ""), boot: host.Boot{ID: "new"}}, want: "reboot it"},
		"last week's record":        {seen: upkeep{record: ended("c", 7*rollLife, ""), boot: host.Boot{ID: "new"}}, want: "reboot it"},
		"nothing to patch":          {patches: true, seen: upkeep{boot: host.Boot{ID: "old"}}},
		"updates":                   {patches: true, seen: upkeep{pending: kernel}, want: "update linux"},
		"patched earlier":           {patches: true, seen: upkeep{boot: host.Boot{ID: "old", RebootFor: kernel}}, want: "reboot it, for linux"},
		"a system that keeps asking": {patches: true,
			seen: upkeep{record: ended("c", 0, ""), boot: host.Boot{ID: "new", RebootFor: kernel}}},
	} {
		m := maintenance{roll: &engine.Roll{Machines: engine.Machines{Nodes: nodes}}, node: nodes[0], patches: c.patches}
		c.seen.record, c.seen.live = c.seen.record.as("c", now), &corev1.Node{}
		diff, err := m.Diff(c.seen)
		require.NoError(t, err)
		if c.want == "" {
			require.Empty(t, diff.Changes, name)
			continue
		}
		require.Regexp(t, "^"+c.want, diff.Changes[0].Detail, name)
		require.Equal(t, c.want == "finish", diff.Changes[0].Confirm == "", name)
	}
}

func TestTheQuestionSaysWhenTheQuorumGoes(t *testing.T) {
	for count, loses := range map[int]bool{1: true, 2: true, 3: false} {
		nodes := servers(count)
		effect := maintenance{roll: &engine.Roll{Machines: engine.Machines{Nodes: nodes}}, node: nodes[0]}.effect()
		if loses {
			require.Regexp(t, "quorum.*the API is down", effect)
		} else {
			require.NotContains(t, effect, "down")
		}
	}
}

func TestAStatusFromBeforeTheBootDoesNotCount(t *testing.T) {
	boot := host.Boot{ID: "new", Began: time.Unix(1000, 0)}
	reports := func(id string, at int64) bool {
		return reportsFrom(corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: id},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, LastHeartbeatTime: metav1.Unix(at, 0)}}}}, boot, "old")
	}
	require.True(t, reports("new", 900))
	require.False(t, reports("old", 1100))
	require.False(t, reports("a container's", 900))
	require.True(t, reports("a container's", 1100))
}

func TestDrainsAndRecordsInACluster(t *testing.T) {
	server, ctx, nodes := kubetest.Start(t), t.Context(), servers(2)
	api := kube.New(server.Source)
	roll := &engine.Roll{Machines: engine.Machines{Nodes: nodes}, API: api,
		Members: func(context.Context, string) ([]engine.EtcdMember, error) { return nil, nil }}
	for _, node := range nodes {
		_, err := server.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	cordoned := func() string {
		return server.Kubectl(t, "get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
	}
	draining := func(i int) step.Step { return step.New(drain{roll, nodes[i], "moves pods"}) }
	opening := func(i int, named bool) step.Step { return step.New(uncordon{api, nodes[i], named}) }

	t.Run("a drained node stays so through up, until it is uncordoned", func(t *testing.T) {
		steptest.Conform(t, steptest.Subject{New: func() step.Step { return draining(0) }, Snapshot: cordoned,
			Damage: func() { server.Kubectl(t, "uncordon", "n0") }})
		require.NoError(t, steptest.Apply(t, step.New(engine.Uncordon{API: api})).Err)
		require.Equal(t, "n0", cordoned())
		steptest.Conform(t, steptest.Subject{New: func() step.Step { return opening(0, true) }, Snapshot: cordoned,
			Damage: func() { require.NoError(t, steptest.Apply(t, draining(0)).Err) }})
		require.Empty(t, cordoned())
	})
	t.Run("someone else's cordon stays, also after a drain", func(t *testing.T) {
		server.Kubectl(t, "cordon", "n1")
		require.NoError(t, drain{roll, nodes[1], ""}.Apply(ctx, occupancy{}))
		require.ErrorContains(t, steptest.Apply(t, opening(1, true)).Err, "cordoned by someone else")
		require.NoError(t, steptest.Apply(t, opening(1, false)).Err)
		require.Equal(t, "n1", cordoned())
	})
	t.Run("a Service is waited for until it has a pod's new address", func(t *testing.T) {
		server.Kubectl(t, "run", "dns", "--image", "dns", "--overrides", `{"spec": {"nodeName": "n0"}}`)
		server.Kubectl(t, "patch", "pod", "dns", "--subresource", "status", "-p",
			`{"status": {"podIP": "10.42.0.9", "podIPs": [{"ip": "10.42.0.9"}], "conditions": [{"type": "Ready", "status": "True"}]}}`)
		pod := &corev1.ObjectReference{UID: types.UID(server.Kubectl(t, "get", "pod", "dns", "-o", "jsonpath={.metadata.uid}"))}
		for _, c := range [][3]string{{"current", "10.42.0.9", ""}, {"stale", "10.42.0.2", "default/stale"}} {
			_, err := server.Client.DiscoveryV1().EndpointSlices("default").Create(ctx, &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{Name: c[0],
					Labels: map[string]string{discoveryv1.LabelServiceName: c[0], discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io"}},
				AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: c[1:2], TargetRef: pod}},
			}, metav1.CreateOptions{})
			require.NoError(t, err)
			service, err := api.StaleEndpoint(ctx, "n0")
			require.NoError(t, err)
			require.Equal(t, c[2], service)
		}
	})
	t.Run("only its own command ends a record, and a newer one is refused", func(t *testing.T) {
		require.NoError(t, rollRecord{Command: "reboot n0", Ended: map[string]string{"n0": "old"}}.write(ctx, api))
		require.Equal(t, step.Unchanged, steptest.Apply(t, step.New(endOfRoll(api, "patch n0"))).Outcome)
		record, err := readRoll(ctx, api)
		require.NoError(t, err)
		require.True(t, record.as("reboot n0", time.Now()).rebooted("n0", "new"))
		require.Equal(t, step.Changed, steptest.Apply(t, step.New(endOfRoll(api, "reboot n0"))).Outcome)

		server.Kubectl(t, "-n", "kube-system", "create", "configmap", rollConfigMap, "--from-literal", rollKey+`={"version": 2}`)
		_, err = readRoll(ctx, api)
		require.ErrorContains(t, err, "format version 2")
	})
}
