package rke2

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func stop(m *machine) {
	m.seen["ActiveState"], m.etcdFault = []string{"inactive"}, errors.New("connection refused")
}

func TestASettledClusterHasNothingToDoInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := running(t, rapid.StringMatching(`s[sc]{0,2}a?`).Draw(t, "kinds"), "kubelet-arg: [max-pods=50]")
		o.machines = rapid.Permutation(o.machines).Draw(t, "order")
		require.Empty(t, o.changes(t))
	})
}

func TestAnyServerCanLeaveWithoutARestart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := running(t, rapid.StringMatching(`s{2,3}a?`).Draw(t, "kinds"), "{}")
		i := rapid.IntRange(0, len(o.machines.servers())-1).Draw(t, "leaving")
		gone := o.machines[i]
		o.machines, o.nodes, o.stored.Nodes = slices.Delete(o.machines, i, i+1), slices.Delete(o.nodes, i, i+1), slices.Delete(o.stored.Nodes, i, i+1)
		for _, change := range o.changes(t) {
			require.Empty(t, change.Confirm)
		}
		for _, m := range o.machines {
			require.False(t, o.workOn(m).restarts())
			o.write(m)
			require.NotContains(t, []string{gone.url(), m.url()}, m.config.text(keyServer))
			require.True(t, o.workOn(m).isEmpty())
		}
	})
}

func TestANewNodeJoinsAHealthyServerAndNeverFoundsASecondCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := running(t, "sss", "{}")
		down := rapid.SliceOfNDistinct(rapid.IntRange(0, 2), 0, 3, rapid.ID).Draw(t, "down")
		added := blankMachine(9, rapid.SampledFrom([]rune("sa")).Draw(t, "kind"))
		o.machines = slices.Insert(o.machines, 0, added)
		o.write(added) // by a run that was killed, while all were healthy
		for _, i := range down {
			stop(o.machines[i+1])
		}
		via := o.machines.wayIn(added)
		through := o.machines.where(func(m *machine) bool { return m.url() == via.server })
		require.Len(t, through, 1)
		require.Equal(t, "K10abc", via.caHash)
		require.Equal(t, len(down) < 3, through[0].healthy())
		require.Len(t, o.startedFirst(), len(down))
		require.NotContains(t, o.startedFirst(), added)
	})
}

func TestTheServerThatBeganToFoundGoesOn(t *testing.T) {
	o := &observation{blueprint: blueprintOf(t, clusterWith(t, "{}")), machines: machines{blankMachine(1, 'a'), blankMachine(2, 's'), blankMachine(3, 's')}}
	assert.Equal(t, []step.Change{{Action: step.Create, Subject: "cluster", Detail: "Kubernetes " + release + " on n1, n2, n3"}}, o.changes(t))
	assert.Equal(t, []string{"n2"}, o.startedFirst().names())
	o.write(o.machines[2])
	assert.Equal(t, []string{"n3"}, o.startedFirst().names())
}

func TestServersJoinTogetherOnlyInANewCluster(t *testing.T) {
	o := running(t, "s", "{}")
	assert.Empty(t, slices.Collect(o.joins(true)))
	second, third := blankMachine(2, 's'), blankMachine(3, 'c')
	o.machines = append(o.machines, second, third, blankMachine(4, 'a'))
	assert.Equal(t, []machines{{second, third}}, slices.Collect(o.joins(true)))
	assert.Equal(t, []machines{{second}, {third}}, slices.Collect(o.joins(false)))
}

func TestASettingRestartsTheNodesThatReadIt(t *testing.T) {
	o := running(t, "ssa", "{}")
	o.want(t, "{etcd-s3-secret-key: hunter2, etcd-snapshot-retention: 9}")
	changes := o.changes(t)
	require.Len(t, changes, 2, "agents have no such keys")
	assert.Contains(t, changes[0].Confirm, "one node at a time")
	assert.Contains(t, changes[0].Fields, step.Field{Path: "etcd-snapshot-retention", To: "9"})
	assert.NotContains(t, fmt.Sprint(changes), "hunter2")

	o.write(o.machines[0]) // and the run is killed
	assert.Equal(t, step.Change{Action: step.Update, Subject: "node n1", Detail: "restart to read config.yaml", Confirm: changes[0].Confirm}, o.changes(t)[0])

	o.want(t, "{}") // RKE2 has never read it
	changes = o.changes(t)
	require.Len(t, changes, 1)
	assert.Equal(t, "write config.yaml", changes[0].Detail)
	assert.Empty(t, changes[0].Confirm)

	o.write(o.machines[0])
	o.machines[2].seen["InvocationID"] = []string{"2"} // a start that left no digests
	assert.NotEmpty(t, o.changes(t)[0].Confirm)
}

