package prereq

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestNamesFollowTheDistribution(t *testing.T) {
	for seen, want := range map[string]string{
		"os-id debian\nneeds iptables":                                "iptables",
		"os-id rocky\nos-like rhel\nos-version 8.10\nneeds iptables":  "iptables",
		"os-id rocky\nos-like rhel\nos-version 9.6\nneeds iptables":   "iptables-nft",
		"os-id amzn\nos-like fedora\nos-version 2023\nneeds iptables": "iptables-nft",
		"os-id ubuntu\nneeds apparmor_parser":                         "apparmor",
		"os-id sles\nos-version 16.0\nneeds iptables":                 "iptables",
	} {
		assert.Equal(t, want, Missing(host.ParseLines(seen))[0].Name, seen)
	}
}

func TestOnMachines(t *testing.T) {
	l, machines := hosttest.Start(t, 3)
	t.Run("apt", func(t *testing.T) { t.Parallel(); withApt(t, machines[0]) })
	t.Run("dnf", func(t *testing.T) { t.Parallel(); withDnf(t, l, machines[1]) })
	t.Run("zypper", func(t *testing.T) { t.Parallel(); withZypper(t, l, machines[2]) })
}

func subjects(t *testing.T, s Step) (all []string) {
	t.Helper()
	planned := steptest.Plan(t, step.New(s))
	require.NoError(t, planned.Err)
	for _, change := range planned.Changes {
		all = append(all, change.Subject)
	}
	return all
}

func withApt(t *testing.T, m hosttest.Machine) {
	s := Step{Node: m.Node}
	assert.Empty(t, subjects(t, s))
	m.RemoveIptables(t)

	t.Run("cloud-init goes first", func(t *testing.T) {
		m.Fake(t, "cloud-init", "echo 'status: running'")
		assert.Empty(t, subjects(t, s))
		assert.Contains(t, steptest.Plan(t, step.New(s)).Waiting, "cloud-init")
	})
	t.Run("without a mirror the error names the package", func(t *testing.T) {
		m.Change(t, "mv /etc/apt/sources.list /root", "mv /root/sources.list /etc/apt")
		err := steptest.Apply(t, step.New(s)).Err
		require.ErrorContains(t, err, "installing iptables failed:\n")
		assert.Contains(t, fail.HintOf(err), "install these packages yourself")
	})
	steptest.Conform(t, steptest.Subject{
		New:      func() step.Step { return step.New(s) },
		Snapshot: m.Snapshot(t, "/var/lib/dpkg/status /etc/apt"),
		Damage:   func() { m.RemoveIptables(t) },
	})
	m.MustRun(t, "iptables -t nat -S && iptables-save")

	t.Run("AppArmor's parser is for a node where no pod has run", func(t *testing.T) {
		m.Change(t, "mount -t tmpfs tmpfs /sys/module; mkdir -p /sys/module/apparmor/parameters; echo Y >/sys/module/apparmor/parameters/enabled",
			"umount /sys/module")
		assert.Equal(t, []string{"package apparmor"}, subjects(t, s))
		m.MustRun(t, "install -D /dev/null /var/lib/rancher/rke2/agent/client-kubelet.crt")
		assert.Empty(t, subjects(t, s))
	})
}

// labPolicy returns one of the lab's likenesses of Rancher's repository.
func labPolicy(t *testing.T, l *lab.Lab, url string) Repository {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/public.key", http.NoBody)
	require.NoError(t, err)
	response, err := l.HTTPClient().Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	key, err := packages.ReadKeyFile(string(text))
	require.NoError(t, err)
	return Repository{URL: url, Fingerprint: fmt.Sprintf("%X", key.Keys[0].PrimaryKey.Fingerprint)}
}

func withDnf(t *testing.T, l *lab.Lab, m hosttest.Machine) {
	m.BecomeRedHat(t)
	s := Step{Node: m.Node, Policy: labPolicy(t, l, "https://packages.lab/rancher"), Downloads: &download.Client{HTTP: l.HTTPClient()}}
	assert.Empty(t, subjects(t, s))
	m.RemoveIptables(t)
	m.Fake(t, "getenforce", "echo Enforcing")
	kernel := func(release string) {
		m.Fake(t, "uname", `[ "$1" = -r ] || exec /usr/bin/uname "$@"; echo `+release)
	}

	other := s
	other.Policy.Fingerprint = Rancher().Fingerprint
	require.ErrorContains(t, steptest.Apply(t, step.New(other)).Err, "cannot be trusted")
	assert.Empty(t, m.MustRun(t, "find /etc/yum.repos.d /etc/pki -name 'bootstrap-*'"))

	kernel("6.12.0-1.el10.noarch")
	assert.Contains(t, fail.HintOf(steptest.Apply(t, step.New(s)).Err), "and reboot", "the mirror has only another kernel's modules")

	kernel("6.12.0-55.el10.noarch")
	assert.Equal(t, []string{"package iptables-nft", "package kernel-modules-extra-6.12.0-55.el10.noarch", "package rke2-selinux"}, subjects(t, s))
	require.NoError(t, steptest.Apply(t, step.New(s)).Err)
	m.MustRun(t, "iptables -S && rpm --query container-selinux rke2-selinux && test -d /var/lib/rancher/rke2/agent/logs")
	assert.Empty(t, subjects(t, s))
}

func withZypper(t *testing.T, l *lab.Lab, m hosttest.Machine) {
	m.BecomeSUSE(t)
	s := Step{Node: m.Node, Policy: labPolicy(t, l, "https://packages.lab/suse/rancher"), Downloads: &download.Client{HTTP: l.HTTPClient()}}
	assert.Empty(t, subjects(t, s))
	m.RemoveIptables(t)
	steptest.Conform(t, steptest.Subject{
		New:      func() step.Step { return step.New(s) },
		Snapshot: m.Snapshot(t, "/etc/zypp /var/log/zypp"),
		Damage:   func() { m.RemoveIptables(t) },
	})
	m.MustRun(t, "iptables -t nat -S && iptables-save")

	t.Run("AppArmor, as on release 15", func(t *testing.T) {
		m.Change(t, "mount -t tmpfs tmpfs /sys/module; mkdir -p /sys/module/apparmor/parameters; echo Y >/sys/module/apparmor/parameters/enabled",
			"umount /sys/module")
		assert.Equal(t, []string{"package apparmor-parser"}, subjects(t, s))
		require.NoError(t, steptest.Apply(t, step.New(s)).Err)
		assert.Empty(t, subjects(t, s))
	})

	t.Run("SELinux, as on release 16", func(t *testing.T) {
		m.MustRun(t, "sed -i s/15.6/16.0/ /usr/lib/os-release")
		m.Fake(t, "getenforce", "echo Enforcing")
		assert.Equal(t, []string{"package rke2-selinux"}, subjects(t, s))

		// This site has a key that it is pinned to, and no folder for SUSE.
		other := s
		other.Policy = labPolicy(t, l, "https://packages.lab/rancher")
		require.ErrorContains(t, steptest.Apply(t, step.New(other)).Err, "bootstrap-rke2-selinux")
		m.MustRun(t, "zypper --non-interactive refresh")

		require.NoError(t, steptest.Apply(t, step.New(s)).Err)
		m.MustRun(t, "rpm --query container-selinux rke2-selinux && zypper --non-interactive refresh --force")
		assert.Empty(t, subjects(t, s))
	})
}
