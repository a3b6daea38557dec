//go:build slow && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// An act is one command. Each leaves three members, so that any of them can follow any other.
type act struct {
	name string
	// lasts is about how long the command takes on two cores. The fault comes within that time.
	lasts time.Duration
	// lastsOnRKE is set where RKE takes much longer.
	lastsOnRKE time.Duration
	// prepare returns the command. finish, if set, follows the run that succeeds, and comes before the usual checks.
	prepare func(*testing.T, *life) []string
	finish  func(*testing.T, *life)
	// code is the exit code of a run that succeeds.
	code int
	// done is the error, if any, with which a second run says that the first had left nothing to do.
	done string
	// only is the one engine that has the command, or "".
	only string
	// onSpare says that the spare machine takes part, and so may be the one to restart.
	onSpare bool
}

func words(line string) func(*testing.T, *life) []string {
	return func(*testing.T, *life) []string { return strings.Fields(line) }
}

const readMarker = "kubectl get secret marker -o 'go-template={{base64decode .data.word}}'"

var firstUp = act{name: "up installs", lasts: 60 * time.Second, lastsOnRKE: 90 * time.Second, prepare: func(t *testing.T, l *life) []string {
	l.save(t)
	return []string{"up", "--kubernetes-version", l.old.given}
}, finish: func(t *testing.T, l *life) {
	asUser(t, l.members[0], "kubectl create secret generic marker --from-literal word=kept")
	l.authorities = l.readAuthorities(t)
}}

