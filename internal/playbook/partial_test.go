package playbook

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const threeServers = `nodes: [{address: 198.51.100.1, name: a}, {address: 198.51.100.2, name: b}, {address: 198.51.100.3, name: c},
  {address: 198.51.100.4, name: w, roles: [worker]}], rancher: {}, endpoint: {floating_ip: 198.51.100.9}, addons: [
  {id: own, use: script, with: {run: x, check: x}}, {id: motd, use: file, with: {path: /etc/motd, content: x}}, {use: metrics-server}]`

func TestWhatIsSafeWithoutANode(t *testing.T) {
	for _, engine := range []string{"rke", "rke2"} {
		book := targetIn(t, t.TempDir(), "provider: "+engine+", "+threeServers)
		b, graph, err := book.graph(t.Context(), "")
		require.NoError(t, err)
		without := func(down int) map[treatment][]string {
			found := map[treatment][]string{}
			for _, task := range graph.Tasks() {
				how := b.treatmentOf(task.Key, slices.Delete(slices.Clone(book.Hosts), down, down+1))
				found[how] = append(found[how], task.Key.String())
			}
			return found
		}
		found := without(2)
		require.Subset(t, found[applied], []string{"metrics-server (chart)", "rancher", "cert-manager", "prune", "motd on a", "own on w"})
		require.Subset(t, found[frozen], []string{"own on a", "own on b", "ingress", "ingress (move)"})
		require.Subset(t, found[skipped], []string{"kubernetes", "kubernetes (floating address)", "prepare on a", "own on c", "motd on c"})
		for _, name := range slices.Concat(found[applied], found[frozen]) {
			if name != "kubernetes (upgrade path)" { // it never has changes
				require.NotRegexp(t, "^(kubernetes|docker)", name)
			}
		}
		require.Contains(t, without(3)[applied], "own on a", "etcd has its spare member")

		b.stored.Rancher = "2.0.0"
		require.Contains(t, without(3)[frozen], "rancher")
	}
}

func TestWhatNeedsAnUnsettledStepIsLeftOutWithIt(t *testing.T) {
	key := func(name string) step.Key { return step.Key{Step: name} }
	graph, err := step.NewGraph([]step.Task{{Key: key("last"), Needs: []step.Key{key("chart")}},
		{Key: key("chart"), Needs: []step.Key{key("script")}}, {Key: key("script")}, {Key: key("settled")}, {Key: key("other"), Needs: []step.Key{key("settled")}}})
	require.NoError(t, err)
	p := &Partial{}
	rest := p.withoutUnsettled(graph, step.Results{{Key: key("script"), Outcome: step.Pending}, {Key: key("settled"), Outcome: step.Unchanged}})
	require.Equal(t, map[string]string{"settled": "", "other": "settled"}, tasksOf(rest))
	require.Equal(t, []string{"script", "chart", "last"}, slices.Concat(p.LeftOut[0].Steps, p.LeftOut[1].Steps))
}
