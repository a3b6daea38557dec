//go:build slow

package floating

import (
	"errors"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

const front, private = "198.18.1.200", "198.18.2.200"

// silence is a machine's death as the network sees it: it sends no last advert, and answers no ARP.
const silence = `nft -f - <<'END'
table inet dead { chain i { type filter hook input priority 0; policy drop; }; chain o { type filter hook output priority 0; policy drop; }; }
table arp dead { chain i { type filter hook input priority 0; policy drop; }; chain o { type filter hook output priority 0; policy drop; }; }
END`

func TestTheLifeOfAnAddress(t *testing.T) {
	b := startBench(t, 3)
	b.Nodes[1].BecomeSUSE(t)
	b.Nodes[1].MustRun(t, "zypper addrepo --no-gpgcheck https://packages.lab/appstream high-availability")
	b.Nodes[2].BecomeRedHat(t)
	all := spec(front, b.nodes...)
	each := func(script string) (output string) {
		for _, m := range b.Nodes {
			output += m.MustRun(t, script)
		}
		return output
	}
	run := func(name string, f func(t *testing.T)) {
		if !t.Run(name, f) {
			t.Fatal(all.journals(t.Context()))
		}
	}

	run("checks", func(t *testing.T) {
		require.Empty(t, findings(t, &Checks{Spec: all}))
		require.Contains(t, findings(t, &Checks{Spec: spec("198.19.9.9", b.nodes...)}), "error node1: the floating address 198.19.9.9 is on none")
		require.Contains(t, findings(t, &Checks{Spec: all, Ranges: []string{"198.18.1.192/26"}}), "the range of the cluster's pods")
		b.Nodes[1].MustRun(t, "ip address add "+front+"/32 dev eth0")
		alone := spec(front, b.nodes[0])
		require.Contains(t, findings(t, &Checks{Spec: alone}), "is taken: the machine with the MAC address")
		require.Contains(t, findings(t, &Checks{Spec: all}), "error node2: the floating address "+front+" is taken: this node has it")
		require.ErrorContains(t, steptest.Apply(t, step.New(Setup{Spec: alone})).Err, "is taken")
		b.Nodes[1].MustRun(t, "ip address delete "+front+"/32 dev eth0")
		require.Empty(t, findings(t, &Checks{Spec: alone}), "the kernel still remembers who had it")
	})
	run("a lone node, before the API is up", func(t *testing.T) {
		alone := spec(front, b.nodes[0])
		b.Nodes[0].MustRun(t, "systemctl stop stand-in@6443")
		require.NoError(t, steptest.Apply(t, step.New(Setup{Spec: alone})).Err)
		require.Eventually(t, func() bool {
			return strings.Contains(steptest.Plan(t, step.New(Verify{alone})).Waiting, "its API server is not ready")
		}, 10*time.Second, time.Second)
		require.Empty(t, b.holders(t, front))
		b.Nodes[0].MustRun(t, "systemctl start stand-in@6443")
		requireUp(t, alone)
	})
	run("it grows, and the address stays where it is", func(t *testing.T) {
		each("systemd-run --quiet --unit watch ip -o -4 monitor address")
		steptest.Conform(t, steptest.Subject{
			New: func() step.Step { return step.New(Setup{Spec: all}) },
			Snapshot: func() string {
				return each("stat -c '%n %i %z' " + checkFile + " " + configFile + " " + unitFile + " 2>&1; systemctl show -p MainPID " + service)
			},
			Damage: func() {
				b.Nodes[1].MustRun(t, "systemctl disable --now "+service)
				b.Nodes[2].MustRun(t, "rm "+checkFile)
			},
		})
		requireUp(t, all)
		require.NotContains(t, each("systemctl stop watch; journalctl --unit watch"), front)
		report := all.Read(t.Context())
		require.Equal(t, []string{"node1"}, report.Holders)
		require.Empty(t, report.Problems())
		require.Empty(t, findings(t, &Checks{Spec: all}))
	})
	run("an unlisted member may hold it, but not for a restore", func(t *testing.T) {
		rest := spec(front, b.nodes[1:]...)
		require.Empty(t, findings(t, &Checks{Spec: rest}))
		require.Contains(t, findings(t, &Checks{Spec: rest, Restoring: true}), "is taken")
	})
	run("the holder dies while every API server fails its check of etcd", func(t *testing.T) {
		each("touch /run/etcd-down")
		dead := b.failOver(t, front, silence, 7*time.Second)
		each("rm /run/etcd-down")
		require.NoError(t, dead.Restart(t.Context()))
		requireUp(t, all)
		require.NotSame(t, dead, b.holder(t, front))
	})
	for _, fault := range []struct {
		name, do, undo string
		limit          time.Duration
	}{
		{"the API stops", "systemctl stop stand-in@6443", "systemctl start stand-in@6443", 7 * time.Second},
		{"the ingress stops", "systemctl stop stand-in@443", "systemctl start stand-in@443", 7 * time.Second},
		{"the API hangs", "systemctl kill -s STOP stand-in@6443", "systemctl kill -s CONT stand-in@6443", 10 * time.Second},
		{"the ingress hangs", "systemctl kill -s STOP stand-in@443", "systemctl kill -s CONT stand-in@443", 10 * time.Second},
		{"one API server loses etcd", "touch /run/etcd-down", "rm /run/etcd-down", 25 * time.Second},
		{"keepalived is killed", "systemctl kill -s KILL " + service, "true", 7 * time.Second},
	} {
		run(fault.name, func(t *testing.T) {
			b.failOver(t, front, fault.do, fault.limit).MustRun(t, fault.undo)
			requireUp(t, all)
			b.holder(t, front)
		})
	}
	run("an application behind the ingress hangs", func(t *testing.T) {
		holder := b.holder(t, front)
		holder.MustRun(t, "touch /run/application-hangs")
		defer holder.MustRun(t, "rm /run/application-hangs")
		require.Never(t, func() bool { return !slices.Equal(b.holders(t, front), []*lab.Machine{holder}) }, 8*time.Second, time.Second)
	})
	run("someone deletes the address", func(t *testing.T) {
		b.holder(t, front).MustRun(t, "ip address delete "+front+"/32 dev eth0")
		requireUp(t, all)
	})
	run("someone else's keepalived has the same router id", func(t *testing.T) {
		holder := b.holder(t, front)
		const theirs = "vrrp_instance theirs {\n interface eth0\n virtual_router_id 201\n priority 254\n virtual_ipaddress {\n 198.18.1.201/32\n }\n}\n"
		require.Contains(t, holder.MustRun(t, "cat "+configFile), "virtual_router_id 201\n")
		b.Nodes[0].MustRun(t, "echo '"+theirs+"' >/etc/keepalived/keepalived.conf; systemctl restart keepalived")
		require.Eventually(t, func() bool { return b.answering("198.18.1.201") == "node1" }, 10*time.Second, 200*time.Millisecond)
		require.Never(t, func() bool { return !slices.Equal(b.holders(t, front), []*lab.Machine{holder}) }, 5*time.Second, time.Second)
	})
	run("a new address on the second interface, where adverts are blocked", func(t *testing.T) {
		each("nft 'table inet block { chain i { type filter hook input priority 0; ip protocol vrrp drop; }; }'")
		moved := spec(private, b.nodes...)
		require.Len(t, step.Results{steptest.Plan(t, step.New(Setup{Spec: moved}))}.NeedingConfirmation(), 1)
		err := up(t, moved).Err
		require.ErrorContains(t, err, "node1, node2, node3 all hold")
		require.Contains(t, fail.HintOf(err), "protocol 112")
		require.Empty(t, b.holders(t, front))
		each("nft delete table inet block")
		require.Eventually(t, func() bool { return len(b.holders(t, private)) == 1 }, 10*time.Second, 500*time.Millisecond)
		requireUp(t, moved)
	})
	run("the holder leaves", func(t *testing.T) {
		i := slices.Index(b.Nodes, b.holder(t, private))
		require.NoError(t, Remove(t.Context(), b.nodes[i]))
		rest := spec(front, slices.Delete(slices.Clone(b.nodes), i, i+1)...)
		rest.Keep = true
		requireUp(t, rest)
		require.NotContains(t, b.holder(t, private).MustRun(t, "cat "+configFile), b.Nodes[i].PrivateAddress)
	})
	run("the key is removed", func(t *testing.T) {
		checks := &Checks{Spec: spec("", b.nodes...)}
		require.Empty(t, findings(t, checks))
		require.Equal(t, step.Changed, steptest.Apply(t, step.New(Setup{Spec: checks.Spec, Checks: checks})).Outcome)
		require.Empty(t, b.holders(t, private))
		require.Empty(t, each("find /etc/systemd /etc/keepalived /usr/libexec/keepalived /run -maxdepth 3 -name '*bootstrap*' ! -path /run/bootstrap"))
		require.Equal(t, "node1", b.answering("198.18.1.201"), "the other keepalived goes on")
		findings(t, checks)
		require.True(t, checks.sawNone.Load())
	})
}

// viaMirror finds the distributions' servers in the lab's mirror.
type viaMirror struct{ http.RoundTripper }

func (v viaMirror) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.Host, r.Host = "/"+r.URL.Host+r.URL.Path, "packages.lab", ""
	return v.RoundTripper.RoundTrip(r)
}

