package lifecycle

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/schedule"
)

// A removal is the step kind for something that is to go.
type removal struct {
	change step.Change
	exists func(context.Context) (bool, error)
	remove func(context.Context) error
}

func (r removal) Observe(ctx context.Context) (bool, error) { return r.exists(ctx) }

func (r removal) Diff(exists bool) (diff step.Diff, _ error) {
	if exists {
		diff.Changes = []step.Change{r.change}
	}
	return diff, nil
}

func (r removal) Apply(ctx context.Context, _ bool) error { return r.remove(ctx) }

// task gives up soon on a machine that stops answering: it may have been switched off for good.
func (r removal) task(node string) step.Task {
	return step.Task{Key: step.Key{Node: node}, Step: step.New(r), Timeout: time.Minute, Independent: true}
}

// wipeOf is the change that takes Kubernetes off a machine.
func wipeOf(node host.Node, confirm string) step.Change {
	return step.Change{Action: step.Delete, Subject: "Kubernetes on " + node.Name,
		Detail: "its containers, pods, keys, etcd data and snapshots", Confirm: confirm}
}

// wipe takes the cluster off a machine. Our own services and the administrator's key go first, since a wiped machine
// is no longer known to be ours. A drill's fence goes last, when no pod is left.
func wipe(e *engine.Cluster, node host.Node, confirm string) removal {
	change := wipeOf(node, confirm)
	if e.Cluster.Endpoint.FloatingIP != "" && node.Has(config.RoleControlPlane) {
		change.Detail += ", and its part in the floating address"
	}
	return removal{change,
		func(ctx context.Context) (bool, error) { return e.Owns(ctx, node) },
		func(ctx context.Context) error {
			if err := removeServices(ctx, node); err != nil {
				return err
			}
			if err := e.NodeKubeconfig(node).Forget(ctx); err != nil {
				return err
			}
			if err := e.Wipe(ctx, node); err != nil {
				return err
			}
			return fence.Remove(ctx, node)
		}}
}

// removeServices ends what bootstrap runs on a machine beside the engine.
func removeServices(ctx context.Context, node host.Node) error {
	if err := schedule.Remove(ctx, node); err != nil {
		return err
	}
	return floating.Remove(ctx, node)
}

// dropTransfer deletes the snapshot that a restore has left on a machine when it was cut off.
func dropTransfer(e *engine.Cluster, node host.Node) removal {
	folder := e.Traits().TransferFolder
	env := map[string]string{"folder": folder}
	return removal{step.Change{Action: step.Delete, Subject: folder + " on " + node.Name,
		Detail: "the snapshot of a restore that was cut off", Confirm: "it holds a cluster's Secrets"},
		func(ctx context.Context) (bool, error) {
			seen, err := node.RunBatched(ctx, ssh.Command{Script: `[ ! -e "$folder" ] || echo found`, Env: env})
			return seen.Has("found"), err
		},
		func(ctx context.Context) error {
			_, err := node.SSH.Run(ctx, ssh.Command{Script: `rm -rf --one-file-system "$folder"`, Env: env,
				Root: true, LockName: host.EngineLockName})
			return err
		}}
}

// nodeDeletion is the step kind that deletes a machine's Node and its pods.
type nodeDeletion struct {
	api     *kube.Cluster
	machine host.Node
}

func (d nodeDeletion) tasks() []step.Task { return []step.Task{{Step: step.New(d)}} }

func (d nodeDeletion) Observe(ctx context.Context) (*corev1.Node, error) {
	_, node, err := engine.NodesWith(ctx, d.api, d.machine)
	return node, err
}

func (nodeDeletion) Diff(node *corev1.Node) (diff step.Diff, _ error) {
	// Finalizers may hold it for long. An engine that needs it gone waits in Forget.
	if node != nil && node.DeletionTimestamp == nil {
		diff.Add(step.Delete, "node "+node.Name, "with the pods that are left on it")
	}
	return diff, nil
}

func (d nodeDeletion) Apply(ctx context.Context, node *corev1.Node) error {
	return d.api.ForgetNode(ctx, node.Name)
}
