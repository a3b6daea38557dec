package kube

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const drainTime = 5 * time.Minute

// Nodes returns the cluster's nodes, by name.
func (c *Cluster) Nodes(ctx context.Context) ([]corev1.Node, error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, Classify(err)
	}
	return list.Items, nil
}

// NodeReady reports whether the node's kubelet says that it is ready.
func NodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// PodsOn returns the pods of a node.
func (c *Cluster) PodsOn(ctx context.Context, name string) ([]corev1.Pod, error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return nil, Classify(err)
	}
	return list.Items, nil
}

// StaysInDrain reports a pod of a DaemonSet, or a static one.
func StaysInDrain(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind == "DaemonSet" || pod.Annotations[corev1.MirrorPodAnnotationKey] != ""
}

// Drain cordons a node and evicts its pods, honouring disruption budgets.
func (c *Cluster) Drain(ctx context.Context, name string) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	step.Status(ctx, "draining %s", name)
	helper := &drain.Helper{Ctx: ctx, Client: client, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: -1, Timeout: drainTime, Out: io.Discard, ErrOut: io.Discard}
	err = Retry(ctx, drainTime, func() error {
		if err := drain.RunCordonOrUncordon(helper, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, true); err != nil {
			return err
		}
		return drain.RunNodeDrain(helper, name)
	})
	if err != nil {
		return ClassifyOr(fmt.Errorf("draining %s: %w", name, err), "Move or delete those pods, and run this again. Until then the node stays cordoned.")
	}
	return nil
}

// ForgetNode deletes a Node whose machine is gone, and the pods that would otherwise linger on it for a minute.
func (c *Cluster) ForgetNode(ctx context.Context, name string) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	return Retry(ctx, drainTime, func() error {
		if err := client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
}
