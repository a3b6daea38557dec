package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// cordonMark tells a node that a Roll has cordoned from one that its owner has.
// It is not under kube.Domain, and must stay so: nodes in the middle of an upgrade carry it.
const cordonMark = "bootstrap-k8s.io/cordoned"

// drainMark is on a node that `node drain` has cordoned. To a Roll and to `up` that is its owner's cordon, and stays.
const drainMark = "bootstrap-k8s.io/drained"

// DrainsForUpgrade is false with one worker, whose pods would have nowhere to go.
func (s Machines) DrainsForUpgrade() bool { return len(s.WithRole(config.RoleWorker)) > 1 }

// Cordoned reports a node that a Roll has cordoned, and has yet to open again.
func Cordoned(node corev1.Node) bool { return node.Annotations[cordonMark] != "" }

// Drained reports a node that `node drain` has cordoned.
func Drained(node corev1.Node) bool { return node.Annotations[drainMark] != "" }

// Open ends a cordon, whoever has put it there.
func Open(ctx context.Context, api *kube.Cluster, name string) error {
	return setCordon(ctx, api, name, "")
}

// setCordon leaves a node with this mark alone, or open for "".
func setCordon(ctx context.Context, api *kube.Cluster, name, mark string) error {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return err
	}
	value := func(own string) string {
		if own == mark {
			return `"true"`
		}
		return "null"
	}
	patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:%s,%q:%s}},"spec":{"unschedulable":%t}}`,
		cordonMark, value(cordonMark), drainMark, value(drainMark), mark != "")
	return kube.Retry(ctx, ElectionTime, func() error {
		_, err := clients.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
}

// IsNode also goes by the host name label and the cluster address, because a cloud provider may name the Node otherwise.
func IsNode(node corev1.Node, name, clusterAddress string) bool {
	return node.Name == name || node.Labels[corev1.LabelHostname] == name || hasAddress(node, clusterAddress)
}

func hasAddress(node corev1.Node, address string) bool {
	return slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
}

// InternalIP returns a Node's cluster address, or "".
func InternalIP(node corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// RetryNodes lists the Nodes, and tries again after a transient error.
func RetryNodes(ctx context.Context, api *kube.Cluster, timeout time.Duration) (nodes []corev1.Node, err error) {
	err = kube.Retry(ctx, timeout, func() (err error) {
		nodes, err = api.Nodes(ctx)
		return err
	})
	return nodes, err
}

// NodesWith returns all Nodes, and that of a machine or nil. It allows for an election.
func NodesWith(ctx context.Context, api *kube.Cluster, machine host.Node) (all []corev1.Node, own *corev1.Node, err error) {
	address, err := host.ClusterAddress(ctx, machine)
	if err != nil {
		return nil, nil, err
	}
	all, err = RetryNodes(ctx, api, ElectionTime)
	if i := slices.IndexFunc(all, func(node corev1.Node) bool { return IsNode(node, machine.Name, address) }); i >= 0 {
		own = &all[i]
	}
	return all, own, err
}

// Uncordon is the step that ends the cordons of a Roll that was interrupted. It is for an engine whose roll is in
// an earlier step than Kubernetes, which must work while the API is down.
type Uncordon struct{ API *kube.Cluster }

// Observe implements step.Kind.
func (u Uncordon) Observe(ctx context.Context) ([]corev1.Node, error) {
	nodes, err := u.API.Nodes(ctx)
	return slices.DeleteFunc(nodes, func(node corev1.Node) bool { return !Cordoned(node) }), err
}

// Diff implements step.Kind.
func (Uncordon) Diff(cordoned []corev1.Node) (diff step.Diff, _ error) {
	for _, node := range cordoned {
		diff.Add(step.Update, "node "+node.Name, "uncordon after an interrupted upgrade or reboot")
	}
	return diff, nil
}

// Apply implements step.Kind.
func (u Uncordon) Apply(ctx context.Context, cordoned []corev1.Node) error {
	return parallel.EachDo(ctx, cordoned, func(ctx context.Context, node corev1.Node) error {
		return Open(ctx, u.API, node.Name)
	})
}
