//go:build slow

package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

var upgradeAgents = flag.Int("upgrade-agents", 0, "agents in TestUpgradeWalksAPath, which go two at a time")

// One server goes from the lab's oldest set of versions to its newest, and the command is killed twice on the way.
func TestUpgradeWalksAPath(t *testing.T) {
	u, k := start(t, lab.Options{Nodes: 1 + *upgradeAgents}), rke2
	l, s := u.lab, steps{t}
	// Scheduled backups keep a copy of the file that the command edits.
	u = u.with("STORE_SECRET=" + s3test.Secret)
	endpoint, ca := s3test.Start(t).InLab(t, l)
	_, recipient := u.colleague(t)
	u.write(t, "store.pem", ca)
	backups := fmt.Sprintf(`{every: 6h, url: %q, endpoint: %q, ca_file: store.pem, recipients: [%s],
      access_key_id: writer, secret_access_key: "env::STORE_SECRET"}`, s3test.Folder(), endpoint, recipient)
	server, nodes := l.Nodes[0], l.Nodes[0].Address
	for _, agent := range l.Nodes[1:] {
		nodes += ", {address: " + agent.Address + ", roles: [agent]}"
	}
	// cert-manager's version is left out.
	file := func(kubernetes, rancher, more string) string {
		return fmt.Sprintf(`clusters:
  mgmt:
    nodes: [%s]
    ssh: {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [r.example.test]}
    tools: {age: {checksum_url: %q}}
    backups: %s
    max_unavailable_workers: 2
    kubernetes_version: "%s"   # see the change log
    rancher: {version: %s%s}
`, nodes, l.KeyPath, l.Jump.Address, s3test.AgeChecksums, backups, kubernetes, rancher, more)
	}
	old := file(k.old.given, k.rancher[0], "")

	s.then("an upgrade is due", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", old)
		u.run(t, 0, "up", "--yes", "--cert-manager-version", k.certManager[0])
		found := u.versions(t, 2)[0]
		require.Equal(t, fmt.Sprintf("[{cert_manager %s %s} {rancher %s %s} {kubernetes %s %s}]",
			k.certManager[0], k.certManager[1], k.rancher[0], k.rancher[2], k.old.name, k.current.name), fmt.Sprint(found.Path))
		require.Equal(t, "publisher", found.Components[0].Source)
	})

	s.then("a pending change is refused", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", file(k.old.given, k.rancher[0], ", values: {auditLog: {maxAge: 9}}"))
		require.Contains(t, u.run(t, 1, "upgrade", "--yes").stderr, "would ride along")
		u.write(t, "bootstrap.yaml", old)
	})

	s.then("killed while Rancher is upgraded", func(t *testing.T) {
		u.killAt(t, func(e event) bool { return e.Step == "rancher" && e.Type == "applying" }, func() {
			require.Eventually(t, func() bool {
				return strings.Contains(asUser(t, server, "kubectl -n cattle-system get secrets -l owner=helm -o name"), "rancher.v2")
			}, 2*time.Minute, 200*time.Millisecond)
		}, "upgrade", "--yes")
		require.Equal(t, file(k.old.given, k.rancher[2], ""), u.read(t, "bootstrap.yaml"))
	})

	s.then("killed while the server restarts", func(t *testing.T) {
		u.killAt(t, says("rke2-server on "+server.Address), func() {}, "upgrade", "--yes")
	})

	s.then("the same command finishes", func(t *testing.T) {
		said := u.run(t, 0, "upgrade", "--yes")
		t.Log(said.stdout, said.stderr)
		require.Contains(t, said.stdout, "finishes what an earlier run has begun")
		require.Equal(t, file("1.36.6", k.rancher[2], ""), u.read(t, "bootstrap.yaml"))
		require.Equal(t, len(l.Nodes), strings.Count(nodeVersions(t, server)+" ", "="+k.current.kubelet+" "))
		require.Regexp(t, `(?s)rancher `+k.rancher[2]+`.*cert-manager `+k.certManager[1], u.healthyStatus(t))
		u.run(t, 0, "plan")
		require.Contains(t, u.run(t, 0, "upgrade").stdout, "no changes")

		taken, err := filepath.Glob(filepath.Join(u.dir, ".bootstrap/mgmt/backups/*before-*"))
		require.NoError(t, err)
		require.GreaterOrEqual(t, len(taken), 3, "one for each hop")
		if len(l.Nodes) > 2 {
			// Both are drained before either is restarted.
			require.Regexp(t, `(?s)draining [^\n]*\n[^\n]*draining .*rke2-agent on`, u.logs(t, ".bootstrap/mgmt"))
		}
	})
}
