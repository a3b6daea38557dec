//go:build slow

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// One RKE2 server with the CIS profile and the other ingress controller.
func TestRKE2WithTheCISProfile(t *testing.T) {
	u := start(t, lab.Options{Nodes: 1})
	node, s := u.lab.Nodes[0], steps{t}
	u.configureRKE2(t, node.Address, "profile: cis, ingress-controller: ingress-nginx")

	s.then("Rancher runs, and other namespaces are restricted", func(t *testing.T) {
		u.run(t, 0, "up")
		u.tunnel(t)
		u.browser(t, "r.example.test").requireLogin(t, u.output(t, "admin-password"))
		require.Contains(t, asUser(t, node, "kubectl run plain --image none 2>&1 || true"), `violates PodSecurity "restricted`)
		require.Contains(t, asUser(t, node, "kubectl -n cattle-system get ingress rancher -o yaml"), "proxy-read-timeout")
		u.run(t, 0, "plan")
	})

	s.then("a stopped server is started without a question", func(t *testing.T) {
		node.MustRun(t, "/usr/local/bin/rke2-killall.sh")
		require.Contains(t, u.run(t, 2, "plan").stdout, "start rke2-server")
		u.run(t, 0, "up")
	})

	s.then("for another folder the node is foreign until it is reset", func(t *testing.T) {
		other := newUser(t, u.lab)
		other.write(t, "bootstrap.yaml", u.read(t, "bootstrap.yaml"))
		require.Contains(t, u.run(t, 1, "node", "reset", node.Address, "--yes").stderr, "belongs to this cluster")
		require.Contains(t, other.run(t, 1, "check").stdout, "foreign")
		other.run(t, 0, "node", "reset", node.Address, "--yes")
		require.Contains(t, other.run(t, 0, "check").stdout, "clean")
		require.NoFileExists(t, filepath.Join(other.dir, ".bootstrap/mgmt/rke2.json"))
	})
}
