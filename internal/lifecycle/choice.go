package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// choose returns the cluster with its members, and those of them that the user has named, or all if there are no names.
func choose(ctx context.Context, t *cluster.Target, names []string) (whole *cluster.Target, chosen []host.Node, err error) {
	if _, err := t.Engine.Version(ctx); err != nil {
		return nil, nil, err
	}
	if restoring, err := t.Engine.Restoring(); restoring || err != nil {
		return nil, nil, cmp.Or(err, engine.ErrRestoring)
	}
	known, _, err := members(ctx, t, "")
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if indexNamed(known, name) < 0 {
			return nil, nil, fail.Hint(fmt.Errorf("the cluster has no node %q", name), "Its nodes are %s.", strings.Join(engine.NamesOf(known), ", "))
		}
	}
	return t.With(known), slices.DeleteFunc(slices.Clone(known), func(node host.Node) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return cluster.Names(node, name) })
	}), nil
}

// answering returns the cluster on the members that can hold the lock. Those that are needed must be among them.
func answering(ctx context.Context, whole *cluster.Target, needed []host.Node) (*cluster.Target, error) {
	faults, _ := parallel.Each(ctx, whole.Hosts, func(ctx context.Context, node host.Node) (error, error) {
		ours, err := whole.Engine.Owns(ctx, node)
		if err == nil && !ours {
			err = fmt.Errorf("the machine at %s does not hold this cluster", node.Address)
		}
		return err, nil
	})
	var up []host.Node
	for i, node := range whole.Hosts {
		switch {
		case faults[i] == nil:
			up = append(up, node)
		case indexNamed(needed, node.Name) >= 0:
			return nil, fail.Hint(fmt.Errorf("%s cannot be worked on: %w", node.Name, faults[i]),
				"Bring it back, or name only the other nodes. If it is gone for good, use `bootstrap node replace %s`.", node.Name)
		default:
			step.Warnf(ctx, "going on without %s: %v", node.Name, faults[i])
		}
	}
	return whole.Answering(up)
}
