package oracle

import (
	"context"
	"maps"
	"slices"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// Create leaves out the pools, which OKE takes only for a cluster that exists. The SDK adds a retry token to the order.
func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	const doing = "creating the cluster"
	offered, err := a.versions(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	version, err := cloud.PickVersion(a.spec.Version, withoutPreviews(offered, a.spec.Version))
	if err != nil {
		return cloud.NotSent(err)
	}
	// Now, so that a pool that cannot be had shows before anything costs money.
	if _, err := a.locate(ctx, "all", version, pools...); err != nil {
		return cloud.NotSent(err)
	}
	o := a.options
	order := oke.CreateClusterDetails{
		Name: &a.spec.Name, CompartmentId: &a.compartment, VcnId: &o.VCN, KubernetesVersion: new("v" + version),
		Type: o.clusterType(), FreeformTags: cloud.TagMap(a.spec.Tags, owner),
		EndpointConfig: &oke.CreateClusterEndpointConfigDetails{
			SubnetId: &o.APISubnet, NsgIds: cloud.SortedSet(o.APISecurityGroups), IsPublicIpEnabled: new(!value(o.PrivateAPI))},
		ClusterPodNetworkOptions: []oke.ClusterPodNetworkOptionDetails{oke.FlannelOverlayClusterPodNetworkOptionDetails{}},
	}
	if o.PodSubnet != "" {
		order.ClusterPodNetworkOptions[0] = oke.OciVcnIpNativeClusterPodNetworkOptionDetails{}
	}
	if o.LoadBalancerSubnet != "" {
		order.Options = &oke.ClusterCreateOptions{ServiceLbSubnetIds: []string{o.LoadBalancerSubnet}}
	}
	answer, err := call(ctx, doing, a.oke.CreateCluster, oke.CreateClusterRequest{CreateClusterDetails: order})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

func (a *api) versions(ctx context.Context) ([]string, error) {
	answer, err := call(ctx, "listing versions", a.oke.GetClusterOptions,
		oke.GetClusterOptionsRequest{ClusterOptionId: new("all"), CompartmentId: &a.compartment, ShouldListAllPatchVersions: new(true)})
	return answer.KubernetesVersions, err
}

func (a *api) Versions(ctx context.Context) ([]string, error) {
	offered, err := a.versions(ctx)
	return withoutPreviews(offered, ""), err
}

// withoutPreviews drops each x.y.0, which Oracle does not mean for production, unless wanted names it in full.
// It also takes the v off.
func withoutPreviews(offered []string, wanted string) (versions []string) {
	for _, version := range offered {
		if version = plain(&version); version == wanted || !strings.HasSuffix(version, ".0") {
			versions = append(versions, version)
		}
	}
	return versions
}

func (a *api) Upgrade(ctx context.Context, c cloud.Cluster) error {
	live, err := a.readCluster(ctx, c.ID)
	if err != nil {
		return err
	}
	version, err := cloud.PickUpgrade(a.spec.Version, c.Version, withoutPreviews(live.AvailableKubernetesUpgrades, a.spec.Version))
	if err != nil {
		return err
	}
	return a.update(ctx, "upgrading the control plane", live, oke.UpdateClusterDetails{KubernetesVersion: new("v" + version)})
}

func (a *api) Update(ctx context.Context, c cloud.Cluster, tags []string) error {
	live, err := a.readCluster(ctx, c.ID)
	if err != nil {
		return err
	}
	// An update replaces all tags, so those that someone has set since the observation are sent along.
	if set, remove := cloud.MapChanges(cloud.TagMap(c.Tags, ""), cloud.TagMap(tags, "")); len(set)+len(remove) > 0 {
		return a.update(ctx, "setting the tags", live, oke.UpdateClusterDetails{FreeformTags: edited(live.FreeformTags, set, remove)})
	}
	if slices.ContainsFunc(c.Drift, func(d cloud.Drift) bool { return d.Key == typeKey }) {
		return a.update(ctx, "changing the cluster's type", live, oke.UpdateClusterDetails{Type: a.options.clusterType()})
	}
	const doing = "changing the API's endpoint"
	answer, err := call(ctx, doing, a.oke.UpdateClusterEndpointConfig, oke.UpdateClusterEndpointConfigRequest{
		ClusterId: &c.ID, IfMatch: live.Etag, UpdateClusterEndpointConfigDetails: a.options.endpointOver(value(live.EndpointConfig))})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

func (a *api) update(ctx context.Context, doing string, live oke.GetClusterResponse, change oke.UpdateClusterDetails) error {
	answer, err := call(ctx, doing, a.oke.UpdateCluster, oke.UpdateClusterRequest{ClusterId: live.Id, IfMatch: live.Etag, UpdateClusterDetails: change})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

// edited returns a changed copy. It is never nil, which the SDK would leave out of a request.
func edited(have, set map[string]string, remove []string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, have)
	maps.Copy(all, set)
	for _, key := range remove {
		delete(all, key)
	}
	return all
}

// Delete takes the pools along, and leaves volumes and load balancers.
func (a *api) Delete(ctx context.Context, c cloud.Cluster) error {
	const doing = "deleting the cluster"
	answer, err := call(ctx, doing, a.oke.DeleteCluster, oke.DeleteClusterRequest{ClusterId: &c.ID})
	return a.track(doing, answer.OpcWorkRequestId, err)
}
