package rke

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed member-remove.sh
var memberRemoveScript string

// electionTime is how long etcd may refuse a change of members after it has lost its leader.
const electionTime = time.Minute

// Known returns the nodes that the cluster has, whatever the configuration lists.
func (e *Engine) Known(ctx context.Context) ([]config.Node, error) {
	stored, err := e.load(ctx)
	if stored == nil {
		return nil, err
	}
	return nodesOf(stored), nil
}

func nodesOf(stored *cluster.FullState) (nodes []config.Node) {
	for _, n := range stored.DesiredState.RancherKubernetesEngineConfig.Nodes {
		nodes = append(nodes, config.Node{Name: n.HostnameOverride, Address: n.Address, InternalAddress: n.InternalAddress, Roles: n.Role})
	}
	return nodes
}

// A Removal takes one node out of the cluster. Its Engine has the nodes that stay. RKE would do the same inside a
// run, but without draining, and with only a warning when etcd refuses. Each part can be repeated.
type Removal struct {
	*Engine
	API  *kube.Cluster
	Node host.Node

	healthy []host.Node
	ours    bool
}

// Plan lists what goes, and refuses what the cluster would not survive.
func (r *Removal) Plan(ctx context.Context) (changes []step.Change, err error) {
	if _, err := r.loadBuilt(ctx); err != nil {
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
		sums, err := backoff.Retry(ctx, func() (string, error) { return r.checkQuorum(ctx) }, backoff.WithMaxElapsedTime(electionTime/3))
		if err != nil {
			return nil, err
		}
		add("etcd member "+r.Node.Name, sums, "restarts every etcd member and API server")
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
	var sick []string
	r.healthy = nil
	for i, node := range r.WithRole(config.RoleEtcd) {
		if members[i].Healthy {
			r.healthy = append(r.healthy, node)
		} else {
			sick = append(sick, node.Name+": "+members[i].Problem)
		}
	}
	// A member that says it is healthy also proves that there is a quorum now, which the change itself needs.
	quorum := len(members)/2 + 1
	sums = fmt.Sprintf("%d members stay, %d of them healthy, and a quorum is %d", len(members), len(r.healthy), quorum)
	if len(r.healthy) < quorum {
		return "", fail.Hint(fmt.Errorf("without %s etcd would have no quorum: %s\n%s", r.Node.Name, sums, strings.Join(sick, "\n")),
			"Repair or remove the unhealthy members first. If etcd has no quorum now, restore a backup.")
	}
	return sums, nil
}

// Run follows Plan. The next run of RKE then takes the node out of the others' arguments and certificates.
func (r *Removal) Run(ctx context.Context) error {
	name, ready, err := r.findNode(ctx)
	if err == nil && ready {
		err = r.API.Drain(ctx, name)
	}
	if err == nil && r.Node.Has(config.RoleEtcd) {
		step.Status(ctx, "taking it out of etcd")
		err = kube.Retry(ctx, electionTime, func() error {
			_, err := r.healthy[0].SSH.Run(ctx, ssh.Command{Script: memberRemoveScript, Root: true, Env: map[string]string{"peer": peerURL(r.Node.InternalAddress)}})
			return fail.Transient(err)
		})
	}
	if err == nil && r.ours {
		// Before the Node goes, or its kubelet would register it again.
		err = errors.Join(r.NodeKubeconfig(r.Node).forget(ctx), r.Wipe(ctx, r.Node))
	}
	if err == nil && name != "" {
		err = r.API.ForgetNode(ctx, name)
	}
	if err != nil {
		return err
	}
	return r.forget(ctx)
}

func (r *Removal) findNode(ctx context.Context) (name string, ready bool, err error) {
	clients, err := r.API.Clientset(ctx)
	if err != nil {
		return "", false, err
	}
	leaving := member{spec: v3.RKEConfigNode{HostnameOverride: r.Node.Name, InternalAddress: r.Node.InternalAddress}}
	err = kube.Retry(ctx, electionTime, func() error {
		nodes, err := clients.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(nodes.Items, leaving.is); i >= 0 {
			// A machine that has just died is still reported as Ready, and its pods would never finish leaving.
			name, ready = nodes.Items[i].Name, r.ours && kube.NodeReady(nodes.Items[i])
		}
		return nil
	})
	return name, ready, err
}

// forget drops the node from both halves of the state, so that RKE has nothing to remove, and from the certificates.
func (r *Removal) forget(ctx context.Context) error {
	stored, err := r.loadBuilt(ctx)
	if err != nil {
		return err
	}
	for _, half := range []cluster.State{stored.DesiredState, stored.CurrentState} {
		settings := half.RancherKubernetesEngineConfig
		settings.Nodes = slices.DeleteFunc(settings.Nodes, func(n v3.RKEConfigNode) bool { return n.InternalAddress == r.Node.InternalAddress })
	}
	if err := reissue(ctx, stored, false); err != nil {
		return err
	}
	if err := r.save(stored); err != nil {
		return err
	}
	return r.publish(ctx, r.API)
}
