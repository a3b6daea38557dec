//go:build slow

package e2e

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

const suseFile = `version: 1
clusters:
  mgmt:
    provider: rke2
    nodes: [%s, {address: %s, roles: [agent]}]
    ssh: {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [rancher.example.test]}
    rancher: true
`

// The server says that it is SLES 15 SP7, and the agent Leap 15.6.
func TestRKE2OnSUSE(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 2})
	u, s, server, agent := newUser(t, l), steps{t}, l.Nodes[0], l.Nodes[1]
	for _, node := range l.Nodes {
		node.BecomeSUSE(t)
		node.RemoveIptables(t)
		// Pods that outlive their runtime hold a shutdown up for this long, which is otherwise 90 seconds.
		node.MustRun(t, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; systemctl daemon-reload")
	}
	server.MustRun(t, `printf '%s\n' ID=sles ID_LIKE=suse VERSION_ID=15.7 'PRETTY_NAME="SUSE Linux Enterprise Server 15 SP7"' >/usr/lib/os-release`)
	u.write(t, "bootstrap.yaml", fmt.Sprintf(suseFile, server.Address, agent.Address, l.KeyPath, l.Jump.Address))

	s.then("check", func(t *testing.T) {
		report := u.run(t, 0, "check").stdout
		for _, part := range []string{"SUSE Linux Enterprise Server 15 SP7", "openSUSE Leap 15.6", "the package iptables is missing"} {
			assert.Contains(t, report, part)
		}
	})

	s.then("up", func(t *testing.T) {
		u.run(t, 0, "up", "--yes")
		u.run(t, 0, "plan")
		for _, node := range l.Nodes {
			node.MustRun(t, "set -ex; rpm --query iptables; test -x /opt/rke2/bin/rke2; test ! -e /usr/local/bin/rke2")
			assert.Contains(t, node.MustRun(t, "systemctl show --property ExecStart 'rke2-*'"), "path=/opt/rke2/bin/rke2 ")
		}
		u.tunnel(t)
		u.browser(t, "rancher.example.test").requireLogin(t, u.output(t, "admin-password"))
	})

	// The later parts do not depend on these two.
	t.Run("backup", func(t *testing.T) { u.run(t, 0, "backup") })
	t.Run("patch updates with zypper, and reboots the node that it says needs it", func(t *testing.T) {
		server.OfferRPMs(t, lab.RPM{Name: "plain", Version: "1"}, lab.RPM{Name: "plain", Version: "2"})
		agent.OfferRPMs(t, lab.RPM{Name: "plain", Version: "1"}, lab.RPM{Name: "plain", Version: "2", Provides: "installhint(reboot-needed)"})
		for _, node := range l.Nodes {
			node.MustRun(t, "set -e; rpm --install /srv/offers/noarch/plain-1-*; zypper addrepo --no-gpgcheck dir:/srv/offers offers; touch /run/this-boot")
		}
		u.run(t, 0, "node", "patch", "--all", "--yes")
		for _, node := range l.Nodes {
			assert.Equal(t, "2", node.MustRun(t, "rpm --query --queryformat '%{VERSION}' plain"))
		}
		server.MustRun(t, "test -e /run/this-boot")
		agent.MustRun(t, "test ! -e /run/this-boot && mountpoint /usr/local")
		assert.Contains(t, u.run(t, 0, "node", "patch", "--all").stdout, "no changes")
		assert.NotContains(t, u.healthyStatus(t), "needs a reboot")
	})

	s.then("destroy", func(t *testing.T) {
		u.run(t, 0, "destroy", "--yes")
		for _, node := range l.Nodes {
			require.Empty(t, node.MustRun(t, "find /opt /etc/systemd /etc/rancher /var/lib/rancher ! -type d -path '*rke2*' 2>/dev/null; true"))
		}
		u.run(t, 0, "check")
	})
}

func TestSUSEBehindAnAirGapNeedsItsPackagesInTheImage(t *testing.T) {
	u, node, configure := behindAnAirGap(t)
	node.BecomeSUSE(t)
	list := func(name string) string { return "/rke2-images-" + name + ".linux-" + runtime.GOARCH + ".txt" }
	release := publish(t, u.lab, map[string]string{
		"/rke2.tar.gz": "never unpacked", "/sums": fmt.Sprintf("%x", sha256.Sum256([]byte("never unpacked"))),
		list("core"): "docker.io/rancher/hardened-traefik:v3\n", list("canal"): "docker.io/rancher/hardened-calico:v3\n",
	})
	// The file names no engine, and --os would pick RKE with any other system.
	configure(fmt.Sprintf("tools: {rke2: {url: '%s/rke2.tar.gz', checksum_url: '%[1]s/sums'}}", release), "endpoint: {floating_ip: 198.18.1.200}")
	made := u.run(t, 0, "bundle", "create", "site.tar", "--arch", runtime.GOARCH, "--os", "opensuse-leap/15")
	require.Contains(t, made.stderr, "the bundle gets no keepalived for opensuse-leap/15")

	require.Regexp(t, `(?s)keepalived is missing.*machine's image`, u.run(t, 1, "up", "--bundle", "site.tar", "--until", "prepare").stderr)
	node.MustRun(t, "zypper --non-interactive --no-gpg-checks --plus-repo https://packages.lab/appstream install keepalived")
	u.run(t, 0, "up", "--bundle", "site.tar", "--until", "prepare")
}
