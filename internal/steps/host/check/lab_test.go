package check_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/rke"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check/checktest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
)

func listen(t *testing.T, m hosttest.Machine, port string) {
	m.Change(t, "systemd-run --unit listener nc -lk "+port+"; until ss -ltn | grep -q :"+port+"; do sleep 0.05; done", "systemctl stop listener")
}

func TestOnMachines(t *testing.T) {
	l, machines := hosttest.Start(t, 3)
	one, two, three := machines[0], machines[1], machines[2]
	all := stepFor(one.Node, two.Node, three.Node)

	t.Run("fresh nodes pass and stay untouched", func(t *testing.T) {
		one.MustRun(t, "runuser -u admin -- sudo true") // its first use leaves a file in the home
		snapshot := one.Snapshot(t, "/etc /usr/local /opt /home /root /run/bootstrap")
		before := snapshot()
		assert.Equal(t, step.Unchanged, steptest.Apply(t, step.New(all)).Outcome)
		report := checktest.Observe(t, all)
		require.NoError(t, report.Err())
		assert.Equal(t, before, snapshot())
		assert.Equal(t, []check.Class{check.Clean, check.Clean, check.Clean}, checktest.Classes(report))
		checktest.Expect(t, report, "node1 sysctls info: net.ipv4.ip_forward")
		assert.Len(t, report.Ports, 6*5)
		assert.Contains(t, report.Ports, check.Probe{From: "node3", To: "node1", Protocol: "tcp", Port: 2380,
			Purpose: "etcd peers", Result: check.Reachable, Detail: "refused"})
		assert.Contains(t, report.Ports, check.Probe{From: "node1", To: "node2", Protocol: "udp", Port: 8472,
			Purpose: "pod network", Result: check.Untested, Detail: "SSH carries no UDP"})
	})

	t.Run("every problem of every node shows in one pass", func(t *testing.T) {
		one.Fake(t, "date", `exec /usr/bin/date -d '10 minutes ago' "$@"`)
		one.Fake(t, "nproc", "echo 1")
		one.Fake(t, "df", `printf 'head\nx 9 8 1024 9%% /\n'`)
		one.Fake(t, "docker", "echo podman version 4.9.4")
		one.Change(t, "cp /etc/fstab /root; echo '/swapfile none swap sw 0 0' >>/etc/fstab", "cp /root/fstab /etc")
		one.Change(t, "mount -t tmpfs tmpfs /proc/sys/net/bridge", "umount /proc/sys/net/bridge")
		listen(t, one, "443")
		two.Fake(t, "uname", `if [ "$1" = -m ]; then echo riscv64; else echo node1; fi`)
		two.Fake(t, "dockerd", "echo Docker version 28.3.0, build 0")
		two.Fake(t, "getenforce", "echo Enforcing")
		two.Fake(t, "rpm", `[ "$3" = container-selinux ]`)
		two.Change(t, `mkdir /etc/docker; echo '{"selinux-enabled": true}' >/etc/docker/daemon.json`, "rm -r /etc/docker")
		two.Change(t, "mount -t tmpfs -o noexec tmpfs /opt", "umount /opt")
		one.Change(t, "mount -t tmpfs -o noexec tmpfs /srv; ln -s /srv /var/lib/docker", "rm /var/lib/docker; umount /srv")
		two.Change(t, "cp /etc/machine-id /root; printf %s "+ssh.Quote(one.MustRun(t, "cat /etc/machine-id"))+" >/etc/machine-id", "cp /root/machine-id /etc")
		three.Change(t, "mv /etc/sudoers.d/admin /root; mv /etc/os-release /root; echo ID=alpine >/etc/os-release", "mv /root/admin /etc/sudoers.d; mv /root/os-release /etc")
		s := stepFor(one.Node, two.Node, hosttest.Connect(t, l, "node3", three.Address), hosttest.Connect(t, l, "again", one.Address), hosttest.Connect(t, l, "down", "198.18.0.2"))

		report := checktest.Observe(t, s)
		checktest.Expect(t, report,
			"node1 clock error: behind", "node1 cpu warning: 1 CPUs", "node1 disk error: 0.0 GiB", "node1 docker error: Podman",
			"node1 swap warning: /swapfile", "node1 modules error: br_netfilter", "node1 ports error: TCP port 443 is in use by nc (pid ",
			"node2 cpu error: riscv64", "node2 docker error: does not accept Docker 28.3.0", "node2 selinux error: missing: rancher-selinux",
			"node2 noexec error: /opt/cni/bin", "node1 noexec warning: /var/lib/docker", "node2 duplicate warning: machine-id with node1", "node2 duplicate warning: host name node1",
			"node3 sudo error: sudo", "node3 os error: alpine", "again duplicate error: same machine as node1", "down ssh error: refused")
		assert.InDelta(t, -600, report.Nodes[0].ClockOffsetSeconds, 5)
		assert.Equal(t, []check.Class{check.Clean, check.Clean, check.Unknown, check.Clean, check.Unknown}, checktest.Classes(report))
		_, err := s.Diff(report)
		assert.Len(t, fail.Split(err), len(report.With(check.Error)))
		assert.False(t, fail.IsTransient(err), "the runner would wait instead of refusing")
	})

	t.Run("a firewall that drops and one that rejects", func(t *testing.T) {
		const table = "nft 'table inet test { chain input { type filter hook input priority 0; "
		two.Change(t, table+"tcp dport 2380 drop; }; }'", "nft delete table inet test")
		three.Change(t, table+"policy drop; tcp dport 6443 reject with icmpx admin-prohibited; accept; }; }'", "nft delete table inet test")
		report := checktest.Observe(t, all)
		checktest.Expect(t, report, "node1 reachability error: node2 on TCP 2380 (etcd peers: timed out)",
			"node2 reachability error: node3 on TCP 6443 (Kubernetes API: no route to host)", "node3 firewall warning: nftables")
		assert.Len(t, report.With(check.Error), 4)
	})

	t.Run("firewalld and nm-cloud-setup, with either engine", func(t *testing.T) {
		one.Change(t, `systemd-run --unit firewalld sleep infinity; mkdir /run/answers
			printf '[Timer]\nOnBootSec=1y\n[Install]\nWantedBy=timers.target\n' >/usr/lib/systemd/system/nm-cloud-setup.timer
			systemctl enable nm-cloud-setup.timer`,
			"systemctl stop firewalld; systemctl disable nm-cloud-setup.timer; rm -r /run/answers /usr/lib/systemd/system/nm-cloud-setup.timer")
		one.Fake(t, "firewall-cmd", `case $* in
			'--zone=trusted --list-sources') cat /run/answers/sources 2>/dev/null ;;
			--query-masquerade) echo no; exit 1 ;;
			--version) echo 1.3.3 ;;
			*) exit 2 ;;
			esac`)
		for _, s := range []check.Step{stepFor(one.Node), rke2StepFor(one.Node)} {
			one.MustRun(t, "echo 192.0.2.0/24 >/run/answers/sources")
			checktest.Expect(t, checktest.Observe(t, s), "node1 firewall error: firewalld", "node1 network-manager warning: nm-cloud-setup")
			one.MustRun(t, "echo 192.0.2.0/24 10.42.0.0/16 >/run/answers/sources")
			assert.NoError(t, checktest.Observe(t, s).Err())
		}
	})

	const data = "/var/lib/rancher/rke2"
	t.Run("what the SELinux policy and a user put there before a first start is no leftover", func(t *testing.T) {
		one.Change(t, "mkdir -p "+data+" /var/lib/rancher/k3s/agent/containerd /var/lib/kubelet/pods; cd "+data+`
			mkdir -p data server/db/snapshots agent/logs agent/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots
			mkdir -p agent/images agent/etc/kubelet.conf.d; touch agent/images/a.tar agent/etc/kubelet.conf.d/10-own.conf`,
			"rm -r /var/lib/rancher /var/lib/kubelet")
		for _, s := range []check.Step{rke2StepFor(one.Node), stepFor(one.Node)} {
			assert.NoError(t, checktest.Observe(t, s).Err())
		}
		one.MustRun(t, "touch "+data+"/agent/logs/kubelet.log")
		checktest.Expect(t, checktest.Observe(t, rke2StepFor(one.Node)), "node1 ownership error: rke2 data")
		one.MustRun(t, "mv "+data+" "+data+".old")
		assert.NoError(t, checktest.Observe(t, rke2StepFor(one.Node)).Err(), "a folder that was set aside")
	})

	t.Run("the data folder is the engine's", func(t *testing.T) {
		one.Change(t, "mkdir /var/lib/rancher; mount -t tmpfs -o noexec,size=1m tmpfs /var/lib/rancher",
			"umount /var/lib/rancher; rmdir /var/lib/rancher")
		checktest.Expect(t, checktest.Observe(t, rke2StepFor(one.Node)), "node1 noexec error: "+data, "node1 disk error: 0.0 GiB free for "+data)
		for _, s := range []check.Step{stepFor(one.Node), checktest.Step(check.Engine{}, one.Node)} {
			assert.NoError(t, checktest.Observe(t, s).Err())
		}
	})

	t.Run("forwarding is off", func(t *testing.T) {
		two.Change(t, "cd ~admin/.ssh; cp authorized_keys /root; sed -i 's/^/no-port-forwarding /' authorized_keys", "cp /root/authorized_keys ~admin/.ssh")
		report := checktest.Observe(t, stepFor(one.Node, hosttest.Connect(t, l, "node2", two.Address)))
		checktest.Expect(t, report, "node2 forwarding error: does not allow", " nodes warning: fewer than 3")
		assert.Len(t, report.With(check.Error), 1)
	})

	t.Run("a route to Services", func(t *testing.T) {
		one.Change(t, "ip route del default", "ip route add default via 198.18.1.1")
		checktest.Expect(t, checktest.Observe(t, stepFor(one.Node)), "node1 address error: no default route")
		for _, route := range []string{"default via 198.18.1.1 table 7", "0.0.0.0/1 via 198.18.1.1", "10.0.0.0/8 via 198.18.1.1"} {
			t.Run(route, func(t *testing.T) {
				one.Change(t, "ip route add "+route, "ip route del "+route)
				assert.NoError(t, checktest.Observe(t, stepFor(one.Node)).Err())
			})
		}
	})

	t.Run("ranges and addresses", func(t *testing.T) {
		one.Change(t, "ip address add 10.42.7.1/24 dev eth0", "ip address del 10.42.7.1/24 dev eth0")
		two.Change(t, "ip route add 172.17.5.0/24 via 198.18.1.1; ip route add 10.0.0.0/8 via 198.18.1.1", "ip route del 172.17.5.0/24; ip route del 10.0.0.0/8")
		checktest.Expect(t, checktest.Observe(t, all), "node1 ranges error: pod range 10.42.0.0/16 overlaps the node's address 10.42.7.1",
			"node2 ranges error: bridge range 172.17.0.0/16 overlaps the route to 172.17.5.0/24", "node2 ranges warning: the route to 10.0.0.0/8")

		s := stepFor(three.Node)
		s.ServiceCIDR, s.Nodes[0].InternalAddress = "198.18.1.2/32", "198.18.9.9"
		checktest.Expect(t, checktest.Observe(t, s), "node3 ranges error: 198.18.1.2 that SSH comes from", "node3 address error: none of the node's interfaces")
		// RKE copes with a NAT address only where that is all it knows of the node.
		s.Nodes[0].Address = "198.18.9.9"
		checktest.Expect(t, checktest.Observe(t, s), "node3 address error: none of the node's interfaces")
		s.Nodes[0].Name = "198.18.9.9"
		checktest.Expect(t, checktest.Observe(t, s), "198.18.9.9 address warning: none of the node's interfaces")
	})

	t.Run("whose nodes they are", func(t *testing.T) {
		ours := checktest.NewCA(t)
		for m, ca := range map[*hosttest.Machine][]byte{&one: ours, &two: checktest.NewCA(t)} {
			m.Change(t, "mkdir -p /etc/kubernetes/ssl; echo '"+string(ca)+"' >/etc/kubernetes/ssl/kube-ca.pem", "rm -r /etc/kubernetes")
		}
		three.Change(t, "mkdir -p /var/lib/etcd/member", "rm -r /var/lib/etcd")
		listen(t, one, "2379")
		report := checktest.Observe(t, all)
		checktest.Expect(t, report, "node1 ownership error: no state here", "node3 ownership error: etcd data")
		assert.Contains(t, fail.HintOf(report.Err()), "--working-dir")

		s := all
		identity, err := new(rke.Engine).IdentityOn(t.Context(), all.Nodes[0])
		require.NoError(t, err)
		s.Identity = identity
		report = checktest.Observe(t, s)
		assert.Equal(t, []check.Class{check.Ours, check.Foreign, check.Foreign}, checktest.Classes(report))
		checktest.Expect(t, report, "node2 ownership error: another cluster")
		assert.Len(t, report.With(check.Error), 2, "a busy port on our node is none")
		assert.Contains(t, report.Ports, check.Probe{From: "node2", To: "node1", Protocol: "tcp", Port: 2379,
			Purpose: "etcd clients", Result: check.Reachable, Detail: "open"})
	})
}
