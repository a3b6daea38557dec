// Package operate holds what a user asks for by name and `up` never does by itself: removing a node, rotating,
// restoring, destroying, and taking over a cluster. Each is planned first, and can be cut off and run again.
package operate

import (
	"context"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// An Operation has been planned, and has changed nothing yet.
type Operation struct {
	Name    string
	Changes []step.Change
	// On is the cluster with the nodes that take part. They are locked while Run runs.
	On  *playbook.Target
	Run func(ctx context.Context) error
}

// members returns the nodes that the cluster has, under the names and roles that it knows them by. One that is
// listed is reached as the list says, and any other at its stored address. unknown are the listed nodes that it does not have.
func members(ctx context.Context, t *playbook.Target) (known, unknown []host.Node, err error) {
	stored, err := t.Engine.Known(ctx)
	if err != nil {
		return nil, nil, err
	}
	unknown = slices.Clone(t.Hosts)
	for _, node := range stored {
		reach := node
		if i := slices.IndexFunc(unknown, func(listed host.Node) bool { return isNode(ctx, listed, node) }); i >= 0 {
			reach = unknown[i].Node
			reach.Name, reach.InternalAddress, reach.Roles = node.Name, node.InternalAddress, node.Roles
			unknown = slices.Delete(unknown, i, i+1)
		}
		member, err := t.Host(reach)
		if err != nil {
			return nil, nil, err
		}
		known = append(known, member)
	}
	return known, unknown, nil
}

// isNode goes by the cluster address, or by the name for a machine that cannot be asked for it.
func isNode(ctx context.Context, listed host.Node, stored config.Node) bool {
	address, err := host.ClusterAddress(ctx, listed)
	return address == stored.InternalAddress || err != nil && listed.Name == stored.Name
}
