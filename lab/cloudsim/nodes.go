package cloudsim

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SyncNodes stands in for the kubelets: soon after, the cluster's API has the Nodes of its pools. No pod runs on them.
func (c *Cluster) SyncNodes() {
	a, f := c.account, c.open()
	if a.ctx.Err() != nil {
		return
	}
	a.work.Go(func() {
		f.syncing.Lock()
		defer f.syncing.Unlock()
		var nodes []corev1.Node
		a.Do(func() { nodes = c.nodes() })
		if err := f.register(a.ctx, nodes); err != nil && a.ctx.Err() == nil {
			a.sim.t.Errorf("registering the nodes of %s: %v", c.Name, err)
		}
	})
}

func (f *front) register(ctx context.Context, wanted []corev1.Node) error {
	core := f.server.Client.CoreV1()
	_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.tenant}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	live, err := core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: f.tenant})
	if err != nil {
		return err
	}
	for _, node := range live.Items {
		same := func(n corev1.Node) bool {
			// One of a Dialect's own Machines registers once, and keeps the labels that it is given later.
			labelled := n.Spec.ProviderID != "" || maps.Equal(n.Labels, node.Labels)
			return n.Name == node.Name && labelled && n.Status.Conditions[0].Status == node.Status.Conditions[0].Status
		}
		if slices.ContainsFunc(wanted, same) {
			wanted = slices.DeleteFunc(wanted, same)
		} else if err := core.Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	for _, node := range wanted {
		if _, err := core.Nodes().Create(ctx, &node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// A Machine is what one kubelet registers with.
type Machine struct {
	// Number is unique in its pool.
	Number              int
	ProviderID, Version string
	Labels              map[string]string
	Taints              []corev1.Taint
	// Sick keeps it from becoming Ready.
	Sick bool
}

func (c *Cluster) machines(pool *Pool) (machines []Machine) {
	switch own := c.account.Dialect.Machines; {
	case pool.State == Creating || pool.State == Failed:
		return nil
	case own != nil:
		return own(c, pool)
	}
	for i := range pool.Nodes {
		machines = append(machines, Machine{Number: i, Labels: pool.Labels, Taints: pool.Taints})
	}
	return machines
}

// nodes are what the cluster's kubelets would register.
func (c *Cluster) nodes() (nodes []corev1.Node) {
	for _, pool := range c.Pools {
		for _, machine := range c.machines(pool) {
			i, ready := machine.Number, corev1.ConditionTrue
			if machine.Sick || c.Name == c.account.Sick {
				ready = corev1.ConditionFalse
			}
			node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d-%d", c.front.tenant, pool.ID, i), Labels: map[string]string{c.front.tenant: ""}}}
			maps.Copy(node.Labels, machine.Labels)
			node.Spec = corev1.NodeSpec{ProviderID: machine.ProviderID, Taints: slices.Clone(machine.Taints)}
			node.Status.NodeInfo.KubeletVersion = machine.Version
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
			node.Status.Addresses = []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("10.0.%d.%d", pool.ID%256, i%256)},
				{Type: corev1.NodeExternalIP, Address: fmt.Sprintf("198.19.%d.%d", pool.ID%256, i%256)},
			}
			nodes = append(nodes, node)
		}
	}
	return nodes
}
