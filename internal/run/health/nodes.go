package health

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A Node is one that the cluster has, or that the configuration lists.
type Node struct {
	Name     string   `json:"name"`
	Ready    bool     `json:"ready"`
	Version  string   `json:"version"`
	Roles    []string `json:"roles"`
	Cordoned bool     `json:"cordoned"`
	// Missing is in the configuration only, and Unlisted in the cluster only.
	Missing  bool `json:"missing,omitempty"`
	Unlisted bool `json:"unlisted,omitempty"`
	// Conditions are the bad ones that hold, such as DiskPressure.
	Conditions []string `json:"conditions,omitempty"`
	// RebootFor names the updates that wait for a reboot. That is no problem, since the node works.
	RebootFor []string `json:"reboot_needed_for,omitempty"`
}

var badConditions = []corev1.NodeConditionType{
	corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

func (r *Report) readNodes(ctx context.Context, api *kube.Cluster, target *cluster.Target) error {
	live, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	r.judgeNodes(live, target.Nodes)
	for i, boot := range r.boots {
		if at := slices.IndexFunc(live, func(node corev1.Node) bool { return is(node, target.Hosts[i].Node) }); at >= 0 {
			r.Nodes[at].RebootFor = boot.RebootFor
		}
	}
	return nil
}

// readBoots also finds the machines that are silent.
func (r *Report) readBoots(ctx context.Context, machines []host.Node) {
	var mu sync.Mutex
	r.silent = map[string]error{}
	r.boots, _ = parallel.Each(ctx, machines, func(ctx context.Context, node host.Node) (boot host.Boot, _ error) {
		if err := node.SSH.Connect(ctx); err != nil {
			mu.Lock()
			defer mu.Unlock()
			r.silent[node.Name] = err
		} else if boot, err = host.ReadBoot(ctx, node); err != nil {
			step.Warnf(ctx, "whether %s needs a reboot is not known: %v", node.Name, err)
		}
		return boot, nil
	})
}

// judgeNodes compares with listed, which is empty where the nodes are someone else's to list.
func (r *Report) judgeNodes(live []corev1.Node, listed []config.Node) {
	for _, node := range live {
		found := nodeOf(node)
		found.Unlisted = len(listed) > 0 && !slices.ContainsFunc(listed, func(n config.Node) bool { return is(node, n) })
		r.Nodes = append(r.Nodes, found)
	}
	for _, node := range listed {
		if !slices.ContainsFunc(live, func(n corev1.Node) bool { return is(n, node) }) {
			r.Nodes = append(r.Nodes, Node{Name: node.Name, Roles: append([]string{}, node.Roles...), Missing: true})
		}
	}
	for _, node := range r.Nodes {
		if faults := node.faults(); len(faults) > 0 {
			r.problem("node %s: %s", node.Name, strings.Join(faults, ", "))
		}
	}
}

// is goes by the address too, since a cloud provider's kubelet chooses its own name.
func is(live corev1.Node, listed config.Node) bool {
	return strings.EqualFold(live.Name, listed.Name) || slices.ContainsFunc(live.Status.Addresses, func(a corev1.NodeAddress) bool {
		return a.Address == listed.Address || a.Address == listed.InternalAddress
	})
}

func nodeOf(live corev1.Node) Node {
	node := Node{Name: live.Name, Ready: kube.NodeReady(live), Cordoned: live.Spec.Unschedulable,
		Version: live.Status.NodeInfo.KubeletVersion, Roles: []string{}}
	for _, label := range slices.Sorted(maps.Keys(live.Labels)) {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
			node.Roles = append(node.Roles, role)
		}
	}
	for _, condition := range live.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(badConditions, condition.Type) {
			node.Conditions = append(node.Conditions, string(condition.Type))
		}
	}
	return node
}

func (n Node) faults() (faults []string) {
	if n.Missing {
		return []string{"MISSING from the cluster"}
	}
	if !n.Ready {
		faults = append(faults, "NOT READY")
	}
	if n.Cordoned {
		faults = append(faults, "cordoned")
	}
	if n.Unlisted {
		faults = append(faults, "not in the configuration")
	}
	return append(faults, n.Conditions...)
}
