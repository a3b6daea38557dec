package rke2

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func (d driver) Wipe(ctx context.Context, node host.Node) error {
	s, err := readSettings(d.Cluster)
	if err != nil {
		return err
	}
	if _, err := runLocked(ctx, node, script("wipe", "stop_everything", "remove_everything"), map[string]string{"pods": s.value(keyPods)}); err != nil {
		return fmt.Errorf("taking Kubernetes off %s: %w", node.Name, err)
	}
	return nil
}

func (d driver) Forget(ctx context.Context, api *kube.Cluster, node host.Node) error {
	stored, err := d.loadBuilt()
	if err != nil {
		return err
	}
	if err := awaitGone(ctx, api, node.Name); err != nil {
		return err
	}
	dropPassword(ctx, api, node.Name)
	stored.Nodes = slices.DeleteFunc(stored.Nodes, func(m member) bool { return m.InternalAddress == node.InternalAddress })
	return d.save(stored)
}

// awaitGone waits until another machine can join under the name of a deleted Node. RKE2's finalizers hold the
// Node for a while, and a server that finds its own Node being deleted stops its control plane.
func awaitGone(ctx context.Context, api *kube.Cluster, name string) error {
	hint := "`kubectl get node " + name + " -o yaml` shows the finalizers that hold it. Then run this again."
	return awaitNodes(ctx, api, "the Node "+name+" to go", hint, func(nodes []corev1.Node) bool {
		return !slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == name })
	})
}

// dropPassword only logs a failure: a password goes by the name alone, so the old one fits the next machine too.
func dropPassword(ctx context.Context, api *kube.Cluster, name string) {
	if err := deletePassword(ctx, api, name); err != nil {
		step.Logf(ctx, "the Secret kube-system/%s%s stays, which does no harm: %v", name, passwordSuffix, err)
	}
}

const passwordSuffix = ".node-password.rke2"

func deletePassword(ctx context.Context, api *kube.Cluster, name string) error {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return err
	}
	err = clients.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name+passwordSuffix, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