func TestKeepalivedComesFromABundle(t *testing.T) {
	b := startBench(t, 2)
	b.Nodes[1].BecomeRedHat(t)
	client := &http.Client{Transport: viaMirror{b.HTTPClient().Transport}}
	inventory := &bundle.Inventory{Downloads: &download.Client{HTTP: client}, Arches: []string{runtime.GOARCH}}
	require.ErrorContains(t, Source("").Expand(t.Context(), inventory), "there is no --os")
	inventory.Systems = []string{"debian/bookworm", "rocky/9", "rhel/9"}
	require.NoError(t, Source("").Expand(t.Context(), inventory))
	carried := bundletest.Make(t, client, inventory.Items...)

	attempts, all := b.SwitchOffInternet(t), spec(front, b.nodes...)
	for _, node := range b.nodes {
		refusal, err := all.CheckBundle(t.Context(), &bundle.Bundle{}, node)
		require.NoError(t, err)
		require.ErrorContains(t, refusal, "lacks the package keepalived for --os")
		require.NoError(t, errors.Join(all.CheckBundle(t.Context(), carried, node)))
	}
	require.NoError(t, steptest.Apply(t, step.New(Setup{Spec: all, Bundle: carried})).Err)
	requireUp(t, all)
	require.Equal(t, b.holder(t, front).Name, b.answering(front))
	require.Zero(t, attempts())
	for _, m := range b.Nodes {
		m.MustRun(t, "test ! -e "+uploadFolder)
	}
}
