package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// The machines get the files by which each engine is known, and no Kubernetes.
func TestWithoutStateTheMachinesNameTheEngine(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 2})
	first, second, s := l.Nodes[0], l.Nodes[1], steps{t}
	u := newUser(t, l, "--node-ips", addresses(l), "--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address)
	plantRKE := "mkdir -p /etc/kubernetes/ssl /var/lib/etcd/member; echo '" + ownCertificate(t, "kube-ca") + "' >/etc/kubernetes/ssl/kube-ca.pem"
	const plantRKE2 = "mkdir -p /etc/rancher/rke2 /var/lib/rancher/rke2/server/tls; echo 'token: theirs' >/etc/rancher/rke2/config.yaml"

	s.then("on clean machines it is RKE2", func(t *testing.T) {
		require.Contains(t, u.run(t, 0, "init", "-f", "-").stdout, "provider: rke2\n")
		plan := u.run(t, 2, "plan")
		require.Regexp(t, `Kubernetes v\S+\+rke2r`, plan.stdout)
		require.NotContains(t, plan.stdout, "docker")
		require.Contains(t, u.run(t, 1, "plan", "--kubectl-version", "1.32").stderr, "no patch number")
	})

	s.then("nothing claims to have found a cluster there", func(t *testing.T) {
		require.Contains(t, u.run(t, 0, "destroy", "--yes").stderr, "No cluster was found on "+first.Address)
		mover := newUser(t, l)
		mover.write(t, "bootstrap.yaml", fmt.Sprintf("clusters: {old: {provider: rke, nodes: [%s], ssh: &ssh {key_path: %s, proxy_jump: [%s]}}, "+
			"new: {provider: rke2, nodes: [%s], ssh: *ssh}}", first.Address, l.KeyPath, l.Jump.Address, second.Address))
		require.Contains(t, mover.run(t, 1, "migrate", "new", "old").stderr, "Did you mean `bootstrap migrate old new`?")
	})

	s.then("one machine with RKE makes it RKE, and nothing is installed beside it", func(t *testing.T) {
		second.MustRun(t, plantRKE)
		before := files(t, l)
		// Only beside RKE's Kubernetes does that version of kubectl have a patch number.
		for _, command := range [][]string{{"plan"}, {"plan", "--kubectl-version", "1.32"}, {"up", "--yes"}, {"check"}} {
			said := u.run(t, 1, command...)
			require.Regexp(t, `(?s)a cluster \(CA .*no state here.*bootstrap state pull`, said.stdout+said.stderr, command)
		}
		for _, command := range [][]string{{"status"}, {"destroy", "--yes"}} {
			require.Regexp(t, "(?s)a cluster of RKE is on "+second.Address+".*`bootstrap state pull`", u.run(t, 1, command...).stderr)
		}
		require.Contains(t, u.run(t, 1, "up", "--yes", "--provider", "rke2").stderr, "RKE 1 cluster")
		require.Equal(t, before, files(t, l))
	})

	s.then("with both engines on them, one has to be named", func(t *testing.T) {
		first.MustRun(t, plantRKE2)
		require.Contains(t, u.run(t, 1, "state", "pull").stderr, "RKE is on "+second.Address+" while RKE2 is on "+first.Address)
	})

	s.then("a reset wipes the engine that the machine holds", func(t *testing.T) {
		u.run(t, 0, "node", "reset", first.Address, "--yes", "--provider", "rke")
		u.run(t, 0, "node", "reset", second.Address, "--yes", "--provider", "rke2")
		for _, node := range l.Nodes {
			require.Empty(t, node.MustRun(t, "ls -d /etc/kubernetes /var/lib/etcd/member /etc/rancher/rke2 /var/lib/rancher/rke2 2>/dev/null || true"))
		}
	})
}
