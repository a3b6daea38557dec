//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
	"github.com/bootstrap-k8s/bootstrap/lab/ranchersim/agenttest"
)

const (
	movingName = "rancher.example.test"
	beforeFile = `version: 1
clusters:
  old:
    provider: rke
    nodes: [%s]
    ssh: &ssh {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [rancher.example.test]}
    rancher: {version: 2.11.2}
  edge:
    kube_config: {path: edge.kubeconfig}
    import_to: old # the shop
`
	newEntry = `  new:
    provider: rke2
    kubernetes_version: "1.32"
    nodes: [%s]
    ssh: *ssh
    certificate: {dns_names: [rancher.example.test]}
    rancher: {}
`
	// livedIn gives a Rancher what the real one detects, and what its users add.
	livedIn = `kubectl patch clusters.management.cattle.io local --type merge -p '{"metadata": {"labels": {"provider.cattle.io": "rke"}},
  "status": {"driver": "rancherKubernetesEngine", "provider": "rke", "version": {"minor": "32"}}}'
kubectl -n fleet-default create secret generic git-login --from-literal password=for-git --dry-run=client -o yaml | kubectl apply -f -`
)

func rancherUser(name string) string {
	return `echo '{"apiVersion": "management.cattle.io/v3", "kind": "User", "metadata": {"name": "` + name + `"}}' | kubectl apply -f -`
}

func runsRancher(node *lab.Machine) bool {
	_, err := node.Run("pgrep -f -- '[-]-http-listen-port'")
	return err == nil
}

// An exchange is a question on a terminal, its answer, and what the user does in between, or nil.
type exchange struct {
	question, answer string
	meanwhile        func()
}

