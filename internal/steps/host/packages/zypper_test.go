package packages_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestZypper(t *testing.T) {
	_, machines := hosttest.Start(t, 1)
	m := machines[0]
	m.BecomeSUSE(t)
	const untilReleased = "touch /run/installing; until [ -e /run/release ]; do sleep 0.05; done"
	m.OfferRPMs(t, lab.RPM{Name: "plain", Version: "1"}, lab.RPM{Name: "slow", Version: "1", Post: untilReleased},
		lab.RPM{Name: "faulty", Version: "1", Post: "exit 1"}, lab.RPM{Name: "needy", Version: "1", Requires: "absent"},
		lab.RPM{Name: "kernel-default", Version: "1", Provides: "installhint(reboot-needed)"})
	m.MustRun(t, "zypper addrepo --no-gpgcheck dir:/srv/offers offers")
	install := func(ctx context.Context, name string, proxy config.Proxy) error {
		_, err := packages.Job{Name: "packages", Family: host.SUSE, Stages: []string{"require_unlocked", "finish_interrupted", "install_missing"},
			Variables: map[string]string{"packages": name}}.Run(ctx, m.Node, proxy)
		return err
	}
	var direct config.Proxy

	t.Run("a failure names its cause", func(t *testing.T) {
		for name, want := range map[string]string{
			"absent": "zypper search-packages", "needy": "nothing provides", "faulty": "The script of a package has failed",
		} {
			err := install(t.Context(), name, direct)
			require.ErrorIs(t, err, packages.ErrFailed, name)
			require.ErrorContains(t, err, want)
		}
	})

	t.Run("an unregistered system", func(t *testing.T) {
		m.Change(t, "mv /etc/zypp/repos.d /root", "rm -rf /etc/zypp/repos.d; mv /root/repos.d /etc/zypp")
		require.ErrorContains(t, install(t.Context(), "plain", direct), "SUSEConnect")
		_, err := packages.Updater{Node: m.Node}.Refresh(t.Context())
		require.ErrorContains(t, err, "SUSEConnect", "it must not pass for up to date")
	})

	t.Run("one that is still registering is waited for", func(t *testing.T) {
		m.Change(t, "systemd-run --quiet --no-block --unit guestregister --property Type=oneshot sleep 600", "systemctl stop guestregister")
		err := install(t.Context(), "plain", direct)
		require.ErrorContains(t, err, "guestregister")
		assert.True(t, fail.IsTransient(err))
	})

	t.Run("a broken repository stops only an update, and keeps its token", func(t *testing.T) {
		m.Change(t, "zypper addrepo --refresh 'https://127.0.0.1:9/SUSE?hunter2' dead", "zypper removerepo dead")
		var said strings.Builder
		ctx := step.WithSink(t.Context(), func(e step.Event) { said.WriteString(e.Message + "\n") })
		require.NoError(t, install(ctx, "plain", direct))
		m.MustRun(t, "rpm --query plain")
		_, err := packages.Updater{Node: m.Node}.Refresh(ctx)
		require.ErrorContains(t, err, "dead")
		assert.Contains(t, said.String(), "https://127.0.0.1:9/SUSE")
		assert.NotContains(t, said.String()+err.Error(), "hunter2")
		require.ErrorIs(t, install(t.Context(), "absent", direct), packages.ErrFailed)
	})

	t.Run("a repository's unknown key is not trusted", func(t *testing.T) {
		m.Change(t, "zypper addrepo https://packages.lab/suse/rancher/rke2/stable/common/slemicro/noarch other", "zypper removerepo other")
		require.ErrorIs(t, install(t.Context(), "rke2-selinux", direct), packages.ErrFailed)
		assert.NotContains(t, m.MustRun(t, "rpm --query --info gpg-pubkey"), "rancher@")
	})

	t.Run("the node's proxy is used", func(t *testing.T) {
		proxy := config.Proxy{HTTP: config.NewSecret("http://user:hunter2@127.0.0.1:9")}
		err := install(t.Context(), "container-selinux", proxy)
		require.ErrorContains(t, err, "127.0.0.1 port 9", "nothing listens at the proxy's address")
		assert.NotContains(t, err.Error(), "hunter2")
		proxy.NoProxy = []string{"packages.lab"}
		require.NoError(t, install(t.Context(), "container-selinux", proxy))
	})

	t.Run("another zypper is waited for, and a killed one is not", func(t *testing.T) {
		m.MustRun(t, "systemd-run --quiet --unit busy zypper --non-interactive install slow; until [ -e /run/installing ]; do sleep 0.05; done")
		err := install(t.Context(), "apparmor-parser", direct)
		require.ErrorContains(t, err, "zypper is locked by ")
		assert.True(t, fail.IsTransient(err))
		assert.True(t, fail.IsTransient(packages.Updater{Node: m.Node}.RequireIdle(t.Context())))

		m.MustRun(t, "systemctl kill --signal KILL busy; while systemctl --quiet is-active busy; do sleep 0.05; done; test -s /run/zypp.pid")
		require.NoError(t, install(t.Context(), "apparmor-parser", direct))
		m.MustRun(t, "rm /run/installing; ! rpm --query slow || rpm --erase slow")
	})

	t.Run("an installation outlives its run", func(t *testing.T) {
		ctx, kill := context.WithCancel(t.Context())
		go func() {
			defer kill()
			_, _ = m.Run("timeout 60 sh -c 'until [ -e /run/installing ]; do sleep 0.05; done'")
		}()
		require.ErrorIs(t, install(ctx, "slow", direct), context.Canceled)
		m.MustRun(t, "touch /run/release; flock /run/bootstrap/packages.lock rpm --query slow")
	})

	t.Run("zypper says when a reboot is needed", func(t *testing.T) {
		require.NoError(t, install(t.Context(), "kernel-default", direct))
		boot, err := host.ReadBoot(t.Context(), m.Node)
		require.NoError(t, err)
		assert.Equal(t, []string{"/run/reboot-needed"}, boot.RebootFor)
	})

	t.Run("a transactional server is not patched", func(t *testing.T) {
		m.Change(t, "install /dev/null /usr/sbin/transactional-update", "rm /usr/sbin/transactional-update")
		require.NoError(t, packages.Updater{Node: m.Node}.RequireIdle(t.Context()), "the program alone makes no such system")
		m.Change(t, "mount --rbind /usr /usr; mount -o remount,bind,ro /usr", "umount --lazy /usr")
		require.ErrorContains(t, packages.Updater{Node: m.Node}.Update(t.Context()), "is a transactional system")
	})
}

func TestABundleHoldsNoPackagesOfSUSE(t *testing.T) {
	for _, system := range []string{"sles/15", "SLES/15.7", "opensuse-leap/16"} {
		require.True(t, packages.IsSUSE(system), system)
		_, err := packages.FromDistribution(t.Context(), nil, system, "amd64", "keepalived")
		require.ErrorIs(t, err, packages.ErrNotPublic)
	}
	assert.False(t, packages.IsSUSE("rhel/9") || packages.IsSUSE("sles") || packages.IsSUSE("sles/15/.."))
	_, err := packages.Carried(&bundle.Bundle{}, host.ParseSystem(host.ParseLines("os-id sles\nos-version 15.7\nmachine x86_64")), nil, "keepalived")
	assert.Equal(t, "Put it into the machine's image, or install it from its media.", fail.HintOf(err), "a new bundle would not help")
}
