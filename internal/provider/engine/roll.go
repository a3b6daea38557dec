package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A Roll takes one node at a time out of service: for an upgrade, a restart, a reboot, a rotation or a removal. Each
// gets the same guards. The caller goes through the nodes, and stops at the first error.
type Roll struct {
	Machines
	API *kube.Cluster
	// Members asks etcd's members how they are. It returns none if the node's absence cannot cost a quorum.
	Members func(ctx context.Context, node string) ([]EtcdMember, error)

	// wasUp tells an etcd that this roll has brought down from one that it is to repair.
	wasUp atomic.Bool
}

// A Disruption is what a Roll does to one node.
type Disruption struct {
	Node host.Node
	// Drain moves its pods away first.
	Drain bool
	// Leaves says that it does not come back. Roll.Members then returns the members that stay.
	Leaves bool
	// Parks keeps it drained until its owner opens it, even if it is the only worker.
	Parks bool
	Act   func(context.Context) error
	// Back waits until the node is healthy again. It gets the Node from before the drain, or nil if there was none.
	// Without Back, the node is not opened again.
	Back func(ctx context.Context, drained *corev1.Node) error
}

// NewRoll returns a Roll that goes by the stored members.
func (c *Cluster) NewRoll() *Roll {
	return &Roll{Machines: c.Machines, API: c.api, Members: votingMembers(c.Engine)}
}

// Do checks the quorum, drains, acts, waits for health, and uncordons.
func (r *Roll) Do(ctx context.Context, d Disruption) error {
	if _, err := r.AwaitQuorum(ctx, d); err != nil {
		return err
	}
	var drained *corev1.Node
	if d.Drain {
		var err error
		if drained, err = r.drain(ctx, d); err != nil {
			return err
		}
		// A drain can outlast what was found out about etcd.
		if _, err := r.AwaitQuorum(ctx, d); err != nil {
			return err
		}
	}
	if err := d.Act(ctx); err != nil || d.Back == nil {
		return err
	}
	if err := d.Back(ctx, drained); err != nil {
		return err
	}
	return r.Reopen(ctx, d.Node)
}

// drain returns nil for a machine that has yet to join, or whose kubelet is down and would evict nothing.
func (r *Roll) drain(ctx context.Context, d Disruption) (*corev1.Node, error) {
	nodes, own, err := NodesWith(ctx, r.API, d.Node)
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("%s cannot be drained: %w", d.Node.Name, err),
			"Repair the cluster first, with `bootstrap up` and without this change.")
	}
	for _, node := range nodes {
		// An interrupted run has left it so, and the pods need somewhere to go. A removal may be the repair of that.
		if Cordoned(node) && (own == nil || node.Name != own.Name) && !d.Leaves {
			if err := r.AwaitNode(ctx, node.Name, "", nil); err != nil {
				return nil, err
			}
			if err := Open(ctx, r.API, node.Name); err != nil {
				return nil, err
			}
		}
	}
	if d.Parks && own != nil && (!own.Spec.Unschedulable || Cordoned(*own)) {
		if err := setCordon(ctx, r.API, own.Name, drainMark); err != nil {
			return nil, err
		}
	}
	switch {
	case own == nil || !kube.NodeReady(*own):
		return nil, nil
	case d.Leaves, d.Parks:
	case !r.DrainsForUpgrade():
		return own, nil
	case !own.Spec.Unschedulable:
		if err := setCordon(ctx, r.API, own.Name, cordonMark); err != nil {
			return nil, err
		}
	}
	return own, r.API.Drain(ctx, own.Name)
}

// Reopen ends the cordon that a Roll has put on a node, also in an earlier run.
func (r *Roll) Reopen(ctx context.Context, machine host.Node) error {
	_, node, err := NodesWith(ctx, r.API, machine)
	if node == nil || !Cordoned(*node) {
		return err
	}
	return Open(ctx, r.API, node.Name)
}

// AwaitNode waits until a Node is Ready or gone. A Node stays Ready for most of a minute after its kubelet has died,
// so fresh, if set, must also tell from its status that the kubelet has restarted. what ends the message of the wait.
func (r *Roll) AwaitNode(ctx context.Context, name, what string, fresh func(corev1.Node) bool) error {
	return kube.Retry(ctx, step.DefaultTimeout, func() error {
		nodes, err := r.API.Nodes(ctx)
		i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name })
		if err != nil || i < 0 || kube.NodeReady(nodes[i]) && (fresh == nil || fresh(nodes[i])) {
			return err
		}
		return fail.Transient(fail.Hint(fmt.Errorf("waiting for %s to be Ready%s", name, what),
			"`bootstrap support-bundle` gathers its kubelet's log. A reboot of that node starts all its containers afresh."))
	})
}