func (u user) converse(t *testing.T, code int, exchanges []exchange, args ...string) {
	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer func() { _ = keyboard.Close() }()
	cmd := u.with("TERM=dumb").command(t.Context(), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	require.NoError(t, errors.Join(cmd.Start(), tty.Close()))
	var screen transcript
	for buffer := make([]byte, 4096); err == nil; {
		var n int
		n, err = keyboard.Read(buffer)
		if _, _ = screen.Write(buffer[:n]); len(exchanges) > 0 && strings.Contains(screen.String(), exchanges[0].question) {
			if exchanges[0].meanwhile != nil {
				exchanges[0].meanwhile()
			}
			_, err = keyboard.WriteString(exchanges[0].answer + "\n")
			exchanges = exchanges[1:]
		}
	}
	_ = cmd.Wait()
	t.Logf("$ bootstrap %s\n%s", strings.Join(args, " "), &screen)
	_, _ = fmt.Fprint(u.said, &screen)
	require.Equal(t, []int{code, 0}, []int{cmd.ProcessState.ExitCode(), len(exchanges)})
}

func TestMigration(t *testing.T) {
	u := start(t, lab.Options{Nodes: 2})
	l, s, old, successor := u.lab, steps{t}, u.lab.Nodes[0], u.lab.Nodes[1]
	only := func(name string) user {
		one := u
		one.input = []string{"--only", name}
		return one
	}
	var named atomic.Pointer[lab.Machine]
	point := func(node *lab.Machine) {
		named.Store(node)
		l.Point(t, movingName, node.Address)
	}
	point(old)
	edge := kubetest.Start(t)
	agenttest.Start(t, edge, func(ctx context.Context, network, address string) (net.Conn, error) {
		return l.DialBesideNodes(ctx, network, strings.Replace(address, movingName, named.Load().Address, 1))
	})
	u.write(t, "edge.kubeconfig", kubeconfigOnLaptop(t, l, edge))
	before := fmt.Sprintf(beforeFile, old.Address, l.KeyPath, l.Jump.Address)
	both := before + fmt.Sprintf(newEntry, successor.Address)

	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			assert.False(t, runsRancher(old) && runsRancher(successor) && runsRancher(old), "two Ranchers run")
		}
	})
	migrate := func(t *testing.T, code int, flags ...string) string {
		t.Helper()
		said := u.run(t, code, append([]string{"migrate", "old", "new"}, flags...)...)
		t.Logf("$ bootstrap migrate old new %s\n%s%s", strings.Join(flags, " "), said.stderr, said.stdout)
		return said.stderr + said.stdout
	}
	const registration = `kubectl get clusters.provisioning.cattle.io -n fleet-default edge -o 'jsonpath={.status.clusterName}'
		kubectl get clusterregistrationtokens -A -o 'jsonpath={.items[*].status.token}'`
	requireTidy := func(t *testing.T, node *lab.Machine) {
		assert.Empty(t, node.MustRun(t, "find /opt /var/lib/rancher -maxdepth 4 -name '*-rancher' -o -name '*.tar.gz.enc' 2>/dev/null || true"))
		assert.NotRegexp(t, `resources\.cattle\.io|rancher-backup|bootstrap-migration`, asUser(t, node,
			"kubectl get crd,pv,clusterrolebindings -o name; kubectl -n cattle-resources-system get secrets,pods,pvc,deployments -o name"))
	}
	var password, root, registered string

	s.then("an RKE 1 cluster has Rancher and an imported cluster", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", before)
		u.run(t, 0, "up", "--yes")
		asUser(t, old, livedIn)
		password, root, registered = only("old").output(t, "admin-password"), only("old").output(t, "ca"), asUser(t, old, registration)
	})

	t.Run("nothing changes before the checks and the question", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", strings.Replace(both, `"1.32"`, `"1.35"`, 1))
		assert.Contains(t, migrate(t, 1, "--yes"), `kubernetes_version: "1.32"`)
		u.write(t, "bootstrap.yaml", both)
		assert.Contains(t, only("new").run(t, 1, "up", "--yes").stderr, "Move it with `bootstrap migrate old new`")
		assert.Contains(t, migrate(t, 1, "--yes", "--confirm"), "nothing to confirm yet")
		assert.Contains(t, migrate(t, 1, "--abort"), "nothing to abort")
		assert.Regexp(t, `(?s)106\.0\.4\+up7\.0\.3.*Rancher is down until.*Rancher 2\.11\.2 in new.*agents: edge.*--yes`, migrate(t, 1))
		assert.Empty(t, successor.MustRun(t, "ls /etc/rancher 2>/dev/null || true"))
		assert.NotContains(t, asUser(t, old, "kubectl get configmaps,namespaces -A -o name"), "migration")
	})

	s.then("after a kill no command starts either Rancher, and the same one goes on to the pause", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", both)
		u.killAt(t, func(e event) bool { return e.Part == "import" && e.Type == "status" }, func() {}, "migrate", "old", "new", "--yes")
		said := u.elsewhere(t).run(t, 1, "up", "--yes").stderr
		assert.GreaterOrEqual(t, strings.Count(said, "is moving to new"), 2, said)
		assert.Contains(t, only("old").run(t, 1, "destroy", "--yes").stderr, "is moving to new")
		u.run(t, 0, "up", "--only", "old,new", "--until", "kubernetes")
		assert.False(t, runsRancher(old) || runsRancher(successor))
		assert.Contains(t, migrate(t, 2), "Point its DNS record or your load balancer at "+successor.Address)
		point(successor)
		assert.Contains(t, migrate(t, 2, "--yes"), "--confirm")
		asUser(t, successor, rancherUser("u-abandoned"))
	})

	s.then("an abort brings the old one back whole", func(t *testing.T) {
		u.killAt(t, func(e event) bool { return e.Part == "stop" && e.Type == "status" }, func() {}, "migrate", "old", "new", "--abort", "--yes")
		assert.Contains(t, migrate(t, 1, "--confirm"), "--abort")
		assert.Contains(t, migrate(t, 2, "--abort"), "Point its DNS record or your load balancer at "+old.Address)
		point(old)
		assert.Contains(t, migrate(t, 0, "--abort"), "bootstrap destroy --only new")
		u.run(t, 0, "plan", "--only", "old,edge")
		requireTidy(t, old)
		assert.Contains(t, only("new").run(t, 1, "up", "--yes").stderr, "holds a stopped copy")
		assert.Contains(t, migrate(t, 1, "--yes"), "holds a stopped copy")
		assert.False(t, runsRancher(successor))
	})

	s.then("it begins again, and ends with the confirmation", func(t *testing.T) {
		only("new").run(t, 0, "destroy", "--yes")
		migrate(t, 0, "--abort", "--new-is-off")
		// This time the new cluster is built ahead, and so has a root CA of its own.
		only("new").run(t, 0, "up", "--until", "cert-manager")
		require.NotEqual(t, root, only("new").output(t, "ca"))
		asUser(t, old, rancherUser("u-late"))
		u.converse(t, 2, []exchange{
			{"Make these changes?", "y", nil},
			{"Look again?", "y", func() { point(successor) }},
			{"Confirm the migration?", "n", nil},
		}, "migrate", "old", "new")
		migrate(t, 0, "--confirm")
	})

	t.Run("it is the same Rancher", func(t *testing.T) {
		moved := only("new")
		require.Equal(t, []string{password, root, "https://" + movingName}, []string{moved.output(t, "admin-password"), moved.output(t, "ca"), moved.output(t, "url")})
		assert.Equal(t, strings.Replace(both, "import_to: old", "import_to: new", 1), u.read(t, "bootstrap.yaml"))
		assert.Equal(t, registered, asUser(t, successor, registration))
		assert.Equal(t, "u-late user-admin", asUser(t, successor, "kubectl get users.management.cattle.io -o 'jsonpath={.items[*].metadata.name}'"))
		assert.Equal(t, "for-git", asUser(t, successor, "kubectl -n fleet-default get secret git-login -o 'jsonpath={.data.password}' | base64 -d"))
		assert.Equal(t, "imported", asUser(t, successor,
			`kubectl get clusters.management.cattle.io local -o 'jsonpath={.status.driver}{.status.provider}{.status.version}{.metadata.labels}' | tr -d '{}'`))
		assert.Contains(t, asUser(t, successor, "helm list -n cattle-system"), "rancher-2.11.2")
		requireTidy(t, old)
		requireTidy(t, successor)
		u.run(t, 0, "plan", "--only", "new,edge") // so the agent is connected to the new one
		moved.tunnelAt(t, "127.0.0.1:16445")
		u.browserAt(t, movingName, "127.0.0.1:8445", root).requireLogin(t, password)
		requireNoSecret(t, []string{password, "for-git"}, map[string]string{"logs": u.logs(t, ".bootstrap/old"), "output": u.said.String()})
	})

	t.Run("the old one stays stopped", func(t *testing.T) {
		assert.Contains(t, u.run(t, 1, "up", "--yes").stderr, "has moved to new, and stays stopped here")
		only("old").run(t, 1, "upgrade", "--yes")
		assert.Contains(t, only("old").run(t, 2, "status").stdout, "has moved to new")
		assert.Contains(t, migrate(t, 1, "--abort", "--yes"), "was confirmed")
		backups, err := filepath.Glob(filepath.Join(u.dir, ".bootstrap/old/backups/*-before-migration*"))
		require.NoError(t, err)
		require.NotEmpty(t, backups)
		assert.Contains(t, only("old").run(t, 1, "restore", backups[0], "--yes").stderr, "could start a second Rancher")

		// A colleague still has the file as it was.
		colleague := u.elsewhere(t)
		colleague.write(t, "bootstrap.yaml", before)
		assert.Contains(t, colleague.run(t, 1, "up", "--yes").stderr, "Set import_to: new")

		u.write(t, "bootstrap.yaml", strings.Replace(u.read(t, "bootstrap.yaml"), "    rancher: {version: 2.11.2}\n", "", 1))
		u.run(t, 0, "up", "--yes")
		only("old").healthyStatus(t)
		assert.Equal(t, "0", asUser(t, old, "kubectl -n cattle-system get deployment rancher -o 'jsonpath={.spec.replicas}'"))
		assert.False(t, runsRancher(old))
	})
}
