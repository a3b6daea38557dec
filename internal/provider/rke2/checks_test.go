package rke2

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check/checktest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
)

func checksOf(c Checks, nodes ...host.Node) check.Step {
	c.Version = cmp.Or(c.Version, "v1.36.6+rke2r1")
	return checktest.Step(c.Engine(), nodes...)
}

// judgeMember judges a node that holds the cluster's token.
func judgeMember(s check.Step, role, address, seen string) check.Report {
	s.Identity = []byte("token")
	return checktest.Judge(s, check.Facts{Address: address, Identity: s.Identity}, seen, role)
}

func TestChecksOnAMachine(t *testing.T) {
	_, machines := hosttest.Start(t, 1)
	m := machines[0]
	t.Run("cgroup v1", func(t *testing.T) {
		m.Change(t, "mount -t tmpfs tmpfs /sys/fs/cgroup", "umount /sys/fs/cgroup")
		s := checksOf(Checks{}, m.Node)
		checktest.Expect(t, checktest.Observe(t, s), "node1 cgroups error: cgroup v1")
		s = checksOf(Checks{KubeletArgs: []string{"config=/etc/rancher/own kubelet.yaml"}}, m.Node)
		for file, text := range map[string]string{
			dataDir + "/agent/etc/kubelet.conf.d/50-own.conf": "failCgroupV1: false",
			"/etc/rancher/own kubelet.yaml":                   `{"failCgroupV1":false}`,
			"/etc/rancher/rke2/config.yaml.d/own.yaml":        "kubelet-arg+: [fail-cgroupv1=false]",
		} {
			write := fmt.Sprintf(`file='%s'; mkdir -p "${file%%/*}"; echo >"$file" `, file)
			m.MustRun(t, write+"'# "+text+"'")
			assert.Error(t, checktest.Observe(t, s).Err(), file)
			m.MustRun(t, write+"'"+text+"'")
			assert.NoError(t, checktest.Observe(t, s).Err(), file)
			m.MustRun(t, "rm -rf /etc/rancher /var/lib/rancher")
		}
	})

	t.Run("no iptables", func(t *testing.T) {
		m.Change(t, "mv /usr/sbin/iptables /root", "mv /root/iptables /usr/sbin")
		s := checksOf(Checks{}, m.Node)
		report := checktest.Observe(t, s)
		checktest.Expect(t, report, "node1 packages info: iptables")
		assert.NoError(t, report.Err())
		s = checksOf(Checks{Offline: true}, m.Node)
		checktest.Expect(t, checktest.Observe(t, s), "node1 packages error: iptables")
	})

	t.Run("fapolicyd", func(t *testing.T) {
		m.Change(t, "systemd-run --unit fapolicyd sleep infinity; mkdir -p /etc/fapolicyd/rules.d", "systemctl stop fapolicyd; rm -r /etc/fapolicyd")
		checktest.Expect(t, checktest.Observe(t, checksOf(Checks{}, m.Node)), "node1 fapolicyd error: /var/lib/rancher/")
		m.MustRun(t, "printf 'allow perm=any all : dir=%s\\n' /var/lib/rancher/ /opt/cni/ /run/k3s/ /var/lib/kubelet/ >/etc/fapolicyd/rules.d/80-rke2.rules")
		assert.NoError(t, checktest.Observe(t, checksOf(Checks{}, m.Node)).Err())
	})
}

func TestChecksOnSUSE(t *testing.T) {
	_, machines := hosttest.Start(t, 1)
	m := machines[0]
	m.BecomeSUSE(t)
	m.RemoveIptables(t)
	observe := func() check.Report { return checktest.Observe(t, checksOf(Checks{}, m.Node)) }
	checktest.Expect(t, observe(), "node1 packages info: iptables")
	require.NoError(t, observe().Err())

	t.Run("an unregistered system", func(t *testing.T) {
		m.Change(t, "zypper modifyrepo --disable --all", "zypper modifyrepo --enable --all")
		report := observe()
		checktest.Expect(t, report, "node1 packages error: iptables")
		assert.Contains(t, report.With(check.Error)[0].Fix, "SUSEConnect")

		t.Run("with a service", func(t *testing.T) {
			m.Change(t, "install -D /dev/null /etc/zypp/services.d/SLES.service", "rm /etc/zypp/services.d/SLES.service")
			assert.NoError(t, observe().Err())
		})
		t.Run("that is still booting", func(t *testing.T) {
			m.Fake(t, "systemctl", `[ "$1" = is-system-running ] || exec /usr/bin/systemctl "$@"; echo starting`)
			assert.NoError(t, observe().Err())
		})
	})

	t.Run("enforcing SELinux", func(t *testing.T) {
		m.Fake(t, "getenforce", "echo Enforcing")
		checktest.Expect(t, observe(), "node1 packages error: rke2-selinux")
		m.MustRun(t, "sed -i s/15.6/16.0/ /usr/lib/os-release")
		checktest.Expect(t, observe(), "node1 packages info: rke2-selinux")
	})

	m.MustRun(t, "rm /usr/bin/zypper")
	checktest.Expect(t, observe(), "node1 os error: missing: zypper")
}

