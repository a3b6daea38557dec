//go:build slow

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestEtcdGrowsThoughKilled(t *testing.T) {
	u := start(t, lab.Options{Nodes: 3})
	s, versions := steps{t}, rke.versions("", "", "")
	a, b, c := u.lab.Nodes[0], u.lab.Nodes[1], u.lab.Nodes[2]
	up := []string{"up", "--yes", "--until", "kubernetes"}

	// A file where etcd wants its folder keeps it from running, however late the kill arrives.
	killBeforeEtcdRuns := func(t *testing.T, on *lab.Machine) {
		on.MustRun(t, "mkdir -p /var/lib/etcd && touch /var/lib/etcd/member")
		u.killAt(t, says("starting etcd on "+on.Address), func() {}, up...)
		on.MustRun(t, "docker rm --force etcd || true; rm /var/lib/etcd/member")
	}
	write := func(t *testing.T, key string) { a.MustRun(t, rke.etcdctl+" --command-timeout 30s put /test/"+key+" x") }
	requireMembers := func(t *testing.T, voters, learners int) {
		list := a.MustRun(t, rke.etcdctl+" --command-timeout 30s member list")
		require.Equal(t, voters, strings.Count(list, ", false"), list)
		require.Equal(t, learners, strings.Count(list, ", true"), list)
	}

	s.then("01 one member", func(t *testing.T) {
		u.configure(t, versions, a)
		u.run(t, 0, up...)
		write(t, "one")
	})

	s.then("02 a kill before the second member runs leaves a quorum", func(t *testing.T) {
		u.configure(t, versions, a, b, c)
		killBeforeEtcdRuns(t, b)
		requireMembers(t, 1, 1)
		write(t, "two")
	})

	s.then("03 the next run gets to the third member, and is killed there", func(t *testing.T) {
		killBeforeEtcdRuns(t, c)
		requireMembers(t, 2, 1)
		write(t, "three")
	})

	s.then("04 the next run finishes, even with no quorum and no API", func(t *testing.T) {
		// This is what a kill leaves while RKE replaces a container, as it does for every etcd and API server.
		a.MustRun(t, "docker stop -t 1 kube-apiserver etcd && docker rename kube-apiserver old-kube-apiserver")
		b.MustRun(t, "docker stop -t 1 etcd && docker rename etcd old-etcd")
		u.run(t, 0, up...)
		requireMembers(t, 3, 0)
		for _, node := range u.lab.Nodes {
			keys := node.MustRun(t, rke.etcdctl+" get /test/ --prefix --keys-only --consistency s")
			require.ElementsMatch(t, []string{"/test/one", "/test/two", "/test/three"}, strings.Fields(keys))
			require.NotContains(t, node.MustRun(t, "docker ps --all --format '{{.Names}}'"), "old-")
		}
	})
}
