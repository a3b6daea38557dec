package oracle

import (
	"context"
	"errors"
	"slices"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// UpgradePool gives the pool the new version, which only new nodes get, and has the old nodes replaced.
// OKE does that for an enhanced cluster. In a basic one, each further call replaces one node.
func (a *api) UpgradePool(ctx context.Context, c cloud.Cluster, pool cloud.Pool) error {
	cluster, err := a.readCluster(ctx, c.ID)
	if err != nil {
		return err
	}
	live, err := a.readPool(ctx, pool.ID)
	if err != nil {
		return err
	}
	cycles := isEnhanced(cluster.Cluster)
	if !cycles && !cloud.Behind(plain(live.KubernetesVersion), a.spec.Version) {
		return a.replaceNode(ctx, c, live)
	}
	change := oke.UpdateNodePoolDetails{KubernetesVersion: new("v" + c.Version)}
	// Any other image than OKE's own installs the pool's version when it boots, and stays.
	if current := parseImages(live.NodeSource); len(current) > 0 {
		offer, err := a.poolOptions(ctx, c.ID)
		if err != nil {
			return err
		}
		id, err := pickImage(parseImages(offer.Sources...), machineOf(live.NodePool), c.Version, current[0])
		if err != nil {
			return err
		}
		source, _ := live.NodeSourceDetails.(oke.NodeSourceViaImageDetails) // with the size of the boot volume
		source.ImageId = &id
		change.NodeSourceDetails = source
	}
	return a.updatePool(ctx, "upgrading pool "+pool.Name, live, change, cycles && len(live.Nodes) > 0)
}

// replaceNode has OKE drain and delete one old node, and start another in its place. All other nodes of the pool
// must be Ready, so that an image that does not work costs one node and not the pool.
func (a *api) replaceNode(ctx context.Context, c cloud.Cluster, pool oke.GetNodePoolResponse) error {
	nodes, err := registered(ctx, a.inside(c))
	if err != nil {
		return err
	}
	isOld := func(node oke.Node) bool {
		return node.KubernetesVersion != nil && cloud.Behind(plain(node.KubernetesVersion), a.spec.Version)
	}
	unready := slices.DeleteFunc(slices.Clone(pool.Nodes), func(node oke.Node) bool {
		return node.LifecycleState == oke.NodeLifecycleStateActive && kube.NodeReady(nodes[value(node.Id)])
	})
	// An old node that is out of service goes first, since it would hold up all others.
	candidates := slices.Concat(unready, pool.Nodes)
	i := slices.IndexFunc(candidates, isOld)
	if i < 0 || len(pool.Nodes) < sizeOf(pool.NodePool) {
		return cloud.Busy("upgrading pool "+value(pool.Name), errors.New("its nodes are changing"))
	}
	old := candidates[i]
	for _, other := range unready {
		if value(other.Id) != value(old.Id) {
			return awaiting(other, "to be Ready before another is replaced")
		}
	}
	doing := "replacing node " + value(old.Name)
	answer, err := call(ctx, doing, a.oke.DeleteNode,
		oke.DeleteNodeRequest{NodePoolId: pool.Id, NodeId: old.Id, IfMatch: pool.Etag, IsDecrementSize: new(false)})
	return a.track(doing, answer.OpcWorkRequestId, err)
}
