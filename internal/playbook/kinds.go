package playbook

import (
	"context"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A kind turns an entry into tasks, with their parts and nodes named. It returns none if the cluster has no use for it.
type kind func(b *builder, ctx context.Context, e entry) ([]step.Task, error)

// clusterKinds are what `use` can name in cluster.yaml: the kinds of every cluster, and the provider's own.
type clusterKinds struct {
	*builder
	shared   map[string]kind
	provided map[string]provider.Kind
}

func (b *builder) clusterKinds() clusterKinds {
	return clusterKinds{b, map[string]kind{
		"certificate":  (*builder).certificate,
		"ingress":      (*builder).ingress,
		"cert-manager": (*builder).certManager,
		"tls-order":    (*builder).order,
		"rancher":      (*builder).rancher,
		"admin":        (*builder).admin,
		ScheduleStep:   (*builder).scheduledBackups,
		"prune":        (*builder).prune,
		"outputs":      (*builder).outputs,
		"import":       (*builder).importing,
	}, b.Provided.Kinds(b.setup)}
}

// tasks builds a line of cluster.yaml, whose `on` names only providers and their families.
func (k clusterKinds) tasks(ctx context.Context, line config.Entry) (tasks []step.Task, err error) {
	isFor := func(word string) bool { return k.isAt(word) || word == anyEngine && k.Engine != nil }
	if len(line.On) > 0 && !slices.ContainsFunc(line.On, isFor) {
		return nil, nil
	}
	e, shared, provided := entry{Entry: line, name: step.Key{Step: line.ID}}, k.shared[line.Use], k.provided[line.Use]
	if shared == nil && provided == nil {
		return nil, fmt.Errorf("%s: the provider %s has no step kind %q", line.Position, k.Provider, line.Use)
	}
	if shared != nil {
		tasks, err = shared(k.builder, ctx, e)
	}
	if provided != nil && err == nil {
		var own []step.Task
		own, err = provided(ctx, line.ID)
		tasks = append(tasks, own...)
	}
	return k.gap.Wrap(ctx, k.withGuards(ctx, e, tasks)), err
}

// withGuards adds what must pass before any change to a cluster's first step, and the upgrade path to kubernetes.
func (b *builder) withGuards(ctx context.Context, e entry, tasks []step.Task) []step.Task {
	// A cloud's cluster takes no bundle, and so has no air gap.
	first := e.ID == engine.ChecksStep || e.ID == provider.KubernetesStep && b.Engine == nil && b.Hosted == nil
	if first && b.Engine != nil {
		tasks = append(tasks, b.checkBundle(e)...)
	} else if first {
		tasks = step.InOrder(b.checkBundle(e), tasks)
	}
	if e.ID == provider.KubernetesStep {
		tasks = b.withUpgradePath(e, tasks)
	}
	if first && !airgap.MayCross(ctx, b.Target) {
		tasks = append(tasks, step.Task{Key: e.key("air gap", ""), Needs: step.KeysOf(tasks), Step: airgap.Switch(b.Target)})
	}
	return tasks
}
