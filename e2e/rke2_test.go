package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

const rke2File = `version: 1
clusters:
  mgmt:
    nodes: [%s]
    ssh: {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [r.example.test]}
    rancher: {}
`

func (u user) configureRKE2(t *testing.T, nodes, settings string) {
	file := fmt.Sprintf(rke2File, nodes, u.lab.KeyPath, u.lab.Jump.Address)
	if settings != "" {
		file += "    rke2: {" + settings + "}\n"
	}
	u.write(t, "bootstrap.yaml", file)
}

// holdReload makes `systemctl daemon-reload`, which comes between writing and restarting, wait until this file is gone, and then fail.
const holdReload = `cat >/usr/local/sbin/systemctl <<'END'
#!/bin/sh
[ "$1" = daemon-reload ] || exec /bin/systemctl "$@"
touch /run/held
while [ -e "$0" ]; do sleep 0.1; done
exit 1
END
chmod 755 /usr/local/sbin/systemctl`

// The main job with RKE2, on two servers and an agent. Nothing in the first file picks an engine.
func TestRKE2(t *testing.T) {
	u := start(t, lab.Options{Nodes: 3, TwoInterfaces: true})
	l, s := u.lab, steps{t}
	first, second, agent := l.Nodes[0], l.Nodes[1], l.Nodes[2]
	nodes := fmt.Sprintf("'%s:%s', '%s:%s', {address: %s, name: w1, roles: [worker]}",
		first.Address, first.PrivateAddress, second.Address, second.PrivateAddress, agent.PrivateAddress)
	u.configureRKE2(t, nodes, "")
	arguments := watchArguments(t)
	starts := func(t *testing.T) (all []string) {
		for _, node := range l.Nodes {
			all = append(all, node.MustRun(t, "systemctl show --property InvocationID,ActiveState rke2-server rke2-agent"))
		}
		return all
	}
	token := func(t *testing.T) string {
		var stored struct{ Token string }
		require.NoError(t, json.Unmarshal([]byte(u.read(t, ".bootstrap/mgmt/rke2.json")), &stored))
		require.NotEmpty(t, stored.Token)
		return stored.Token
	}

	s.then("killed while a server joins and cert-manager is installed, the next up finishes with the same CA and token", func(t *testing.T) {
		plan := u.run(t, 2, "plan")
		require.Contains(t, plan.stdout, "Kubernetes v1.36.6+rke2r1")
		require.NotRegexp(t, `(?i)docker|bin/rke\b|RKE 1|CVE-`, plan.stdout+plan.stderr)
		var joins, installs bool
		u.upUntil(t, func(e event) bool {
			joins = joins || strings.Contains(e.Message, "rke2-server on "+second.Address)
			installs = installs || e.Step == "cert-manager" && e.Type == "applying"
			return joins && installs
		}, func() {})
		require.NotContains(t, starts(t)[2], "ActiveState=active", "cert-manager has not waited for the last node")
		before := []string{u.output(t, "ca"), token(t)}
		require.Contains(t, u.run(t, 0, "up").stdout, "https://r.example.test")
		require.Equal(t, before, []string{u.output(t, "ca"), token(t)})
		require.Equal(t, 3, strings.Count(onFirstNode(t, l, "kubectl get nodes"), " Ready "))
	})

	s.then("the cluster keeps to the private network", func(t *testing.T) { requirePrivateTraffic(t, l) })

	s.then("Rancher takes a login behind our leaf", func(t *testing.T) {
		u.tunnel(t)
		u.browser(t, "r.example.test").requireLogin(t, u.output(t, "admin-password"))
		require.Regexp(t, `(?s)2 of 2 members healthy.*rancher 2\.15\.3.*cert-manager v1\.21\.3`, u.healthyStatus(t))
		onFirstNode(t, l, "kubectl cordon w1")
		u.requireProblems(t, "node w1: cordoned")
		onFirstNode(t, l, "kubectl uncordon w1")
	})

	s.then("a second plan is empty, and other state is refused", func(t *testing.T) {
		require.Contains(t, u.run(t, 0, "plan").stdout, "no changes")
		stranger := newUser(t, l)
		stranger.write(t, "bootstrap.yaml", u.read(t, "bootstrap.yaml"))
		require.Contains(t, stranger.run(t, 1, "up", "--yes").stderr, "there is no state here")
	})

	s.then("a changed setting restarts one node at a time, and a kill between writing and restarting is noticed", func(t *testing.T) {
		u.configureRKE2(t, nodes, "kubelet-arg: [max-pods=99]")
		before := starts(t)
		require.Regexp(t, `(?s)max-pods=99.*one node at a time.*--yes`, u.run(t, 1, "up").stderr)
		second.MustRun(t, holdReload)
		u.killAt(t, func(e event) bool { return strings.Contains(e.Message, "rke2-server on "+first.Address) }, func() {
			require.Eventually(t, func() bool { _, err := second.Run("test -e /run/held"); return err == nil }, time.Minute, 100*time.Millisecond)
		}, "up", "--yes")
		second.MustRun(t, "rm /usr/local/sbin/systemctl; grep max-pods=99 /etc/rancher/rke2/config.yaml")
		killed := starts(t)
		require.NotEqual(t, before[0], killed[0])
		require.Contains(t, killed[0], "ActiveState=active", "the first is back before the second is touched")
		require.Equal(t, before[1:], killed[1:])

		require.Regexp(t, `node `+second.Address+`: restart to read config\.yaml`, u.run(t, 2, "plan").stdout)
		u.run(t, 0, "up", "--yes")
		require.Equal(t, killed[0], starts(t)[0])
		require.Eventually(t, func() bool {
			return onFirstNode(t, l, "kubectl get nodes -o 'jsonpath={.items[*].status.capacity.pods}'") == "99 99 99"
		}, 30*time.Second, 500*time.Millisecond)
	})

	s.then("no secret has leaked", func(t *testing.T) {
		requireNoSecret(t, []string{token(t), u.output(t, "admin-password")}, map[string]string{
			"the output": u.said.String(), "the logs": u.logs(t, ".bootstrap/mgmt"), "an argument list": arguments(),
			"the agent's files": agent.MustRun(t, "cat /etc/rancher/rke2/config.yaml"), "sudo's log": first.MustRun(t, "journalctl --no-pager -t sudo"),
		})
	})
}
