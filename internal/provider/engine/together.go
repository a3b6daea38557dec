package engine

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// WorkersAtOnce is how many workers may be out of service together. One always stays, to take their pods.
func (s Machines) WorkersAtOnce() int {
	return max(1, min(s.Cluster.MaxUnavailableWorkers, len(s.WithRole(config.RoleWorker))-1))
}

// DoTogether is Do for several workers that are no members of etcd, and so cost no quorum. act takes the place of their own.
func (r *Roll) DoTogether(ctx context.Context, group []Disruption, act func(context.Context) error) error {
	drained, err := r.drainTogether(ctx, group)
	if err == nil {
		err = act(ctx)
	}
	for i := 0; i < len(group) && err == nil; i++ {
		if err = group[i].Back(ctx, drained[i]); err == nil {
			err = r.Reopen(ctx, group[i].Node)
		}
	}
	return err
}

// drainTogether cordons all before it drains any, so that no pod moves to a node that is about to go too.
func (r *Roll) drainTogether(ctx context.Context, group []Disruption) ([]*corev1.Node, error) {
	drained := make([]*corev1.Node, len(group))
	var all []corev1.Node
	var names []string
	for i, d := range group {
		if !d.Drain {
			continue
		}
		nodes, own, err := NodesWith(ctx, r.API, d.Node)
		if err != nil {
			return nil, fail.Hint(fmt.Errorf("%s cannot be drained: %w", d.Node.Name, err),
				"Repair the cluster first, with `bootstrap up` and without this change.")
		}
		if all = nodes; own != nil && kube.NodeReady(*own) {
			drained[i], names = own, append(names, own.Name)
		}
	}
	for _, node := range all {
		var err error
		switch going := slices.Contains(names, node.Name); {
		case going && !node.Spec.Unschedulable:
			err = setCordon(ctx, r.API, node.Name, cordonMark)
		case !going && Cordoned(node): // an interrupted run has left it so, and the pods need somewhere to go
			if err = r.AwaitNode(ctx, node.Name, "", nil); err == nil {
				err = Open(ctx, r.API, node.Name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return drained, parallel.EachDo(ctx, names, r.API.Drain)
}
