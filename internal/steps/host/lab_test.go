package host_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestOnMachines(t *testing.T) {
	l, machines := hosttest.Start(t, 2)
	m := machines[0]
	t.Run("prepare", func(t *testing.T) { testPrepare(t, m) })
	t.Run("prepare with wicked", func(t *testing.T) { testWicked(t, m) })
	t.Run("prepare loads a module", func(t *testing.T) { testModule(t, m) })
	t.Run("prepare waits for cloud-init", func(t *testing.T) { testCloudInit(t, m) })
	t.Run("file", func(t *testing.T) { testFile(t, m) })
	t.Run("file in the home", func(t *testing.T) { testFileInHome(t, m) })
	t.Run("script", func(t *testing.T) { testScript(t, m) })
	t.Run("cluster address", func(t *testing.T) { testClusterAddress(t, l, m) })
	t.Run("fetch through the node's proxy", func(t *testing.T) { testFetchByProxy(t, l, m) })
	t.Run("lock", func(t *testing.T) { testLock(t, machines) })
}

func testPrepare(t *testing.T, m hosttest.Machine) {
	const sysctls = "sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"
	files := m.Snapshot(t, "/etc/sysctl.d /etc/modules-load.d")
	steptest.Conform(t, steptest.Subject{
		New:      func() step.Step { return step.New(host.Prepare{Node: m.Node}) },
		Snapshot: func() string { return files() + m.MustRun(t, sysctls) },
		Damage: func() {
			m.MustRun(t, "sysctl net.bridge.bridge-nf-call-iptables=0; rm /etc/modules-load.d/bootstrap.conf")
		},
	})
	assert.Contains(t, m.MustRun(t, "cat /etc/modules-load.d/bootstrap.conf"), "\noverlay\nbr_netfilter\n")
	// This is what runs at boot, here against an image that switches forwarding off.
	m.MustRun(t, `echo net.ipv4.ip_forward=0 >/etc/sysctl.d/99-hardening.conf
		sysctl net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-iptables=0
		/lib/systemd/systemd-sysctl --prefix net.ipv4.ip_forward --prefix net.bridge`)
	assert.Equal(t, "1\n1\n", m.MustRun(t, sysctls))
}

// wicked itself is not in the lab. It reads these two keys from sysctl.d, of which the second wins.
func testWicked(t *testing.T, m hosttest.Machine) {
	const file = "cat /etc/sysctl.d/99-zz-bootstrap.conf"
	assert.NotContains(t, m.MustRun(t, file), "forwarding")
	m.Change(t, "install /dev/null /usr/sbin/wicked; sysctl net.ipv4.ip_forward=0", "rm /usr/sbin/wicked")
	require.NoError(t, steptest.Apply(t, step.New(host.Prepare{Node: m.Node})).Err)
	assert.Contains(t, m.MustRun(t, file), "\nnet.ipv4.conf.all.forwarding = 1\nnet.ipv4.conf.default.forwarding = 1\n")
	assert.Equal(t, step.Unchanged, steptest.Plan(t, step.New(host.Prepare{Node: m.Node})).Outcome)
}

// The lab's kernel is shared, so a mount hides what the module provides, and loading it is the unmount.
func testModule(t *testing.T, m hosttest.Machine) {
	m.MustRun(t, "sysctl net.bridge.bridge-nf-call-iptables=0; mount -t tmpfs tmpfs /proc/sys/net/bridge")
	m.Fake(t, "modprobe", `[ "$*" != br_netfilter ] || umount /proc/sys/net/bridge`)
	result := steptest.Apply(t, step.New(host.Prepare{Node: m.Node}))
	require.NoError(t, result.Err)
	assert.Equal(t, "kernel module br_netfilter", result.Changes[0].Subject)
	assert.Equal(t, "1\n", m.MustRun(t, "sysctl -n net.bridge.bridge-nf-call-iptables"))
}

