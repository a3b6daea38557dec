package rke2

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
)

// handBuiltAgent leaves a unit running whose process is the installed program, here a shell that reads the script agent.
const handBuiltAgent = `set -e
mkdir -p /usr/local/lib/systemd/system /etc/rancher/rke2/config.yaml.d /var/lib/rancher/rke2/agent /etc/systemd/system/rke2-agent.service.d
cp /bin/bash /usr/local/bin/rke2; touch /usr/local/bin/rke2-killall.sh; echo 'while sleep 1; do :; done' >/root/agent
printf '[Install]\nWantedBy=multi-user.target\n[Service]\nWorkingDirectory=/root\nEnvironmentFile=-/etc/default/%%N\nExecStart=/usr/local/bin/rke2 agent\n' \
	>/usr/local/lib/systemd/system/rke2-agent.service
printf '[Service]\nEnvironment="RKE2_NODE_NAME=n1" HOME=/root\n' >/etc/systemd/system/rke2-agent.service.d/mine.conf
printf '# RKE2_CNI=none\nHTTPS_PROXY=http://user:hunter2@127.0.0.1:9\nRKE2_TOKEN=hunter2\nRKE2_SELINUX="true"' >/etc/default/rke2-agent
cd /etc/rancher/rke2
printf '# mine\nkubelet-arg: a=1\n' >config.yaml; echo 'kubelet-arg+: b=2' >'config.yaml.d/my own.yaml'; echo '{}' >registries.yaml
echo issued >/var/lib/rancher/rke2/agent/client-kubelet.crt
systemctl daemon-reload; systemctl enable --now rke2-agent`

func TestTakingOverAMachine(t *testing.T) {
	_, machines := hosttest.Start(t, 1)
	b := &bench{Machine: machines[0], kubernetes: kubernetes{driver: driverIn(t)}}
	b.Node.Roles = []string{config.RoleWorker}
	b.Cluster, b.Nodes = clusterWith(t, "{}"), []host.Node{b.Node}
	b.MustRun(t, handBuiltAgent)
	surveyed := func(t *testing.T) host.Lines {
		seen, err := runBatched(t.Context(), b.Node, script("times")+scriptText("survey"), map[string]string{})
		require.NoError(t, err)
		return seen
	}
	invocation := strings.TrimSpace(b.MustRun(t, "systemctl show --value --property InvocationID rke2-agent"))
	stored := &record{Token: token{"servers", "agents", digest("CA")}, Adopted: map[string]adoptedNode{b.Node.Name: {
		Invocation: invocation, Running: flags{keyKubeletArgs: {"a=1", "b=2"}}, Own: flags{keyKubeletArgs: {"a=1", "b=2"}}}}}
	look := func(t *testing.T) (*machine, work) {
		o, err := b.blank(stored)
		require.NoError(t, err)
		o.machines, err = b.inspectAll(t.Context(), stored)
		require.NoError(t, err)
		b.Cluster.EngineVersion = o.machines[0].version()
		return o.machines[0], o.workOn(o.machines[0])
	}

	t.Run("the survey names the variables, and none of their values", func(t *testing.T) {
		const unit = "/usr/local/lib/systemd/system/rke2-agent.service"
		assert.Equal(t, host.Lines{"role": {"agent"}, "program": {"/usr/local/bin/rke2"}, "command": {"/usr/local/bin/rke2 agent"},
			"unit-file": {unit}, "usual-unit-file": {unit}, "selinux-variable": {"true"},
			"variable": {"RKE2_NODE_NAME the unit rke2-agent", "HTTPS_PROXY /etc/default/rke2-agent", "RKE2_TOKEN /etc/default/rke2-agent",
				"RKE2_SELINUX /etc/default/rke2-agent"}}, surveyed(t))
	})

	t.Run("what has changed since the start is seen", func(t *testing.T) {
		const files = " /etc/default/rke2-agent " + registriesFile
		b.Change(t, "touch -d '1 hour'"+files+"; cd /usr/local/bin; mv rke2 running; cp running rke2",
			"touch -d '1 hour ago'"+files+"; mv /usr/local/bin/running /usr/local/bin/rke2")
		assert.Equal(t, []string{"/etc/default/rke2-agent"}, surveyed(t)["edited"])
		_, w := look(t)
		assert.Equal(t, []string{registriesFile, "/usr/local/bin/rke2"}, w.unread)
	})

	t.Run("the node's own tools are kept", func(t *testing.T) {
		b.MustRun(t, "cd /usr/local/bin; echo mine >helm; ln -s /bin/true kubectl")
		steptest.Conform(t, steptest.Subject{New: func() step.Step { return step.New(usersTools{b.Node}) }, Snapshot: b.Snapshot(t, "/usr/local/bin"),
			Damage: func() { b.MustRun(t, "rm /usr/local/bin/helm"+keptSuffix) }})
		assert.Equal(t, "mine\n/bin/true\n", b.MustRun(t, "cd /usr/local/bin; rm helm kubectl; cat helm"+keptSuffix+"; readlink kubectl"+keptSuffix))
	})

	t.Run("a run that is cut off loses no file, and the next restarts nothing", func(t *testing.T) {
		m, w := look(t)
		require.NoError(t, w.replaceSettings(t.Context(), m))
		m, w = look(t)
		require.Equal(t, stored.Token.identity(), m.identity())
		require.False(t, w.restarts(), w.unread)
		_, err := w.do(t.Context(), m)
		require.NoError(t, err)

		stored.Adopted = nil
		m, w = look(t)
		assert.True(t, w.isEmpty(), "%s %v", w.describe(), w.unread)
		assert.Equal(t, invocation, m.seen.Get("InvocationID"))
		assert.Equal(t, "# mine\nkubelet-arg: a=1\nkubelet-arg+: b=2\n", b.MustRun(t, "cd "+originalsDir+etcDir+"; cat config.yaml config.yaml.d/my*"))
		assert.Equal(t, "50-bootstrap-adopted.yaml\n{}\n", b.MustRun(t, "cd "+etcDir+"; ls config.yaml.d; cat registries.yaml"))

		b.MustRun(t, "echo 'debug: true' >>"+ownFile)
		_, w = look(t)
		assert.Equal(t, []string{ownFile}, w.unread, "from now on it is a node like any other")
	})
}
