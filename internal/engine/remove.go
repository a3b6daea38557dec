package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cenkalti/backoff/v5"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Removal takes one node out of the cluster. Its Engine has the nodes that stay. Each part can be repeated.
type Removal struct {
	*Engine
	API  *kube.Cluster
	Node host.Node

	healthy []host.Node
	ours    bool
}

// Plan lists what goes, and refuses what the cluster would not survive.
func (r *Removal) Plan(ctx context.Context) (changes []step.Change, err error) {
	if _, err := r.Version(ctx); err != nil {
		return nil, err
	}
	for _, role := range r.Node.Roles {
		if len(r.WithRole(role)) == 0 {
			return nil, fail.Hint(fmt.Errorf("%s is the only node with the role %s", r.Node.Name, role),
				"Add another with `bootstrap up` first. If this one is dead, restore a backup on a new machine.")
		}
	}
	add := func(subject, detail, confirm string) {
		changes = append(changes, step.Change{Action: step.Delete, Subject: subject, Detail: detail, Confirm: confirm})
	}
	add("node "+r.Node.Name, "drained first, if it is Ready", "moves its pods to the other nodes, and loses its local volumes")
	if r.Node.Has(config.RoleEtcd) {
		// No member is healthy during an election, such as follows the removal of the leader in a run that was cut off.
		sums, err := backoff.Retry(ctx, func() (string, error) { return r.checkQuorum(ctx) }, backoff.WithMaxElapsedTime(ElectionTime/3))
		if err != nil {
			return nil, err
		}
		effect := "etcd goes on with one member fewer"
		if r.Cluster.Provider == config.ProviderRKE {
			effect = "restarts every etcd member and API server"
		}
		add("etcd member "+r.Node.Name, sums, effect)
	}
	if r.ours, err = r.Owns(ctx, r.Node); err != nil {
		step.Warnf(ctx, "%s is left as it is, since it cannot be reached: %v", r.Node.Name, err)
	} else if r.ours {
		add("Kubernetes on "+r.Node.Name, "its containers, keys, etcd data and snapshots", "wipes them from the machine")
	}
	return changes, nil
}

func (r *Removal) checkQuorum(ctx context.Context) (sums string, err error) {
	members, err := r.Etcd(ctx)
	if err != nil {
		return "", err
	}
	r.healthy = nil
	for i, node := range r.WithRole(config.RoleEtcd) {
		if members[i].Healthy {
			r.healthy = append(r.healthy, node)
		}
	}
	return CheckQuorum(r.Node.Name, members)
}

// Run follows Plan. The Kubernetes step then takes the node out of the others' settings.
func (r *Removal) Run(ctx context.Context) error {
	name, ready, err := r.findNode(ctx)
	if err == nil && ready {
		err = r.API.Drain(ctx, name)
	}
	if err == nil && r.Node.Has(config.RoleEtcd) {
		step.Status(ctx, "taking it out of etcd")
		err = r.LeaveEtcd(ctx, r.API, r.Node, r.healthy)
	}
	if err == nil && r.ours {
		// Before the Node goes, or its kubelet would register it again.
		err = errors.Join(r.NodeKubeconfig(r.Node).Forget(ctx), r.Wipe(ctx, r.Node))
	}
	if err == nil && name != "" {
		err = r.API.ForgetNode(ctx, name)
	}
	if err != nil {
		return err
	}
	return r.Forget(ctx, r.API, r.Node)
}

func (r *Removal) findNode(ctx context.Context) (name string, ready bool, err error) {
	err = kube.Retry(ctx, ElectionTime, func() error {
		nodes, err := r.API.Nodes(ctx)
		if i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return IsNode(n, r.Node.Name, r.Node.InternalAddress) }); i >= 0 {
			// A machine that has just died is still reported as Ready, and its pods would never finish leaving.
			name, ready = nodes[i].Name, r.ours && kube.NodeReady(nodes[i])
		}
		return err
	})
	return name, ready, err
}
