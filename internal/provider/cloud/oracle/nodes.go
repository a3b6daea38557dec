package oracle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

func (a *api) inside(c cloud.Cluster) *kube.Cluster {
	return kube.New(func(ctx context.Context) (*rest.Config, error) {
		access, err := a.Access(ctx, c)
		if err != nil {
			return nil, err
		}
		return access.RESTConfig()
	})
}

// registered returns the cluster's Nodes by the OCIDs of their instances.
func registered(ctx context.Context, inside *kube.Cluster) (map[string]corev1.Node, error) {
	nodes, err := inside.Nodes(ctx)
	byInstance := map[string]corev1.Node{}
	for _, node := range nodes {
		byInstance[strings.TrimPrefix(node.Spec.ProviderID, "oci://")] = node
	}
	return byInstance, err
}

// relabel takes the pool's running nodes from one set of labels and taints to another. It leaves all others on them.
func (a *api) relabel(ctx context.Context, c cloud.Cluster, pool oke.NodePool, have, want config.Pool) error {
	inside := a.inside(c)
	nodes, err := registered(ctx, inside)
	if err != nil {
		return err
	}
	client, err := inside.Clientset(ctx)
	if err != nil {
		return err
	}
	_, dropped := cloud.MapChanges(have.Labels, want.Labels)
	for _, instance := range pool.Nodes {
		node, joined := nodes[value(instance.Id)]
		if !joined && instance.NodeError != nil {
			continue // it failed to start, and OKE makes its successor from the changed pool
		} else if !joined {
			return awaiting(instance, "to join, since it would do so with the old labels and taints")
		}
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			fresh, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err == nil {
				fresh.Labels, fresh.Spec.Taints = edited(fresh.Labels, want.Labels, dropped), retainted(fresh.Spec.Taints, have, want)
				_, err = client.CoreV1().Nodes().Update(ctx, fresh, metav1.UpdateOptions{})
			}
			return err
		})
		if err != nil {
			return kube.Classify(fmt.Errorf("setting the labels and taints of node %s: %w", node.Name, err))
		}
	}
	return nil
}

func retainted(taints []corev1.Taint, have, want config.Pool) []corev1.Taint {
	taints = slices.DeleteFunc(taints, func(live corev1.Taint) bool {
		return slices.ContainsFunc(slices.Concat(have.Taints, want.Taints), func(pools config.Taint) bool {
			return pools.Key == live.Key && pools.Effect == string(live.Effect)
		})
	})
	for _, taint := range want.Taints {
		taints = append(taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return taints
}

func awaiting(node oke.Node, what string) error {
	return fail.Hint(fail.Transient(fmt.Errorf("waiting for node %s %s", value(node.Name), what)),
		"Repair or delete that node in Oracle's console, and run the command again.")
}
