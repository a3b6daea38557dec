package rke2

import (
	"context"
	"fmt"
	"iter"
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

// joins returns the joining servers in the groups that start together. In a new cluster they pull their images side by side,
// and RKE2 has each wait for etcd's one place for a learner. A cluster in use gets one at a time, so that a fault stops at the first.
func (o *observation) joins(founding bool) iter.Seq[machines] {
	joining, together := o.joiningServers(), 1
	if founding {
		together = max(len(joining), 1)
	}
	return slices.Chunk(joining, together)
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
	for group := range r.joins(founding) {
		if err := r.start(ctx, group); err != nil {
			return err
		}
	}
	step.BeginLap(ctx, "agents")
	if err := r.start(ctx, r.machines.agents().where(func(m *machine) bool { return !m.active() })); err != nil {
		return err
	}
	if err := r.updateAgents(ctx, r.machines.agents().brokenFirst()); err != nil {
		return err
	}
	if founding && r.Joined != nil {
		r.Joined()
	}
	step.BeginLap(ctx, "readiness")
	if err := r.restartCanal(ctx); err != nil {
		return err
	}
	return r.save(r.settled())
}

// start starts or restarts nodes together, and waits for RKE2 on each. They are in the record before they are touched.
func (r rollout) start(ctx context.Context, group machines) error {
	works := map[*machine]work{}
	for _, m := range group {
		works[m] = r.workOn(m)
		if r.stored.member(m.InternalAddress) == nil {
			r.stored.Nodes = append(r.stored.Nodes, memberOf(m.Node.Node, false))
		}
	}
	if err := r.save(r.stored); err != nil {
		return err
	}
	started, err := parallel.Each(ctx, group, func(ctx context.Context, m *machine) (*machine, error) { return r.startOne(ctx, m, works[m]) })
	if err != nil {
		return err
	}
	for i, m := range group {
		*m = *started[i]
		r.stored.member(m.InternalAddress).Joined = true
	}
	r.stored.Admin = r.stored.adminAmong(r.machines)
	return r.save(r.stored)
}

func (r rollout) startOne(ctx context.Context, m *machine, w work) (*machine, error) {
	if joins := w.config.text(keyServer) != ""; joins && !m.hasRun() && !strings.HasPrefix(w.config.text(keyToken), "K10") {
		return nil, fail.Hint(fmt.Errorf("no server gives the hash of the CA, by which %s would verify it", m.Name),
			"Restart rke2-server on one, which writes %s/server/token again.", dataDir)
	}
	calls := append(r.firstStart(m), "enable_unit")
	if w.renew && m.isServer() {
		calls = append(calls, "rotate")
	}
	// A start that an earlier run began with the same files goes on.
	if !m.starting() || !w.isEmpty() {
		calls = append(calls, "restart")
	}
	seen, err := w.do(ctx, m, calls...)
	if err != nil {
		return nil, err
	}
	if err := r.token.awaitStart(ctx, m, seen.Get("before"), "up"); err != nil {
		return nil, err
	}
	return inspect(ctx, m.Node)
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
