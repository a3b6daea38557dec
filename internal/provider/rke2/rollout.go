package rke2

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const kubeletPort = "10250"

// A rollout brings the nodes to the blueprint. It keeps its observation up to date as it goes.
type rollout struct {
	kubernetes
	*observation
}

// startedFirst returns the servers that cannot wait for each other: the founder of a new cluster, the members that
// are down, which may need each other for a quorum, and those that are to replace expired certificates.
func (o *observation) startedFirst() machines {
	members := o.machines.where((*machine).hasEtcdData)
	if len(members) == 0 {
		return o.joiningServers()[:1]
	}
	expired := slices.ContainsFunc(members, (*machine).expired)
	return members.where(func(m *machine) bool { return !m.active() || expired && o.workOn(m).renew })
}

// runningServers puts the unhealthy first, since restarting those costs no vote.
func (o *observation) runningServers() machines {
	running := o.machines.where((*machine).hasEtcdData).where((*machine).active)
	healthy := running.where((*machine).healthy)
	return slices.Concat(running.where(func(m *machine) bool { return !m.healthy() }), healthy.brokenFirst())
}

// joiningServers puts first one that an earlier run has begun with: it may be founding the cluster,
// or hold etcd's only place for a learner.
func (o *observation) joiningServers() machines {
	joining := o.machines.servers().where(func(m *machine) bool { return !m.hasEtcdData() })
	begun := func(m *machine) bool { return m.seen.Has("config") }
	return slices.Concat(joining.where(begun), joining.where(func(m *machine) bool { return !begun(m) }))
}

func (r rollout) stageAll(ctx context.Context) error {
	step.BeginLap(ctx, "download")
	return parallel.EachDo(ctx, r.machines.where(func(m *machine) bool { return r.workOn(m).install }), r.stage)
}

// run takes the servers before the agents, since a kubelet must not be newer than the API.
func (r rollout) run(ctx context.Context) error {
	step.BeginLap(ctx, "servers")
	founding := !slices.ContainsFunc(r.machines, (*machine).hasEtcdData)
	if err := r.start(ctx, r.startedFirst()); err != nil {
		return err
	}
	if founding && r.Founded != nil {
		r.Founded()
	}
	if err := r.updateEach(ctx, r.runningServers()); err != nil {
		return err
	}
	if err := r.tellCanal(ctx); err != nil {
		return err
	}
	if err := r.join(ctx, r.joiningServers()); err != nil {
		return err
	}
	step.BeginLap(ctx, "agents")
	if err := r.start(ctx, r.machines.agents().where(func(m *machine) bool { return !m.active() })); err != nil {
		return err
	}
	if err := r.updateAgents(ctx, r.machines.agents().brokenFirst()); err != nil {
		return err
	}
	step.BeginLap(ctx, "readiness")
	if err := r.restartCanal(ctx); err != nil {
		return err
	}
	return r.save(r.settled())
}

// updateEach takes running nodes one at a time, and stops at the first that does not come back.
func (r rollout) updateEach(ctx context.Context, running machines) error {
	rolling := slices.ContainsFunc(running, func(m *machine) bool { return r.workOn(m).restarts() })
	roll := &engine.Roll{Machines: r.Machines, API: r.API, Members: r.askEtcd}
	for _, m := range running {
		if err := r.update(ctx, roll, m, rolling); err != nil {
			return err
		}
	}
	return nil
}

func (r rollout) update(ctx context.Context, roll *engine.Roll, m *machine, rolling bool) error {
	w, node := r.workOn(m), m.in(r.nodes)
	if w.restarts() {
		return roll.Do(ctx, r.restartOf(m))
	}
	if !w.isEmpty() {
		if _, err := w.do(ctx, m); err != nil {
			return err
		}
	}
	// A node that an earlier run restarted must also be back before the next one goes.
	if !rolling && (node == nil || !engine.Cordoned(*node)) {
		return nil
	}
	if err := r.awaitBack(ctx, m); err != nil {
		return err
	}
	return roll.Reopen(ctx, m.Node)
}

func (r rollout) restartOf(m *machine) engine.Disruption {
	node := m.in(r.nodes)
	// An upgrade that was cut off while the only server restarted has seen no Nodes. The API is back before the agents go.
	unseen := node == nil && !m.isServer() && r.resumesUpgrade()
	return engine.Disruption{Node: m.Node,
		// Pods outlive a restart of RKE2, so only an upgrade drains.
		Drain: unseen || node != nil && kube.NodeReady(*node) && !r.runsWanted(node.Status.NodeInfo.KubeletVersion),
		Act:   func(ctx context.Context) error { return r.start(ctx, machines{m}) },
		Back:  func(ctx context.Context, _ *corev1.Node) error { return r.awaitBack(ctx, m) },
	}
}

// askEtcd is engine.Roll.Members. It goes by the machines, since the record is of no use before the build has finished.
func (r rollout) askEtcd(ctx context.Context, node string) ([]engine.EtcdMember, error) {
	members := r.machines.where((*machine).hasEtcdData)
	if !slices.Contains(members.names(), node) {
		return nil, nil
	}
	err := parallel.EachDo(ctx, members, func(ctx context.Context, member *machine) error {
		member.etcdFault = etcdHealth(ctx, member.Node)
		return nil
	})
	return members.etcdMembers(), err
}

// runsWanted leaves out the suffix, which names the kubelet's build and not always the release.
func (r rollout) runsWanted(kubeletVersion string) bool {
	running, _, _ := strings.Cut(kubeletVersion, "+")
	wanted, _, _ := strings.Cut(r.Cluster.EngineVersion, "+")
	return running == wanted || r.keeps
}

// awaitBack waits until a node that was restarted is healthy.
func (r rollout) awaitBack(ctx context.Context, m *machine) error {
	waiting, err := await(ctx, step.DefaultTimeout, func() (string, error) {
		if m.isServer() && etcdHealth(ctx, m.Node) != nil {
			return "etcd on " + m.Name, nil
		}
		// A Node stays Ready for most of a minute after its kubelet has refused a new setting.
		conn, err := host.Dialer(m.Node, kubeletPort)(ctx)
		if err != nil {
			return "the kubelet on " + m.Name, nil
		}
		_ = conn.Close()
		pods, err := run(ctx, m.Node, script("pods"), nil)
		if err != nil {
			return "", err
		}
		if m.downPod = r.downPod(ctx, m.Node, pods); m.downPod != "" {
			return m.downPod + " on " + m.Name, nil
		}
		nodes, err := r.API.Nodes(ctx)
		node := m.in(nodes)
		if err != nil || !r.ready(node) || !r.runsWanted(node.Status.NodeInfo.KubeletVersion) {
			return m.Name + " to be Ready", fail.Transient(err)
		}
		return "", nil
	})
	if err == nil && waiting != "" {
		return r.token.unitError(ctx, m, unitOf(m.Node), "runs, but bootstrap gave up waiting for "+waiting, "up")
	}
	return err
}
