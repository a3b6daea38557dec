package oracle

import (
	"context"
	"errors"
	"slices"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// deleted is the state in which a cluster, a pool or a node stays listed for a while.
const deleted = "DELETED"

func (a *api) Find(ctx context.Context) ([]cloud.Cluster, error) {
	running, err := a.follow(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := allPages(func(page *string) ([]oke.ClusterSummary, *string, error) {
		answer, err := call(ctx, "listing clusters", a.oke.ListClusters,
			oke.ListClustersRequest{CompartmentId: &a.compartment, Name: &a.spec.Name, Page: page})
		return answer.Items, answer.OpcNextPage, err
	})
	if err != nil {
		return nil, err
	}
	var found []cloud.Cluster
	for _, summary := range listed {
		if value(summary.Name) != a.spec.Name || summary.LifecycleState == deleted {
			continue
		}
		cluster, err := a.describe(ctx, summary.Id, running)
		if err != nil {
			return nil, err
		}
		found = append(found, cluster)
	}
	if len(found) == 0 && running != "" {
		return nil, cloud.Busy(running, errors.New("the work request has not ended"))
	}
	return found, nil
}

// describe reads the work requests first. One that ends meanwhile has then left its result in what is read after.
func (a *api) describe(ctx context.Context, id *string, running string) (_ cloud.Cluster, err error) {
	if running == "" {
		if running, err = a.othersWork(ctx, id); err != nil {
			return cloud.Cluster{}, err
		}
	}
	live, err := a.readCluster(ctx, value(id))
	if err != nil {
		return cloud.Cluster{}, err
	}
	cluster := cloud.Cluster{ID: value(id), Version: plain(live.KubernetesVersion), Drift: a.options.drift(live.Cluster),
		Status: statusOf(live.LifecycleState, live.LifecycleDetails)}
	cluster.Tags, cluster.Owner = cloud.FromTagMap(live.FreeformTags)
	if running != "" && cluster.Status.Phase == cloud.AtRest {
		cluster.Status = cloud.Status{Phase: cloud.Changing, Detail: running}
	}
	if cluster.Status.Phase == cloud.Deleting {
		return cluster, nil
	}
	pools, err := allPages(func(page *string) ([]oke.NodePoolSummary, *string, error) {
		answer, err := call(ctx, "listing pools", a.oke.ListNodePools, oke.ListNodePoolsRequest{CompartmentId: &a.compartment, ClusterId: id, Page: page})
		return answer.Items, answer.OpcNextPage, err
	})
	if err != nil {
		return cloud.Cluster{}, err
	}
	for _, summary := range pools {
		if summary.LifecycleState == deleted {
			continue
		}
		// A summary has neither the nodes nor their metadata.
		pool, err := a.readPool(ctx, value(summary.Id))
		if err != nil {
			return cloud.Cluster{}, err
		}
		cluster.Pools = append(cluster.Pools, describePool(ctx, pool.NodePool, isEnhanced(live.Cluster)))
	}
	return cluster, nil
}

func (a *api) readCluster(ctx context.Context, id string) (oke.GetClusterResponse, error) {
	return call(ctx, "reading the cluster", a.oke.GetCluster, oke.GetClusterRequest{ClusterId: &id})
}

// readPool leaves out the nodes that are gone.
func (a *api) readPool(ctx context.Context, id string) (oke.GetNodePoolResponse, error) {
	pool, err := call(ctx, "reading a pool", a.oke.GetNodePool, oke.GetNodePoolRequest{NodePoolId: &id})
	pool.Nodes = slices.DeleteFunc(pool.Nodes, func(node oke.Node) bool { return node.LifecycleState == deleted })
	return pool, err
}

func describePool(ctx context.Context, live oke.NodePool, enhanced bool) cloud.Pool {
	pool := cloud.Pool{ID: value(live.Id), Version: plain(live.KubernetesVersion), Status: poolStatus(ctx, live), Nodes: sizeOf(live),
		Pool: config.Pool{Name: value(live.Name), Type: machineOf(live).String(), Labels: labelsOf(live), Taints: taintsOf(live)}}
	if live.LifecycleState == oke.NodePoolLifecycleStateNeedsAttention {
		// A node that could not be drained is still there and billed. OKE tries again with the next update.
		pool.Nodes = max(pool.Nodes, len(live.Nodes))
	}
	pool.MinNodes, pool.MaxNodes = boundsOf(live, pool.Nodes)
	// A pool's version is only that of the nodes to come.
	pool.NodeVersions = map[string]string{}
	for _, node := range live.Nodes {
		switch version := plain(node.KubernetesVersion); {
		case version == "":
		case !enhanced:
			pool.NodeVersions[value(node.Name)] = version
		case cloud.Behind(version, pool.Version):
			pool.Version = version
		}
	}
	return pool
}

func sizeOf(pool oke.NodePool) int {
	if size := value(pool.NodeConfigDetails).Size; size != nil {
		return *size
	}
	return value(pool.QuantityPerSubnet) * len(pool.SubnetIds) // the form of pools from before 2019
}

// poolStatus also looks at the nodes, since a pool is ACTIVE before they are.
func poolStatus(ctx context.Context, pool oke.NodePool) cloud.Status {
	status := statusOf(pool.LifecycleState, pool.LifecycleDetails)
	if status.Phase != cloud.AtRest {
		return status
	}
	if i := slices.IndexFunc(pool.Nodes, func(node oke.Node) bool { return node.NodeError != nil }); i >= 0 {
		status.Detail += ": " + value(pool.Nodes[i].NodeError.Message)
	} else if pool.LifecycleState == oke.NodePoolLifecycleStateActive {
		if len(pool.Nodes) < sizeOf(pool) || slices.ContainsFunc(pool.Nodes, inTransit) {
			return cloud.Status{Phase: cloud.Changing, Detail: "nodes are starting or stopping"}
		}
		return status
	}
	step.Warnf(ctx, "OKE reports a problem in pool %s: %s", value(pool.Name), status.Detail)
	return status
}

func inTransit(node oke.Node) bool {
	state := node.LifecycleState
	return state == oke.NodeLifecycleStateCreating || state == oke.NodeLifecycleStateUpdating || state == oke.NodeLifecycleStateDeleting
}

// statusOf serves clusters and pools, whose states have the same names where they mean the same.
func statusOf[S ~string](state S, details *string) cloud.Status {
	status := cloud.Status{Detail: strings.TrimSuffix(string(state)+": "+value(details), ": ")}
	switch state {
	case "ACTIVE", "NEEDS_ATTENTION", "INACTIVE": // a pool in trouble takes changes, and one may be the cure
		status.Phase = cloud.AtRest
	case "DELETING", deleted:
		status.Phase = cloud.Deleting
	case "FAILED":
		status.Phase = cloud.Broken
	}
	return status
}

// plain takes the v off one of OKE's versions.
func plain(version *string) string { return strings.TrimPrefix(value(version), "v") }
