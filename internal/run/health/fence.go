package health

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func (r *Report) readFences(ctx context.Context, target *cluster.Target) error {
	if target.Drill == nil {
		return nil
	}
	problems, err := parallel.Each(ctx, target.Hosts, func(ctx context.Context, node host.Node) (string, error) {
		return target.Engine.Fence(node, provider.Setup{}).Problem(ctx)
	})
	if err != nil {
		return err
	}
	for i, node := range target.Hosts {
		if problems[i] == "" {
			r.Fenced = append(r.Fenced, node.Name)
		} else {
			r.problem("the fence on %s: %s", node.Name, problems[i])
		}
	}
	return nil
}