func testCloudInit(t *testing.T, m hosttest.Machine) {
	m.Fake(t, "cloud-init", `if [ -e /run/booted ]; then echo 'status: error'; exit 1; fi; echo 'status: running'`)
	var once sync.Once
	said := hosttest.Transcript{On: func(message string) {
		if message == "waiting for cloud-init to finish" {
			once.Do(func() { _, _ = m.Run("touch /run/booted") })
		}
	}}
	require.NoError(t, said.Apply(t.Context(), t, step.New(host.Prepare{Node: m.Node})).Err)
	assert.Contains(t, said.String(), "cloud-init ended with an error")

	diff := func() step.Diff {
		prepare := host.Prepare{Node: m.Node}
		seen, err := prepare.Observe(t.Context())
		require.NoError(t, err)
		diff, err := prepare.Diff(seen)
		require.NoError(t, err)
		return diff
	}
	m.Fake(t, "systemctl", "echo starting")
	assert.NotEmpty(t, diff().Waiting, "an error during the boot is not the end")
	m.Change(t, `mkdir -p /run/cloud-init; echo '{"v1": {"errors": []}}' >/run/cloud-init/result.json`, "rm -r /run/cloud-init")
	assert.Equal(t, step.Diff{}, diff())
	m.MustRun(t, `echo '{"v1": {"errors": ["runcmd"]}}' >/run/cloud-init/result.json`)
	assert.Len(t, diff().Warnings, 1)
}

func testFile(t *testing.T, m hosttest.Machine) {
	spec := host.FileSpec{Path: "/opt/it's $here/a b", Content: new("top secret\n"), Mode: "0640", Owner: "admin:adm"}
	require.NoError(t, spec.Validate())
	file := func() step.Step { return step.New(spec.File(m.Node)) }
	assert.NotContains(t, fmt.Sprint(steptest.Plan(t, file()).Changes), "top secret")
	path := ssh.Quote(spec.Path)
	steptest.Conform(t, steptest.Subject{New: file, Snapshot: m.Snapshot(t, path), Damage: func() { m.MustRun(t, "chgrp root "+path) }})
	assert.Equal(t, "admin:adm 640\ntop secret\n", m.MustRun(t, "stat -c '%U:%G %a' "+path+"; cat "+path))

	spec.Content, spec.ShowContent = new("public\n"), true
	assert.Equal(t, []step.Field{{Path: "content", From: "top secret\n", To: "public\n"}}, steptest.Plan(t, file()).Changes[0].Fields)

	spec.Owner = "nobody-here"
	err := steptest.Apply(t, file()).Err
	require.ErrorContains(t, err, "invalid user")
	assert.Contains(t, fail.HintOf(err), "Create nobody-here first")
	assert.Equal(t, "a b\n", m.MustRun(t, "ls -A "+ssh.Quote(filepath.Dir(spec.Path))))
	assert.Equal(t, "top secret\n", m.MustRun(t, "cat "+path))

	t.Run("by default nobody new gets to read a file", func(t *testing.T) {
		key := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(key, []byte("key"), 0o600))
		m.MustRun(t, "install -m 640 -o admin -g 54321 /dev/null /opt/kept")
		for _, unstated := range []host.FileSpec{
			{Path: "/opt/kept", Content: new("a")}, {Path: "/opt/key", Source: config.Path(key)}, {Path: "/opt/new", Content: new("a")},
		} {
			require.Equal(t, step.Changed, steptest.Apply(t, step.New(unstated.File(m.Node))).Outcome)
		}
		assert.Equal(t, "admin:54321 640\nroot:0 600\nroot:0 644\n", m.MustRun(t, "cd /opt; stat -c '%U:%g %a' kept key new"))
	})

	spec.Path = "/etc"
	require.ErrorContains(t, steptest.Apply(t, file()).Err, "not a regular file")
}

func testFileInHome(t *testing.T, m hosttest.Machine) {
	file := host.File{Node: m.Node, Path: "~/.kube/config", Content: func(context.Context) ([]byte, error) { return nil, nil }}
	require.Equal(t, step.Changed, steptest.Apply(t, step.New(file)).Outcome)
	assert.Equal(t, "admin 755\nadmin 600\n", m.MustRun(t, "stat -c '%U %a' ~admin/.kube ~admin/.kube/config"))
}

