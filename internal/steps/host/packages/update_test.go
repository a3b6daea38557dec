package packages_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

// longName is wider than any column of a package manager's table.
const longName = "a-library-whose-name-goes-on-and-on-past-the-end-of-its-column"

// offers are name, version, and what that needs. Version 1 of each is installed. Version 2 of plain needs a new
// package, as a kernel's does, and that of plugin needs a newer engine.
var offers = [][3]string{
	{"plain", "1"}, {"held", "1"}, {"engine", "1"}, {"plugin", "1"},
	{"plain", "2", longName + " >= 2"}, {longName, "2"}, {"held", "2"}, {"engine", "2"}, {"plugin", "2", "engine >= 2"},
}

func offerDebs(t *testing.T, m hosttest.Machine) {
	for _, o := range offers {
		m.OfferDeb(t, o[0], o[1], o[2], "")
	}
	m.MustRun(t, "set -e; apt-get update; apt-get install -y plain=1 held=1 engine=1 plugin=1")
}

func offerRPMs(t *testing.T, m hosttest.Machine, more ...[3]string) {
	var all []lab.RPM
	for _, o := range append(more, offers...) {
		all = append(all, lab.RPM{Name: o[0], Version: o[1], Requires: o[2]})
	}
	m.OfferRPMs(t, all...)
	m.MustRun(t, "rpm --install /srv/offers/noarch/*-1-1.noarch.rpm")
}

func TestUpdates(t *testing.T) {
	const rpmVersions = "rpm --query --queryformat '%{VERSION}' plain held engine plugin"
	_, machines := hosttest.Start(t, 3)
	for i, family := range []struct {
		name, hold, versions string
		prepare              func(*testing.T, hosttest.Machine)
		keep                 []string
		// want are the versions of plain, held, engine and plugin. Then comes what asks for a reboot.
		pending           []string
		want, ask, reason string
	}{
		{name: "apt", prepare: offerDebs, keep: []string{"engine", "absent"}, hold: "apt-mark hold held",
			versions: "for p in plain held engine plugin; do dpkg-query --show --showformat '${Version}' $p; done",
			pending:  []string{longName, "plain"}, want: "2111",
			ask: "touch /boot/vmlinuz-100-other /boot/vmlinuz-99-$(uname -r | sed 's/^[0-9.+~-]*//')", reason: "kernel 99-"},
		{name: "dnf", keep: []string{"engine", "absent"}, versions: rpmVersions,
			prepare: func(t *testing.T, m hosttest.Machine) {
				m.BecomeRedHat(t)
				offerRPMs(t, m, [3]string{"glibc", "2"})
				m.MustRun(t, `printf '[offers]\nname=o\nbaseurl=file:///srv/offers\ngpgcheck=0\nskip_if_unavailable=0\n' >/etc/yum.repos.d/offers.repo`)
			},
			hold:    "dnf -y install 'dnf-command(versionlock)' && dnf versionlock add held",
			pending: []string{longName, "plain"}, want: "2111", ask: "rpm --install /srv/offers/noarch/glibc*", reason: "glibc"},
		{name: "zypper", hold: "zypper addlock held", versions: rpmVersions,
			prepare: func(t *testing.T, m hosttest.Machine) {
				m.BecomeSUSE(t)
				offerRPMs(t, m)
				m.MustRun(t, "zypper addrepo --no-gpgcheck dir:/srv/offers offers")
			},
			pending: []string{longName, "engine", "plain", "plugin"}, want: "2122", ask: "touch /run/reboot-needed", reason: "reboot-needed"},
	} {
		t.Run(family.name, func(t *testing.T) {
			t.Parallel()
			m, ctx := machines[i], t.Context()
			family.prepare(t, m)
			m.MustRun(t, family.hold)
			u := packages.Updater{Node: m.Node, Keep: family.keep}
			pending, err := u.Refresh(ctx)
			require.NoError(t, err)
			require.Equal(t, family.pending, pending)
			require.Equal(t, "1111", m.MustRun(t, family.versions))

			require.NoError(t, u.Update(ctx))
			require.Equal(t, family.want, m.MustRun(t, family.versions))
			pending, err = u.Pending(ctx)
			require.NoError(t, err)
			require.Empty(t, pending)

			boot, err := host.ReadBoot(ctx, m.Node)
			require.NoError(t, err)
			require.Empty(t, boot.RebootFor)
			m.MustRun(t, family.ask)
			boot, err = host.ReadBoot(ctx, m.Node)
			require.NoError(t, err)
			require.Len(t, boot.RebootFor, 1)
			require.Contains(t, boot.RebootFor[0], family.reason)

			if family.name == "apt" {
				require.Equal(t, "held\n", m.MustRun(t, "apt-mark showhold"), "what is only kept is not left held")
				m.MustRun(t, "systemd-run --quiet --unit busy flock /var/lib/dpkg/lock-frontend sleep 600; while flock -n /var/lib/dpkg/lock-frontend true; do sleep 0.05; done")
				require.True(t, fail.IsTransient(u.RequireIdle(ctx)))
				m.MustRun(t, "systemctl stop busy; echo 'deb https://127.0.0.1:9/ ./' >/etc/apt/sources.list.d/dead.list; echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/once")
			} else {
				m.MustRun(t, "rm -r /srv/offers")
			}
			_, err = u.Refresh(ctx)
			require.ErrorContains(t, err, "reading the package lists on "+m.Name+" failed", "a repository that is down must not pass for up to date")
		})
	}
}
