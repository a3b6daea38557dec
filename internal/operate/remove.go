package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Remove plans taking one node out, whether or not it is still listed or alive. Operation.On has the nodes that stay.
func Remove(ctx context.Context, t *playbook.Target, name string) (*Operation, error) {
	if err := t.RequireStoredVersions(); err != nil {
		return nil, err
	}
	known, _, err := members(ctx, t)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(known, func(node host.Node) bool { return playbook.Names(node, name) })
	if i < 0 {
		names := make([]string, len(known))
		for i, node := range known {
			names[i] = node.Name
		}
		return nil, fail.Hint(fmt.Errorf("the cluster has no node %q; it has: %s", name, strings.Join(names, ", ")),
			"If an earlier run has taken it out, `bootstrap up` does the rest.")
	}
	rest := t.With(slices.Concat(known[:i], known[i+1:]))
	removal := &engine.Removal{Engine: rest.Engine, API: rest.API, Node: known[i]}
	changes, err := removal.Plan(ctx)
	return &Operation{Name: "remove", Changes: changes, On: rest, Run: removal.Run}, err
}

// Replace is Remove, once it is sure that the list has a machine that is fit to take the node's place:
// a new one, or the same address again.
func Replace(ctx context.Context, t *playbook.Target, name string) (*Operation, error) {
	known, unknown, err := members(ctx, t)
	if err != nil {
		return nil, err
	}
	if len(t.Hosts) < len(known) {
		return nil, fail.Hint(fmt.Errorf("the list has %d nodes, %d of them new, and the cluster has %d", len(t.Hosts), len(unknown), len(known)),
			"Put the new machine in the list in place of %s, or use `bootstrap node remove`.", name)
	}
	report, err := t.Check(ctx)
	if err != nil {
		return nil, err
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	return Remove(ctx, t, name)
}

// Reset plans wiping what another cluster has left on a listed machine. It is the only way in which bootstrap wipes one that is not ours.
func Reset(ctx context.Context, t *playbook.Target, name string) (*Operation, error) {
	i := slices.IndexFunc(t.Hosts, func(node host.Node) bool { return playbook.Names(node, name) })
	if i < 0 {
		return nil, fail.Hint(fmt.Errorf("%q is not in the list of nodes", name), "Only a listed machine can be reset.")
	}
	node := t.Hosts[i]
	ours, err := t.Engine.Owns(ctx, node)
	if ours {
		return nil, fail.Hint(fmt.Errorf("%s belongs to this cluster", node.Name), "Use `bootstrap node remove`, `node replace` or `destroy`.")
	}
	changes := []step.Change{{Action: step.Delete, Subject: "Kubernetes on " + node.Name, Detail: "its containers, pods, keys, etcd data and snapshots",
		Confirm: "they are another cluster's, which may be alive and loses this node"}}
	return &Operation{Name: "reset", Changes: changes, On: t.With([]host.Node{node}), Run: func(ctx context.Context) error { return t.Engine.Wipe(ctx, node) }}, err
}