var acts = []act{
	{name: "backup", lasts: 1500 * time.Millisecond, prepare: words("backup"), finish: func(t *testing.T, l *life) { l.run(t, 0, "backup", "verify", "latest") }},
	{name: "up changes a setting", lasts: 45 * time.Second, lastsOnRKE: 85 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.setting = l.otherSetting
		l.save(t)
		return []string{"up"}
	}, finish: func(t *testing.T, l *life) {
		for _, node := range l.members {
			require.Contains(t, node.MustRun(t, "ps -ww -eo args"), otherArgument)
		}
	}},
	{name: "upgrade", lasts: 90 * time.Second, lastsOnRKE: 240 * time.Second, prepare: words("upgrade"), finish: func(t *testing.T, l *life) { l.requireMembers(t, l.current.kubelet, l.members...) }},
	{name: "up adds a node", lasts: 45 * time.Second, lastsOnRKE: 200 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.join(t)
		return []string{"up"}
	}, finish: func(t *testing.T, l *life) {
		l.requireMembers(t, l.kubelet(t), l.members...)
		l.run(t, 0, "node", "remove", l.leave(t), "--yes")
	}},
	{name: "node remove", onSpare: true, lasts: 14 * time.Second, lastsOnRKE: 130 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.join(t)
		l.run(t, 0, "up", "--yes")
		return []string{"node", "remove", l.leave(t)}
	}, finish: spareIsBlank},
	{name: "node replace", onSpare: true, lasts: 70 * time.Second, lastsOnRKE: 240 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.join(t)
		return []string{"node", "replace", l.leave(t)}
	}, finish: spareIsBlank},
	{name: "node reset", onSpare: true, lasts: 3 * time.Second, prepare: func(t *testing.T, l *life) []string {
		other := newUser(t, l.lab)
		other.configure(t, "provider: "+l.provider, l.spare)
		other.run(t, 0, "up", "--until", "kubernetes")
		l.configure(t, "provider: "+l.provider+", rancher: true"+l.setting, append(slices.Clone(l.members), l.spare)...)
		return []string{"node", "reset", l.spare.Address}
	}, finish: func(t *testing.T, l *life) {
		l.save(t)
		spareIsBlank(t, l)
	}},
	{name: "node drain", lasts: 5 * time.Second, prepare: func(_ *testing.T, l *life) []string {
		return []string{"node", "drain", l.members[1].Address}
	}, finish: func(t *testing.T, l *life) {
		require.Equal(t, l.members[1].Address, l.cordoned(t))
		l.run(t, 0, "node", "uncordon", "--all")
	}},
	{name: "node uncordon", lasts: time.Second, prepare: func(t *testing.T, l *life) []string {
		l.run(t, 0, "node", "drain", l.members[2].Address, "--yes")
		return []string{"node", "uncordon", "--all"}
	}},
	{name: "node patch", lasts: 45 * time.Second, prepare: func(t *testing.T, l *life) []string {
		for _, node := range l.members[:2] {
			node.OfferDeb(t, "plain", "1", "", "")
			node.MustRun(t, "set -e; apt-get update; apt-get install -y plain")
			node.OfferDeb(t, "plain", "2", "", "sleep 2")
		}
		return []string{"node", "patch", "--all"}
	}, finish: func(t *testing.T, l *life) {
		for _, node := range l.members[:2] {
			require.Equal(t, "2 installed", node.MustRun(t, "dpkg-query --show --showformat '${Version} ${db:Status-Status}' plain"))
		}
	}},
	{name: "node reboot", lasts: 95 * time.Second, prepare: func(t *testing.T, l *life) []string {
		for _, node := range l.members {
			node.MustRun(t, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; systemctl daemon-reload; touch /run/before-the-reboot")
		}
		return []string{"node", "reboot", "--all"}
	}, finish: func(t *testing.T, l *life) {
		for _, node := range l.members {
			node.MustRun(t, "test ! -e /run/before-the-reboot")
		}
	}},
	{name: "certs rotate", lasts: 25 * time.Second, lastsOnRKE: 80 * time.Second, prepare: words("certs rotate")},
	{name: "access grant", lasts: time.Second, prepare: words("access grant alice --role view"), finish: func(t *testing.T, l *life) {
		require.Equal(t, 1, strings.Count(l.run(t, 0, "access", "list").stdout, "alice "))
	}},
	{name: "access revoke", done: "bob has no grant", lasts: time.Second, prepare: func(t *testing.T, l *life) []string {
		l.run(t, 0, "access", "grant", "bob", "--role", "admin")
		return []string{"access", "revoke", "bob"}
	}, finish: func(t *testing.T, l *life) { require.NotContains(t, l.run(t, 0, "access", "list").stdout, "bob") }},
	{name: "state pull", lasts: time.Second, prepare: func(t *testing.T, l *life) []string {
		require.NoError(t, os.Remove(filepath.Join(l.dir, ".bootstrap/mgmt", l.stateFile)))
		return []string{"state", "pull"}
	}},
	{name: "rekey", lasts: 160 * time.Second, prepare: words("rekey"), finish: func(t *testing.T, l *life) {
		before := strings.Split(l.authorities, "\x00")
		l.authorities = l.readAuthorities(t)
		for _, now := range strings.Split(l.authorities, "\x00") {
			require.False(t, slices.Contains(before, now), "a CA or the password has stayed")
		}
	}},
	{name: "restore", lasts: 50 * time.Second, lastsOnRKE: 85 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.run(t, 0, "backup", "kept.age")
		asUser(t, l.members[0], "kubectl delete secret marker")
		return []string{"restore", "kept.age"}
	}},
	{name: "restore --drill", onSpare: true, lasts: 40 * time.Second, prepare: func(t *testing.T, l *life) []string {
		l.run(t, 0, "backup")
		return []string{"restore", "latest", "--drill", "--node-ips", l.spare.Address}
	}, finish: func(t *testing.T, l *life) {
		require.Equal(t, "kept", l.run(t, 0, "ssh", "--drill", l.spare.Address, "--", readMarker).stdout)
		l.run(t, 0, "destroy", "--drill", "--yes")
		spareIsBlank(t, l)
	}},
	{name: "migrate", only: "rke", onSpare: true, code: 2, lasts: 70 * time.Second, prepare: func(t *testing.T, l *life) []string {
		return l.prepareMigration(t)
	}, finish: func(t *testing.T, l *life) {
		require.True(t, runsRancher(l.spare))
		require.False(t, slices.ContainsFunc(l.members, runsRancher))
		l.lab.Point(t, lifeName, l.members[0].Address)
		l.run(t, 0, "migrate", "mgmt", "next", "--abort", "--yes")
		l.forgetMigration(t)
	}},
	{name: "migrate --abort", only: "rke", onSpare: true, lasts: 5 * time.Second, prepare: func(t *testing.T, l *life) []string {
		args := l.prepareMigration(t)
		l.run(t, 2, append(args, "--yes")...)
		l.lab.Point(t, lifeName, l.members[0].Address)
		return append(args, "--abort")
	}, finish: func(t *testing.T, l *life) { l.forgetMigration(t) }},
}

var destroy = act{name: "destroy", lasts: 3 * time.Second, prepare: words("destroy")}

const lifeName = "r.example.test"

// prepareMigration lists the spare machine as a second cluster, and points Rancher's name at it.
func (l *life) prepareMigration(t *testing.T) []string {
	l.run(t, 0, "upgrade", "--yes")
	// A wipe leaves the tools, and migrate would refuse to replace those of another version.
	l.spare.MustRun(t, "rm -f /usr/local/bin/kubectl /usr/local/bin/helm")
	next := fmt.Sprintf(`next: {provider: rke2, kubernetes_version: "1.32", nodes: [%s], ssh: {key_path: %s, proxy_jump: [%s]}, `+
		"certificate: {dns_names: [%s]}, rancher: true}, ", l.spare.Address, l.lab.KeyPath, l.lab.Jump.Address, lifeName)
	l.write(t, "bootstrap.yaml", strings.Replace(l.read(t, "bootstrap.yaml"), "mgmt:", next+"mgmt:", 1))
	l.lab.Point(t, lifeName, l.spare.Address)
	return []string{"migrate", "mgmt", "next"}
}

func (l *life) forgetMigration(t *testing.T) {
	require.False(t, runsRancher(l.spare))
	l.run(t, 0, "destroy", "--only", "next", "--yes")
	l.save(t)
}

func spareIsBlank(t *testing.T, l *life) { require.Empty(t, l.spare.MustRun(t, l.remains)) }
