//go:build slow

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

const scheduleFile = `clusters:
  mgmt:
    provider: %s
    nodes: [%s]
    ssh: {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [old.example.test]}
    rancher: true
    tools: {age: {checksum_url: %q}}
    backups: {every: 1m, keep: 3, url: %q, endpoint: %q, ca_file: store.pem, recipients: [%s],
      access_key_id: writer, secret_access_key: "env::STORE_SECRET"}
`

func TestTheClusterBacksItselfUpOnRKE1(t *testing.T) { backsItselfUp(t, rke) }
func TestTheClusterBacksItselfUpOnRKE2(t *testing.T) { backsItselfUp(t, rke2) }

// backsItselfUp loses a server, and then the cluster and the laptop.
func backsItselfUp(t *testing.T, k engine) {
	// The key in the file counts, and not the one that the AWS tools would find.
	u := start(t, lab.Options{Nodes: 3}).with(s3test.Env("nobody")...).with("STORE_SECRET=" + s3test.Secret)
	l, s, nodes := u.lab, steps{t}, u.lab.Nodes
	endpoint, ca := s3test.Start(t).InLab(t, l)
	rescuer, recipient := u.colleague(t)
	url := s3test.Folder()
	save := func(t *testing.T, u user, addresses string) {
		u.write(t, "store.pem", ca)
		u.write(t, "bootstrap.yaml", fmt.Sprintf(scheduleFile, k.provider, addresses, l.KeyPath, l.Jump.Address, s3test.AgeChecksums, url, endpoint, recipient))
	}
	list := func(t *testing.T) []backup.Entry {
		var found struct{ Backups []backup.Entry }
		require.NoError(t, json.Unmarshal([]byte(rescuer.run(t, 0, "backup", "list", "--json").stdout), &found))
		return found.Backups
	}
	var password, root string

	s.then("up ends with a backup in the bucket", func(t *testing.T) {
		save(t, u, addresses(l))
		save(t, rescuer, nodes[2].Address)
		u.run(t, 0, "up", "--yes")
		u.run(t, 0, "plan")
		require.Regexp(t, `backup +\w+ old, `+url, u.healthyStatus(t))
		require.Contains(t, rescuer.run(t, 0, "backup", "verify", "latest").stdout, "nodes 3")
		require.Contains(t, u.run(t, 1, "backup", "verify", "latest").stderr, "it was not encrypted for")
		password, root = u.output(t, "admin-password"), u.output(t, "ca")
	})

	s.then("backup writes there too, unless the team could not open it", func(t *testing.T) {
		u.run(t, 0, "backup", "--plain", "plain.tgz")
		require.NotContains(t, fmt.Sprint(list(t)), "manual")
		u.run(t, 0, "backup")
		for _, e := range list(t) {
			rescuer.run(t, 0, "backup", "verify", e.Place)
		}
		require.Contains(t, fmt.Sprint(list(t)), "manual")
	})

	s.then("the others go on without the first server", func(t *testing.T) {
		onFirstNode(t, l, "kubectl create configmap late")
		nodes[0].MustRun(t, "ip link set eth0 down; "+k.stopAll)
		lost := time.Now()
		require.Eventually(t, func() bool {
			all := list(t)
			return all[len(all)-1].Taken.After(lost)
		}, 4*time.Minute, 5*time.Second)
	})

	s.then("they follow the removal of that server", func(t *testing.T) {
		u.run(t, 0, "node", "remove", nodes[0].Address, "--yes")
		save(t, u, nodes[1].Address+", "+nodes[2].Address)
		u.run(t, 0, "up", "--yes")
		u.run(t, 0, "plan")
	})

	s.then("status sees that they have stopped", func(t *testing.T) {
		for _, node := range nodes[1:] {
			node.MustRun(t, "systemctl stop bootstrap-backup.timer bootstrap-backup.service")
		}
		all := list(t)
		time.Sleep(time.Until(all[len(all)-1].Taken.Add(2*time.Minute + time.Second)))
		require.Contains(t, u.run(t, 2, "status").stdout, "one is due every 1m0s")
		require.Contains(t, u.run(t, 2, "plan").stdout, "have their timer run")
	})

	s.then("the bucket and a key rebuild it on a blank machine", func(t *testing.T) {
		u.run(t, 0, "destroy", "--yes")
		require.Empty(t, nodes[2].MustRun(t, "find /etc /var/lib -maxdepth 3 -name 'bootstrap-backup*'"))
		before := list(t)
		said := rescuer.run(t, 0, "restore", "latest", "--yes").stderr
		require.Contains(t, said, before[len(before)-1].Place)
		require.Equal(t, backup.KindScheduled, before[len(before)-1].Kind)
		require.Contains(t, said, "take no scheduled backups yet")
		require.Empty(t, nodes[2].MustRun(t, "find /etc -maxdepth 3 -name 'bootstrap-backup*'"), "it may be a copy")
		asUser(t, nodes[2], "kubectl get configmap late")
		require.Equal(t, []string{password, root}, []string{rescuer.output(t, "admin-password"), rescuer.output(t, "ca")})
		require.Equal(t, 2, strings.Count(rescuer.read(t, ".bootstrap/mgmt/authority.pem"), "PRIVATE KEY-----\n")/2, "the root's key too")

		rescuer.run(t, 0, "up", "--yes")
		rescuer.run(t, 0, "plan")
		rescuer.healthyStatus(t)
		require.Subset(t, list(t), before, "a new series deletes none of the old")
	})
	require.NotContains(t, u.said.String(), s3test.Secret)
}