func testScript(t *testing.T, m hosttest.Machine) {
	const secret = `a,b\c'd"$e{f}123`
	spec := host.ScriptSpec{
		Run: "printf %s \"$TOKEN\" >/etc/token\r\n", Check: `[ "$(cat /etc/token)" = "$TOKEN" ]`,
		Env: map[string]config.Secret{"TOKEN": config.NewSecret(secret)}, Root: true,
	}
	require.NoError(t, spec.Validate())
	script := func() step.Step { return step.New(host.Script{Node: m.Node, Spec: spec}) }
	steptest.Conform(t, steptest.Subject{New: script, Snapshot: m.Snapshot(t, "/etc/token"), Damage: func() { m.MustRun(t, "rm /etc/token") }})
	assert.Equal(t, secret, m.MustRun(t, "cat /etc/token"))

	spec.Root, spec.Check, spec.Run = false, "false", "printf '%s has %s\\n' \"$(id -un)\" \"$TOKEN\"\nfalse\necho went on"
	var said hosttest.Transcript
	err := said.Apply(t.Context(), t, script()).Err
	require.ErrorContains(t, err, "admin has ********")
	assert.NotContains(t, said.String(), secret)
	assert.NotContains(t, said.String(), "went on")
}

func testClusterAddress(t *testing.T, l *lab.Lab, m hosttest.Machine) {
	pool := ssh.NewPool(ssh.Options{ConfigFile: "none", Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return l.DialContext(ctx, network, m.Address+":22")
	}})
	defer pool.Close()
	m.MustRun(t, "printf '198.18.1.250 db.test\\n"+m.Address+" db.test\\n198.18.9.9 nat.test\\n' >>/etc/hosts")
	for _, c := range []struct{ address, internal, want string }{
		{"203.0.113.7", "", "203.0.113.7"}, {"203.0.113.7", "10.0.0.7", "10.0.0.7"}, {"db.test", "", m.Address}, {"nat.test", "", "198.18.9.9"},
		{m.Name, "", m.Address}, // 127.0.1.1 in the node's /etc/hosts
		{"unknown.test", "", ""}, {"fd00::1", "", ""}, {"fd00::1", "10.0.0.7", "10.0.0.7"},
	} {
		connection, err := pool.Host(ssh.Target{Endpoint: ssh.Endpoint{Host: c.address, KeyPath: l.KeyPath}})
		require.NoError(t, err)
		got, err := host.ClusterAddress(t.Context(), host.Node{Node: config.Node{Address: c.address, InternalAddress: c.internal}, SSH: connection})
		assert.Equal(t, c.want, got, c.address)
		if c.want == "" {
			require.ErrorContains(t, err, "no IPv4 cluster address")
		}
	}
}

func testFetchByProxy(t *testing.T, l *lab.Lab, m hosttest.Machine) {
	const url = "https://download.docker.com/linux/debian/gpg"
	fetcher := host.Fetcher{
		Node: m.Node, Laptop: &download.Client{HTTP: l.HTTPClient()},
		Proxy: config.Proxy{HTTP: config.NewSecret("http://user:hunter2@127.0.0.1:9")},
	}
	key, byNode, err := fetcher.Small(t.Context(), url)
	require.NoError(t, err)
	assert.False(t, byNode, "nothing listens at the proxy's address")
	assert.True(t, strings.HasPrefix(string(key), "-----BEGIN PGP"))

	_, _, err = fetcher.Small(t.Context(), url+"-moved")
	require.ErrorContains(t, err, "127.0.0.1 port 9")
	assert.NotContains(t, err.Error(), "hunter2")

	fetcher.Proxy.NoProxy = []string{".docker.com"}
	direct, byNode, err := fetcher.Small(t.Context(), url)
	require.NoError(t, err)
	assert.True(t, byNode)
	assert.Equal(t, key, direct)
}
