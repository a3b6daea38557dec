//go:build slow

package fence_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

const (
	// The wrappers put a command where a service and a pod on the host's network run.
	asService = "systemd-run --quiet --wait --pipe "
	asPod     = "systemd-run --quiet --wait --pipe --slice kubepods.slice "

	// announce sends a gratuitous ARP request through a packet socket, as MetalLB and kube-vip do.
	announce = `perl -e 'use Socket; my ($ip, $mac) = (inet_aton($ARGV[0]), pack("H*", $ARGV[1] =~ s/://gr));
		socket(my $s, 17, SOCK_RAW, 0) or die $!;
		send($s, "\xff" x 6 . $mac . pack("nnnCCn", 0x806, 1, 0x800, 6, 4, 1) . $mac . $ip . "\0" x 6 . $ip, 0, pack("SniSCCa8", 17, 0x806, $ARGV[2], 0, 0, 6, "\xff" x 6))' \
		%s $(cat /sys/class/net/eth0/address /sys/class/net/eth0/ifindex)`
)

func TestTheFence(t *testing.T) {
	l, machines := hosttest.Start(t, 3)
	spare, peer, production := machines[0], machines[1], machines[2]
	subject := fence.Step{Node: spare.Node, Drill: "ONE", Nodes: []host.Node{spare.Node, peer.Node}, IngressPorts: []int{80, 443},
		Ranges:     []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16"), netip.MustParsePrefix("10.43.0.0/16")},
		Production: []netip.Addr{netip.MustParseAddr(production.Address)}, Services: []string{"engine"}}
	reaches := func(wrapper, address string, port int) bool {
		_, err := spare.Run(fmt.Sprintf("%snc -z -w 2 %s %d", wrapper, address, port))
		return err == nil
	}
	requireFenced := func(t *testing.T) {
		require.True(t, reaches(asService, lab.InternetAddress, 443), "an image pull")
		require.True(t, reaches(asPod, peer.Address, 22))
		require.False(t, reaches(asPod, lab.InternetAddress, 443))
		require.False(t, reaches(asPod, production.Address, 22))
		require.False(t, reaches(asService, production.Address, 22))
		require.Equal(t, step.Unchanged, steptest.Plan(t, step.New(subject)).Outcome)
	}
	// believes reports whether the neighbour takes the spare's word for an address.
	believes := func(t *testing.T, address string) bool {
		production.MustRun(t, "ip neighbour replace "+address+" dev eth0 lladdr 02:00:00:00:99:99 nud stale")
		spare.MustRun(t, fmt.Sprintf(announce, address))
		return !strings.Contains(production.MustRun(t, "ip neighbour show "+address), "02:00:00:00:99:99")
	}
	const floating = "198.18.1.100"
	require.True(t, reaches(asPod, lab.InternetAddress, 443) && reaches(asPod, production.Address, 22) && believes(t, floating), "without a fence")

	t.Run("a node whose nft lacks a feature is refused before any change", func(t *testing.T) {
		spare.Fake(t, "nft", `sed 's/cgroupv2/unknown/' | /usr/sbin/nft "$@"`)
		require.ErrorContains(t, steptest.Plan(t, step.New(subject)).Err, "cannot be fenced")
	})

	t.Run("so is one that lacks nft and can install nothing", func(t *testing.T) {
		spare.Change(t, "mv /usr/sbin/nft /root", "mv /root/nft /usr/sbin")
		offline := subject
		offline.Offline = true
		require.ErrorContains(t, steptest.Plan(t, step.New(offline)).Err, "cannot be fenced without nftables")
		require.Equal(t, "package nftables", steptest.Plan(t, step.New(subject)).Changes[0].Subject)
	})

	t.Run("rules that let a pod through fail the proof", func(t *testing.T) {
		for counter, way := range map[string]string{"forwarded": "a pod's network", "host_network": "a pod on the host's network"} {
			spare.Fake(t, "nft", `[ "$1" != -f ] || { sed 's/counter name `+counter+` reject.*//' | /usr/sbin/nft "$@"; exit; }; exec /usr/sbin/nft "$@"`)
			require.ErrorContains(t, steptest.Apply(t, step.New(subject)).Err, "it has not stopped a connection from "+way)
			require.NoError(t, fence.Remove(t.Context(), spare.Node))
		}
	})

	files := spare.Snapshot(t, "/etc/bootstrap-drill /etc/systemd/system /run/bootstrap-drill.proved")
	steptest.Conform(t, steptest.Subject{
		New:      func() step.Step { return step.New(subject) },
		Snapshot: func() string { return files() + spare.MustRun(t, "nft --stateless --handle list ruleset") },
		Damage:   func() { spare.MustRun(t, "nft flush chain inet bootstrap_drill host") },
	})
	requireFenced(t)

	t.Run("it announces no address but its own", func(t *testing.T) {
		require.True(t, believes(t, spare.Address))
		require.False(t, believes(t, floating))
		spare.Change(t, "ip address add "+floating+"/32 dev eth0; systemctl reload bootstrap-drill-fence", "ip address del "+floating+"/32 dev eth0")
		production.MustRun(t, "ip neighbour flush all; ! nc -z -w 2 "+floating+" 22 && nc -z -w 2 "+spare.Address+" 22")
		if spare.Address6 != "" {
			const floating6 = "fd00:198:18:2::100"
			spare.Change(t, "ip address add "+floating6+"/64 dev eth0 nodad preferred_lft 0", "ip address del "+floating6+"/64 dev eth0")
			production.MustRun(t, "! nc -z -w 2 "+floating6+" 22 && nc -z -w 2 "+spare.Address6+" 22")
			require.NotContains(t, production.MustRun(t, "ip neighbour show "+floating6), "lladdr")
		}
	})

	t.Run("another drill is refused", func(t *testing.T) {
		other := subject
		other.Drill = "TWO"
		require.ErrorContains(t, steptest.Plan(t, step.New(other)).Err, "belongs to another drill")
	})

	t.Run("a pod in a service's cgroup is noticed", func(t *testing.T) {
		spare.Change(t, "systemd-run --quiet --unit kubepods-stray sleep 100", "systemctl stop kubepods-stray")
		require.ErrorContains(t, steptest.Plan(t, step.New(subject)).Err, "runs a pod in the cgroup /system.slice/")
	})

	again := hosttest.Connect(t, l, spare.Name, spare.Address)
	t.Run("after a reboot it is up before the engine", func(t *testing.T) {
		spare.MustRun(t, `printf '%s\n' '[Service]' Type=oneshot RemainAfterExit=yes 'ExecStart=cp /run/bootstrap-drill.proved /run/seen-by-engine' \
			'[Install]' WantedBy=multi-user.target >/etc/systemd/system/engine.service && systemctl enable engine`)
		require.NoError(t, spare.Restart(t.Context()))
		spare.MustRun(t, "test -s /run/seen-by-engine")
		subject.Node, spare.Node = again, again
		requireFenced(t)
	})

	require.NoError(t, fence.Remove(t.Context(), spare.Node))
	require.Empty(t, spare.MustRun(t, "nft list ruleset; ip netns; find /etc /run -name '*bootstrap-drill*'"))
	spare.MustRun(t, "systemctl is-active engine")
	require.True(t, reaches(asPod, production.Address, 22))
}

// Loading the fence proves it, so a step that succeeds has stopped a pod's connections.
func TestTheFenceOnSUSE(t *testing.T) {
	_, machines := hosttest.Start(t, 1)
	m := machines[0]
	m.BecomeSUSE(t)
	m.OfferRPMs(t, lab.RPM{Name: "nftables", Version: "1", Post: "mv /root/nft /usr/sbin"})
	m.MustRun(t, "mv /usr/sbin/nft /root && zypper addrepo --no-gpgcheck dir:/srv/offers offers")
	subject := fence.Step{Node: m.Node, Drill: "ONE", Nodes: []host.Node{m.Node}, IngressPorts: []int{80, 443},
		Ranges: []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")}, Services: []string{"engine"}}
	require.NoError(t, steptest.Apply(t, step.New(subject)).Err)
	m.MustRun(t, fmt.Sprintf("rpm --query nftables && %snc -z -w 2 %s 443 && ! %[3]snc -z -w 2 %[2]s 443", asService, lab.InternetAddress, asPod))
	require.NoError(t, fence.Remove(t.Context(), m.Node))
}