func TestCgroupV1IsRefusedWhereTheKubeletWouldExit(t *testing.T) {
	exits := map[string]bool{"fail-cgroupv1=false": false, "--fail-cgroupv1=0": false, "fail-cgroupv1=true": true, "fail-cgroupv1": true}
	arguments := rapid.SampledFrom([]string{"fail-cgroupv1=false", "--fail-cgroupv1=0", "fail-cgroupv1=true", "fail-cgroupv1", "max-pods=9"})
	rapid.Check(t, func(t *rapid.T) {
		c, minor, v1 := Checks{}, rapid.IntRange(31, 40).Draw(t, "minor"), rapid.Bool().Draw(t, "v1")
		c.Version, c.KubeletArgs = fmt.Sprintf("v1.%d.0+rke2r1", minor), rapid.SliceOfN(arguments, 0, 3).Draw(t, "arguments")
		want := minor >= 35
		for _, argument := range c.KubeletArgs {
			if exit, decides := exits[argument]; decides {
				want = exit
			}
		}
		// A member, since an upgrade must stop here too.
		report := judgeMember(checksOf(c), config.RoleWorker, "10.0.0.5", map[bool]string{true: "cgroup-v1"}[v1])
		require.Equal(t, v1 && want, report.Err() != nil)
	})
}

func TestRKE2NeedsItsAddressOnAnInterface(t *testing.T) {
	s := checksOf(Checks{})
	clean := checktest.Judge(s, check.Facts{Address: "203.0.113.7"}, "")
	checktest.Expect(t, clean, "n address error: 203.0.113.7")
	assert.Contains(t, clean.With(check.Error)[0].Fix, "10.0.0.5 on eth0")
	checktest.Expect(t, judgeMember(s, config.RoleEtcd, "203.0.113.7", ""), "n address error: 203.0.113.7")
	assert.NoError(t, judgeMember(s, config.RoleWorker, "203.0.113.7", "").Err(), "an agent that has joined goes on")
}

func TestWhatAMemberDoesWithoutStopsNoRun(t *testing.T) {
	s := checksOf(Checks{Offline: true})
	report := judgeMember(s, config.RoleWorker, "10.0.0.5", "needs iptables\nfirewall firewalld\nfapolicyd-denies /opt/cni/")
	checktest.Expect(t, report, "n packages warning: iptables", "n firewall warning: firewalld", "n fapolicyd warning: /opt/cni/")
	assert.NoError(t, report.Err())
}

func TestModulesThatAPackageWillBringAreNoError(t *testing.T) {
	const seen = "module br_netfilter missing\nneeds kernel-modules 6.12.0-55.el10.x86_64"
	report := checktest.JudgeWorker(checksOf(Checks{}), seen)
	checktest.Expect(t, report, "n packages info: kernel-modules-extra-6.12.0-55.el10.x86_64")
	assert.NoError(t, report.Err())
	checktest.Expect(t, checktest.JudgeWorker(checksOf(Checks{}), "module br_netfilter missing"), "n modules error: br_netfilter")
}

func TestRKE2IsJudgedWithoutDocker(t *testing.T) {
	judge := func(ours, found, seen string) check.Report {
		s := checksOf(Checks{})
		if ours != "" {
			s.Identity = []byte(ours)
		}
		f := check.Facts{Address: "10.0.0.5", Identity: []byte(found)}
		return checktest.Judge(s, f, seen, config.RoleEtcd, config.RoleControlPlane)
	}
	assert.Empty(t, judge("", "", "nameserver 172.17.0.53").Findings, "Docker's bridge takes no range")
	assert.Empty(t, judge("a", "a", "leftover rke2 data\nlistener tcp *:9345").Findings)
	checktest.Expect(t, judge("", "", "listener tcp *:9345\nnameserver 10.42.0.53\nnm-cloud-setup"),
		"n ports error: TCP port 9345", "n ranges error: 10.42.0.53", "n network-manager warning: nm-cloud-setup")
	checktest.Expect(t, judge("", "b", ""), "n ownership error: there is no state here")
	checktest.Expect(t, judge("a", "b", ""), "n ownership error: another RKE2 cluster")
	checktest.Expect(t, judge("a", "", "kube-ca x"), "n ownership error: an RKE 1 cluster")
}
