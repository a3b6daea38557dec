//go:build slow

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

func TestATeamSharesTheStateOnRKE1(t *testing.T) { teamOnNodes(t, rke) }
func TestATeamSharesTheStateOnRKE2(t *testing.T) { teamOnNodes(t, rke2) }

// teamOnNodes runs each command in a folder of its own, as CI jobs do. The SSH key in use opens the state.
func teamOnNodes(t *testing.T, k engine) {
	u := newUser(t, lab.Start(t, lab.Options{Nodes: 1, Direct: true})).with(s3test.Env(s3test.Writer)...)
	l, s := u.lab, steps{t}
	front := s3test.Start(t).Behind(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) { store.ServeHTTP(w, r) })
	listener, err := l.Listen()
	require.NoError(t, err)
	require.NoError(t, front.Listener.Close())
	front.Listener = listener
	front.Start()
	public, err := os.ReadFile(l.KeyPath + ".pub")
	require.NoError(t, err)
	file := fmt.Sprintf("state: {url: %q, endpoint: %q, recipients: %q}\n", s3test.Folder(), front.URL, public) +
		fmt.Sprintf("clusters: {mgmt: {provider: %s, nodes: %s, ssh: {key_path: %s}, certificate: {dns_names: [%s]}, rancher: true}}\n",
			k.provider, l.Nodes[0].Address, l.KeyPath, oldName)
	job := func() user {
		fresh := u
		fresh.dir, fresh.home = t.TempDir(), t.TempDir()
		fresh.write(t, "bootstrap.yaml", file)
		return fresh
	}
	stateOf := func(u user, name string) string { return u.read(t, ".bootstrap/mgmt/"+name) }

	s.then("a killed job's keys are used by the next, which waits for its lock", func(t *testing.T) {
		killed, next := job(), job()
		killed.upUntil(t, func(e event) bool { return e.Step == "cert-manager" && e.Outcome == "changed" }, func() {})
		require.Contains(t, next.run(t, 1, "up").stderr, "is locked by")
		next.run(t, 0, "up", "--lock-timeout", "3m")
		for _, name := range []string{"authority.pem", "known_hosts"} {
			require.Equal(t, stateOf(killed, name), stateOf(next, name))
		}
		require.Equal(t, next.output(t, "admin-password"), job().output(t, "admin-password"))
	})

	s.then("a fresh clone just runs plan", func(t *testing.T) {
		job().with(s3test.Env(s3test.Reader)...).run(t, 0, "plan")
		job().healthyStatus(t)
		require.Contains(t, job().output(t, "kubeconfig"), l.Nodes[0].Address)
	})

	s.then("a host key is not trusted anew", func(t *testing.T) {
		node := l.Nodes[0]
		node.MustRun(t, "mkdir /root/keys && mv /etc/ssh/ssh_host_* /root/keys && ssh-keygen -A && systemctl restart ssh")
		require.Contains(t, job().run(t, 1, "plan").stderr, "bootstrap trust")
		fingerprint := strings.Fields(node.MustRun(t, "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub"))[1]
		job().run(t, 0, "trust", node.Address, "--fingerprint", fingerprint)
		job().run(t, 0, "plan")
	})

	s.then("one job's backup opens with another's state, and destroy ends it for all", func(t *testing.T) {
		taker, stale := job(), job()
		taker.run(t, 0, "backup", "mgmt.age")
		stale.run(t, 0, "plan")
		require.Equal(t, stateOf(taker, "backup-key"), stateOf(stale, "backup-key"))
		job().run(t, 0, "destroy", "--yes")
		require.Contains(t, stale.run(t, 2, "plan").stderr, "destroyed or forgotten")
		require.NoFileExists(t, stale.dir+"/.bootstrap/mgmt/"+k.stateFile)
	})
}
