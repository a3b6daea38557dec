package scaleway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

const (
	// sharedType is the control plane that costs nothing.
	sharedType = "kapsule"
	// keyLife is how long kubectl goes on with a key before it asks again.
	keyLife = time.Hour
)

func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	offered, err := a.Versions(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	version, err := cloud.PickVersion(a.spec.Version, offered)
	if err != nil {
		return cloud.NotSent(err)
	}
	network, err := a.network(ctx, owner)
	if err != nil {
		return cloud.NotSent(err)
	}
	request := &k8s.CreateClusterRequest{ProjectID: &a.project, Name: a.spec.Name, Version: version, Tags: cloud.TagList(a.spec.Tags, owner),
		Type: cmp.Or(a.options.Type, sharedType), Cni: cmp.Or(k8s.CNI(a.options.CNI), k8s.CNICilium), PrivateNetworkID: &network}
	for _, pool := range pools {
		least, most := bounds(pool)
		request.Pools = append(request.Pools, &k8s.CreateClusterRequestPoolConfig{Name: pool.Name, NodeType: pool.Type, Zone: scw.Zone(a.spec.Location),
			Size: uint32(pool.MinNodes), Autoscaling: pool.Autoscales(), MinSize: least, MaxSize: most, Labels: pool.Labels, Taints: taintsOf(pool.Taints)})
	}
	_, err = a.clusters.CreateCluster(request, scw.WithContext(ctx))
	return failure("creating the cluster", err)
}

func names(versions []*k8s.Version) (all []string) {
	for _, version := range versions {
		all = append(all, version.Name)
	}
	return all
}

func (a *api) Update(ctx context.Context, c cloud.Cluster, tags []string) (err error) {
	if !slices.Equal(c.Tags, tags) {
		_, err = a.clusters.UpdateCluster(&k8s.UpdateClusterRequest{ClusterID: c.ID, Tags: new(cloud.TagList(tags, c.Owner))}, scw.WithContext(ctx))
	} else if slices.ContainsFunc(c.Drift, func(d cloud.Drift) bool { return d.Key == "type" }) {
		_, err = a.clusters.SetClusterType(&k8s.SetClusterTypeRequest{ClusterID: c.ID, Type: a.options.Type}, scw.WithContext(ctx))
	}
	return failure("updating the cluster", err)
}

func (a *api) Versions(ctx context.Context) ([]string, error) {
	offer, err := a.clusters.ListVersions(&k8s.ListVersionsRequest{}, scw.WithContext(ctx))
	if err != nil {
		return nil, failure("listing versions", err)
	}
	return names(offer.Versions), nil
}

func (a *api) Upgrade(ctx context.Context, c cloud.Cluster) error {
	offer, err := a.clusters.ListClusterAvailableVersions(&k8s.ListClusterAvailableVersionsRequest{ClusterID: c.ID}, scw.WithContext(ctx))
	if err != nil {
		return failure("listing upgrades", err)
	}
	version, err := cloud.PickUpgrade(a.spec.Version, c.Version, names(offer.Versions))
	if err != nil {
		return err
	}
	_, err = a.clusters.UpgradeCluster(&k8s.UpgradeClusterRequest{ClusterID: c.ID, Version: version}, scw.WithContext(ctx))
	return failure("upgrading the cluster", err)
}

// Delete does not ask for the additional resources, since they include volumes that are meant to be retained.
func (a *api) Delete(ctx context.Context, c cloud.Cluster) error {
	_, err := a.clusters.DeleteCluster(&k8s.DeleteClusterRequest{ClusterID: c.ID}, scw.WithContext(ctx))
	return cloud.IgnoreNotFound(failure("deleting the cluster", err))
}

// Access gives the IAM secret key, which has replaced the cluster's admin token. The key opens the whole account,
// so it gets an end that keeps it out of the kubeconfig.
func (a *api) Access(ctx context.Context, c cloud.Cluster) (cloud.Access, error) {
	request := &k8s.GetClusterKubeConfigRequest{ClusterID: c.ID, Redacted: new(true)}
	kubeconfig, err := a.clusters.GetClusterKubeConfig(request, scw.WithContext(ctx))
	if err != nil {
		return cloud.Access{}, failure("getting the kubeconfig", err)
	}
	access, err := cloud.AccessFrom(kubeconfig.GetRaw())
	if err != nil {
		return cloud.Access{}, err
	}
	return cloud.Access{Server: access.Server, CA: access.CA, Token: a.secretKey, Expires: time.Now().Add(keyLife)}, nil
}
