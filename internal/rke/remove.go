package rke

import (
	"context"
	_ "embed"
	"slices"

	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

//go:embed member-remove.sh
var memberRemoveScript string

// Known returns the nodes that the cluster has, whatever the configuration lists.
func (e *Engine) Known(ctx context.Context) ([]config.Node, error) {
	stored, err := e.load(ctx)
	if stored == nil {
		return nil, err
	}
	return nodesOf(stored.DesiredState.RancherKubernetesEngineConfig), nil
}

func nodesOf(settings *v3.RancherKubernetesEngineConfig) (nodes []config.Node) {
	for _, n := range settings.Nodes {
		nodes = append(nodes, config.Node{Name: n.HostnameOverride, Address: n.Address, InternalAddress: n.InternalAddress, Roles: n.Role})
	}
	return nodes
}

// LeaveEtcd implements engine.Driver. RKE would do it inside a run, but with only a warning when etcd refuses.
func (*Engine) LeaveEtcd(ctx context.Context, _ *kube.Cluster, leaving host.Node, healthy []host.Node) error {
	return kube.Retry(ctx, engine.ElectionTime, func() error {
		_, err := healthy[0].SSH.Run(ctx, ssh.Command{Script: memberRemoveScript, Root: true, Env: map[string]string{"peer": peerURL(leaving.InternalAddress)}})
		return fail.Transient(err)
	})
}

// Forget drops the node from both halves of the state, so that RKE has nothing to remove, and from the certificates.
func (e *Engine) Forget(ctx context.Context, api *kube.Cluster, node host.Node) error {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return err
	}
	for _, half := range []cluster.State{stored.DesiredState, stored.CurrentState} {
		settings := half.RancherKubernetesEngineConfig
		settings.Nodes = slices.DeleteFunc(settings.Nodes, func(n v3.RKEConfigNode) bool { return n.InternalAddress == node.InternalAddress })
	}
	if err := reissue(ctx, stored, false); err != nil {
		return err
	}
	if err := e.save(stored); err != nil {
		return err
	}
	return e.publish(ctx, api)
}
