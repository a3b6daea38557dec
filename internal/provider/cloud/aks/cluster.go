package aks

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	aks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v8"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	version, err := a.pickVersion(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	group, err := a.ensureGroup(ctx, owner)
	if err != nil {
		return cloud.NotSent(err)
	}
	order := aks.ManagedCluster{
		Location: &a.spec.Location,
		Tags:     pointerMap(cloud.TagMap(a.spec.Tags, owner)),
		SKU:      a.options.sku(),
		Identity: &aks.ManagedClusterIdentity{Type: new(aks.ResourceIdentityTypeSystemAssigned)},
		Properties: &aks.ManagedClusterProperties{
			KubernetesVersion: &version,
			DNSPrefix:         new(strings.ReplaceAll(a.shortName(), "_", "-")),
			// The default joins three names, and is refused if that makes over 80 characters.
			NodeResourceGroup:      new(a.nodeGroup(group)),
			EnableRBAC:             new(true),
			APIServerAccessProfile: a.options.apiAccess(),
			// An overlay, where kubenet is being retired.
			NetworkProfile: &aks.NetworkProfile{NetworkPlugin: new(aks.NetworkPluginAzure), NetworkPluginMode: new(aks.NetworkPluginModeOverlay)},
		},
	}
	for i, pool := range pools {
		order.Properties.AgentPoolProfiles = append(order.Properties.AgentPoolProfiles, profileOf(pool, version, i == systemPool(pools)))
	}
	_, err = a.clusters.BeginCreateOrUpdate(ctx, group, a.spec.Name, order, &aks.ManagedClustersClientBeginCreateOrUpdateOptions{IfNoneMatch: new("*")})
	if hasStatus(err, http.StatusPreconditionFailed) {
		return fail.Hint(cloud.Failure("creating the cluster", http.StatusPreconditionFailed, fmt.Errorf("resource group %s has one of this name, which was left as it is", group)),
			"If it is in %s, run this again in a minute to find it. Otherwise correct the location, or use another name.", a.spec.Location)
	}
	if err == nil {
		a.lastGroup.Store(&group)
	}
	return failure("creating the cluster", err)
}

func (options *Options) sku() *aks.ManagedClusterSKU {
	tier := aks.ManagedClusterSKUTierFree
	if options.Tier == "standard" {
		tier = aks.ManagedClusterSKUTierStandard
	}
	return &aks.ManagedClusterSKU{Name: new(aks.ManagedClusterSKUNameBase), Tier: &tier}
}

func (options *Options) apiAccess() *aks.ManagedClusterAPIServerAccessProfile {
	if len(options.AuthorizedNetworks) == 0 {
		return nil
	}
	return &aks.ManagedClusterAPIServerAccessProfile{AuthorizedIPRanges: to.SliceOfPtrs(options.AuthorizedNetworks...)}
}

// Versions leaves out previews, and the versions that only the premium tier gets.
func (a *api) Versions(ctx context.Context) ([]string, error) {
	answer, err := a.clusters.ListKubernetesVersions(ctx, a.spec.Location, nil)
	if err != nil {
		return nil, failure("listing versions", err)
	}
	var offered []string
	for _, minor := range answer.Values {
		official := func(plan *aks.KubernetesSupportPlan) bool {
			return value(plan) == aks.KubernetesSupportPlanKubernetesOfficial
		}
		if !value(minor.IsPreview) && slices.ContainsFunc(value(minor.Capabilities).SupportPlan, official) {
			offered = append(offered, slices.Sorted(maps.Keys(minor.PatchVersions))...)
		}
	}
	return offered, nil
}

func (a *api) pickVersion(ctx context.Context) (string, error) {
	offered, err := a.Versions(ctx)
	if err != nil {
		return "", err
	}
	return cloud.PickVersion(a.spec.Version, offered)
}

func (a *api) rewriteCluster(ctx context.Context, cluster cloud.Cluster, patch aks.ManagedCluster) error {
	return a.rewrite(ctx, func(ctx context.Context) (any, *string, error) {
		live, err := a.clusters.Get(ctx, groupOf(cluster.ID), a.spec.Name, nil)
		return patch, live.ETag, err
	})
}

// Update sets the tags when it is called without drift. They have a request of their own, which touches nothing else.
func (a *api) Update(ctx context.Context, cluster cloud.Cluster, tags []string) error {
	if !slices.ContainsFunc(cluster.Drift, func(d cloud.Drift) bool { return !d.Fixed }) {
		_, err := a.clusters.BeginUpdateTags(ctx, groupOf(cluster.ID), a.spec.Name, aks.TagsObject{Tags: pointerMap(cloud.TagMap(tags, cluster.Owner))}, nil)
		return failure("setting the tags", err)
	}
	patch := aks.ManagedCluster{Properties: &aks.ManagedClusterProperties{APIServerAccessProfile: a.options.apiAccess()}}
	if a.options.Tier != "" {
		patch.SKU = a.options.sku()
	}
	return failure("changing the cluster's settings", a.rewriteCluster(ctx, cluster, patch))
}

// Upgrade sends each pool back with the version that it has, which leaves its nodes alone.
func (a *api) Upgrade(ctx context.Context, cluster cloud.Cluster) error {
	version, err := a.pickVersion(ctx)
	if err != nil {
		return err
	}
	return failure("upgrading the control plane", a.rewriteCluster(ctx, cluster, aks.ManagedCluster{Properties: &aks.ManagedClusterProperties{KubernetesVersion: &version}}))
}

// Delete cannot spare the disks and load balancers in the nodes' resource group: AKS deletes that group with the cluster.
func (a *api) Delete(ctx context.Context, cluster cloud.Cluster) error {
	_, err := a.clusters.BeginDelete(ctx, groupOf(cluster.ID), a.spec.Name, nil)
	return deletion("deleting the cluster", err)
}