func TestRefusals(t *testing.T) {
	upgrade := func(version string) func(*observation) {
		return func(o *observation) { o.cluster.EngineVersion = version }
	}
	see := func(lines string) func(*observation) {
		return func(o *observation) {
			for key, value := range host.ParseLines(lines) {
				o.machines[1].seen[key] = value
			}
		}
	}
	for want, change := range map[string]func(*observation){
		"the state directory holds no token": func(o *observation) { o.stored = nil },
		"without this cluster's token":       func(o *observation) { o.machines[3].config[keyToken] = "another" },
		"n2 has the package rke2-common":     see("rpm"),
		"s390x is not supported":             see("machine s390x"),
		"a restore has begun":                func(o *observation) { o.restoring = true },
		"the removal of n2 has begun":        func(o *observation) { o.stored.Nodes[1].Leaving = true },
		"n4 (10.0.0.4) is in the cluster":    func(o *observation) { o.machines = o.machines[:3] },
		"does not know: n4":                  func(o *observation) { o.machines, o.stored.Nodes = o.machines[:3], o.stored.Nodes[:3] },
		"cannot be changed in place":         func(o *observation) { o.machines[3].Roles = rolesOf(true, false) },
		"etcd has no data on n1":             func(o *observation) { o.machines[0] = blankMachine(1, 's') },
		"rke2.cni cannot change":             func(o *observation) { o.want(t, "cni: cilium") },
		"rke2.egress-selector-mode cannot":   func(o *observation) { o.stored.Version = ""; o.want(t, "egress-selector-mode: pod") },
		"would be a downgrade":               upgrade("v1.35.6+rke2r1"),
		"would skip a minor version":         upgrade("v1.37.0+rke2r1"),
		"waiting for RKE2 to run on n3":      func(o *observation) { upgrade("v1.36.3+rke2r1")(o); stop(o.machines[2]) },
		"could bring back removed members": func(o *observation) {
			o.stored.Version, o.cluster.EngineVersion = "v1.33.6+rke2r1", "v1.34.13+rke2r1"
			for _, m := range o.machines {
				m.seen["version"] = []string{o.stored.Version}
			}
		},
		"kube-apiserver on n2 expired": func(o *observation) {
			o.machines[1].seen["kube-apiserver"] = certificateEnding(time.Now().Add(-time.Hour))
		},
		"a node named n1 already": func(o *observation) {
			o.machines = append(o.machines, blankMachine(9, 'a'))
			o.machines[4].Name = "n1"
		},
		"while n1 restarts etcd would have no quorum": func(o *observation) {
			o.want(t, "debug: true")
			o.write(o.machines[2])
			boot(o.machines[2])
			o.machines[2].etcdFault = errors.New("no leader")
		},
	} {
		o := running(t, "sssa", "{}")
		change(o)
		_, err := o.diff()
		assert.ErrorContains(t, err, want)
	}

	o := running(t, "s", "{}")
	o.want(t, "{cni: canal, cluster-dns: 10.43.0.10, embedded-registry: false}")
	assert.Len(t, o.changes(t), 1, "spelling out a default changes no fixed setting")
	o.want(t, "service-cidr: 10.96.0.0/16")
	_, err := o.diff()
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), "cannot change"))
}

func TestAnUpgradeBacksUpOnlyAtItsStart(t *testing.T) {
	o := running(t, "ssa", "{}")
	o.cluster.EngineVersion = "v1.36.3+rke2r1"
	assert.True(t, o.beginsUpgrade())
	assert.Contains(t, o.changes(t)[2].Confirm, "upgrades Kubernetes")

	o.machines[0].seen["version"] = []string{o.cluster.EngineVersion}
	assert.True(t, o.beginsUpgrade(), "a node that was upgraded by hand is no backup")

	o.stored.Upgrading = o.cluster.EngineVersion
	stop(o.machines[0])
	assert.False(t, o.beginsUpgrade())
	assert.Equal(t, step.Change{Action: step.Update, Subject: "node n2", Detail: "finish the upgrade to v1.36.3+rke2r1"}, o.changes(t)[1])
	assert.Equal(t, "start rke2-server, which is inactive", o.changes(t)[0].Detail)
}

func TestRotationTakesServersTogetherOnlyAfterExpiry(t *testing.T) {
	o := running(t, "sssa", "{}")
	mark := func() {
		for _, m := range o.machines {
			o.stored.member(m.InternalAddress).Renew = m.serial()
		}
	}
	mark()
	assert.Len(t, o.changes(t), 4)
	assert.Empty(t, o.startedFirst())

	o.machines[0].seen["kube-apiserver"] = certificateEnding(time.Now().Add(-time.Hour))
	mark()
	assert.Len(t, o.changes(t), 4)
	assert.Equal(t, []string{"n1", "n2", "n3"}, o.startedFirst().names())

	o.machines[0].seen["kube-apiserver"] = certificateEnding(time.Now().AddDate(2, 0, 0))
	assert.Len(t, o.changes(t), 3, "a node with a new certificate is done")
}

func TestFollowingAStart(t *testing.T) {
	follow := func(looks ...string) (running bool, fault string) {
		watch := startWatch{"old", map[string]bool{}}
		for _, look := range looks {
			require.False(t, running || fault != "", "decided before %s", look)
			fields := append(strings.Fields(look), "")
			running, fault = watch.see(host.Lines{"ActiveState": fields[:1], "InvocationID": fields[1:2], "Job": fields[2:3]})
		}
		return running, fault
	}
	running, _ := follow("active old 7", "inactive old 7", "activating a 7", "activating b", "active b")
	assert.True(t, running)
	_, fault := follow("activating a", "activating a", "activating b", "activating c", "activating d", "activating e")
	assert.Equal(t, "keeps exiting", fault)
	_, fault = follow("activating a 7", "failed a")
	assert.Equal(t, "has stopped", fault)
}
