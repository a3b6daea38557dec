package rke2

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// kubernetes is the step that builds the cluster. It is done when the nodes are Ready, their static pods
// answer, the bundled charts are installed, and DNS and the ingress answer.
type kubernetes struct {
	driver
	provider.Setup
}

// An observation is the cluster as it is, beside what it should be.
type observation struct {
	blueprint
	// stored is nil before the first run.
	stored    *record
	machines  machines
	restoring bool
	// keeps says that the nodes that run stay as they are. See provider.Setup.KeepSettings.
	keeps bool
	// nodes is empty if the API does not answer.
	nodes []corev1.Node
	// live is nil then.
	live    *liveCharts
	waiting string
}

func (o *observation) workOn(m *machine) work {
	if o.keeps && m.hasRun() {
		return o.keptWorkOn(m, o.machines.wayIn(m), o.stored.member(m.InternalAddress))
	}
	w := o.blueprint.workOn(m, o.machines.wayIn(m), o.stored.member(m.InternalAddress))
	if a, is := o.adopted(m); is {
		return o.adoptedWork(m, a, w)
	}
	return w
}

func (k kubernetes) Observe(ctx context.Context) (*observation, error) {
	stored, err := k.load()
	if err != nil {
		return nil, err
	}
	o, err := k.blank(stored)
	if err != nil {
		return nil, err
	}
	if o.restoring, err = k.Restoring(); err != nil {
		return nil, err
	}
	var apiFault error
	lookAtNodes := func(ctx context.Context) (err error) {
		if o.machines, err = k.inspectAll(ctx, stored); err != nil {
			return err
		}
		return parallel.EachDo(ctx, o.machines, func(ctx context.Context, m *machine) error {
			if m.active() {
				m.downPod = o.downPod(ctx, m.Node, m.seen)
			}
			return o.lookForSnapshotDir(ctx, m)
		})
	}
	lookAtAPI := func(ctx context.Context) error {
		// An API that fails is part of what is observed: it may be what Apply is about to repair.
		if stored != nil && stored.Admin.Key != "" {
			apiFault = k.observeAPI(ctx, o)
		}
		return nil
	}
	if !k.KeepSettings {
		err = parallel.Together(ctx, lookAtNodes, lookAtAPI)
	} else if err = lookAtNodes(ctx); err == nil {
		o.keepSettings()
		err = lookAtAPI(ctx)
	}
	if err != nil {
		return nil, err
	}
	o.planNames(k.APINames)
	o.conclude(apiFault)
	return o, o.machines.recordedNames(o.stored).Check()
}

// conclude puts together what the nodes and the API have said. Of several things to wait for, it names the likeliest cause.
func (o *observation) conclude(apiFault error) {
	o.planCharts()
	if apiFault != nil {
		o.waiting = "the API: " + fail.Split(apiFault)[0].Error()
	} else {
		o.waiting = cmp.Or(o.unreadyNodes(), o.unappliedManifest(), o.waiting)
	}
	for _, m := range o.machines.where(func(m *machine) bool { return m.downPod != "" }) {
		o.waiting = m.downPod + " on " + m.Name
	}
	for _, m := range o.machines.where(func(m *machine) bool { return m.etcdFault != nil }) {
		o.waiting = fmt.Sprintf("etcd on %s: %v", m.Name, m.etcdFault)
	}
}

// blank returns an observation that has seen nothing yet.
func (k kubernetes) blank(stored *record) (*observation, error) {
	s, err := readSettings(k.Cluster)
	o := &observation{blueprint: blueprint{settings: s, proxy: k.Proxy}, stored: stored}
	if stored != nil {
		o.token, o.passwords = stored.Token, stored.Passwords
	}
	return o, err
}

func (k kubernetes) observeAPI(ctx context.Context, o *observation) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The DNS query goes out with the rest, and counts only if nothing else explains its failure.
	dns := parallel.Start(ctx, func() error {
		if workers := k.WithRole(config.RoleWorker); o.runsPods() && !o.disables("rke2-coredns") && len(workers) > 0 {
			return engine.CheckDNS(ctx, workers[0], o.value(keyDNS), o.value(keyDomain))
		}
		return nil
	})
	err := parallel.Together(ctx, func(ctx context.Context) (err error) {
		o.nodes, err = k.API.Nodes(ctx)
		return err
	}, func(ctx context.Context) (err error) {
		if o.live, err = readCharts(ctx, k.API); err == nil && o.runsPods() {
			o.waiting, err = k.unreadyCharts(ctx, o)
		}
		return err
	})
	if err != nil || o.waiting != "" {
		return err
	}
	if err := <-dns; err != nil {
		o.waiting = fail.Split(err)[0].Error()
	}
	return nil
}

// unreadyCharts asks for the pods only once the Jobs are done, since until then they are the old ones.
func (k kubernetes) unreadyCharts(ctx context.Context, o *observation) (string, error) {
	if waiting, err := o.live.unfinished(ctx, k.API); waiting != "" || err != nil {
		return waiting, err
	}
	var network, ingress string
	err := parallel.Together(ctx, func(ctx context.Context) (err error) {
		network, err = unreadyNetwork(ctx, k.API, o.pluginChart(o.value(keyCNI)), len(k.Nodes))
		return err
	}, func(ctx context.Context) (err error) {
		// The user's own values may have made it a Deployment.
		if o.managesIngress() {
			ingress, err = o.ingress().unready(ctx, k.API)
		}
		return err
	})
	return cmp.Or(network, ingress), err
}

func (o *observation) unreadyNodes() string {
	unready := o.machines.where(func(m *machine) bool { return !o.ready(m.in(o.nodes)) })
	if len(unready) == 0 {
		return ""
	}
	return engine.List(unready.names()) + " to be Ready"
}

// ready asks only for a Node's existence when an add-on, which comes later, has to bring its network.
func (s *settings) ready(node *corev1.Node) bool {
	return node != nil && (kube.NodeReady(*node) || !s.runsPods())
}

func (k kubernetes) Apply(ctx context.Context, o *observation) error {
	if o.stored == nil {
		o.token = newToken()
		o.stored = &record{Token: o.token}
		if err := k.save(o.stored); err != nil {
			return err
		}
	}
	r := rollout{k, o}
	if err := r.noteRunning(); err != nil {
		return err
	}
	if err := r.stageAll(ctx); err != nil {
		return err
	}
	if o.beginsUpgrade() {
		if err := k.BackUp(ctx); err != nil {
			return err
		}
		o.stored.Upgrading = k.Cluster.EngineVersion // saved before the first node is touched
	}
	return r.run(ctx)
}

// Explain shows the journals of nodes that run and are not well, and the state of the system pods.
// A unit that does not start has its journal in the error.
func (k kubernetes) Explain(ctx context.Context) string {
	o, err := k.Observe(ctx)
	if err != nil || o.stored == nil || o.waiting == "" {
		return ""
	}
	var evidence []string
	for _, m := range o.machines.where((*machine).active) {
		if !m.healthy() || m.downPod != "" || !o.ready(m.in(o.nodes)) {
			evidence = append(evidence, "The journal of "+m.Name+":", o.token.logs(ctx, m, unitOf(m.Node)))
		}
	}
	if len(o.nodes) > 0 {
		evidence = append(evidence, o.explainPods(ctx, k.API))
	}
	return strings.TrimSpace(strings.Join(evidence, "\n"))
}
