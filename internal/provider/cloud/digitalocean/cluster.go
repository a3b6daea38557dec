package digitalocean

import (
	"context"
	"net/http"
	"time"

	"github.com/digitalocean/godo"
	"k8s.io/utils/ptr"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// tokenLife replaces the default of 7 days, since a new token can be had at any time.
const tokenLife = time.Hour

func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	version, err := a.firstVersion(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	o := a.options
	request := struct {
		godo.KubernetesClusterCreateRequest
		Pools []poolRequest `json:"node_pools"`
	}{KubernetesClusterCreateRequest: godo.KubernetesClusterCreateRequest{
		Name: a.spec.Name, RegionSlug: a.spec.Location, VersionSlug: version, Tags: cloud.TagList(a.spec.Tags, owner),
		VPCUUID: o.VPC, ClusterSubnet: o.ClusterSubnet, ServiceSubnet: o.ServiceSubnet,
		AutoUpgrade: ptr.Deref(o.AutoUpgrade, false), SurgeUpgrade: ptr.Deref(o.SurgeUpgrade, false),
		HA: new(ptr.Deref(o.HA, false)), // left out, it is true from 1.36 on
	}}
	for _, pool := range pools {
		request.Pools = append(request.Pools, newPool(pool))
	}
	return a.call(ctx, "creating the cluster", http.MethodPost, "", request, nil)
}

func (a *api) firstVersion(ctx context.Context) (string, error) {
	if a.spec.Version == "" || a.spec.Version == cloud.Latest {
		return "latest", nil
	}
	offered, err := a.Versions(ctx)
	if err != nil {
		return "", err
	}
	return cloud.PickVersion(a.spec.Version, offered)
}

func (a *api) Versions(ctx context.Context) ([]string, error) {
	offer, _, err := a.client.Kubernetes.GetOptions(ctx)
	return slugs(ptr.Deref(offer, godo.KubernetesOptions{}).Versions), failure("listing versions", err)
}

func slugs(versions []*godo.KubernetesVersion) (all []string) {
	for _, version := range versions {
		all = append(all, version.Slug)
	}
	return all
}

// Update sends the present value of each switch that is not set, because the specification resets those left out.
func (a *api) Update(ctx context.Context, c cloud.Cluster, tags []string) error {
	var now struct {
		Cluster cluster `json:"kubernetes_cluster"`
	}
	if err := a.call(ctx, "reading the cluster", http.MethodGet, "/"+c.ID, nil, &now); err != nil {
		return err
	}
	request := struct {
		Name         string   `json:"name"`
		Tags         []string `json:"tags"`
		HA           bool     `json:"ha"`
		AutoUpgrade  bool     `json:"auto_upgrade"`
		SurgeUpgrade bool     `json:"surge_upgrade"`
	}{
		Name: a.spec.Name, Tags: cloud.TagList(tags, c.Owner), HA: now.Cluster.HA || ptr.Deref(a.options.HA, false),
		AutoUpgrade:  ptr.Deref(a.options.AutoUpgrade, now.Cluster.AutoUpgrade),
		SurgeUpgrade: ptr.Deref(a.options.SurgeUpgrade, now.Cluster.SurgeUpgrade),
	}
	return a.call(ctx, "updating the cluster", http.MethodPut, "/"+c.ID, request, nil)
}

func (a *api) Upgrade(ctx context.Context, c cloud.Cluster) error {
	offered, _, err := a.client.Kubernetes.GetUpgrades(ctx, c.ID)
	if err != nil {
		return failure("listing upgrades", err)
	}
	version, err := a.nextVersion(ctx, c.Version, slugs(offered))
	if err != nil {
		return err
	}
	_, err = a.client.Kubernetes.Upgrade(ctx, c.ID, &godo.KubernetesClusterUpgradeRequest{VersionSlug: version})
	return failure("upgrading the cluster", err)
}

// nextVersion is the newest patch of the current minor version, until the cluster has it and may leave that minor.
func (a *api) nextVersion(ctx context.Context, current string, offered []string) (string, error) {
	patch, err := cloud.PickVersion(cloud.Minor(current), offered)
	if err != nil || cloud.Minor(current) == cloud.Minor(a.spec.Version) {
		return cloud.PickUpgrade(a.spec.Version, current, offered)
	}
	// No node is replaced for a patch that leads to a version which does not exist.
	if _, err := cloud.PickVersion(a.spec.Version, offered); err != nil {
		if _, err := a.firstVersion(ctx); err != nil {
			return "", err
		}
	}
	return patch, nil
}

func (a *api) Delete(ctx context.Context, c cloud.Cluster) error {
	_, err := a.client.Kubernetes.Delete(ctx, c.ID)
	return cloud.IgnoreNotFound(failure("deleting the cluster", err))
}

func (a *api) Access(ctx context.Context, c cloud.Cluster) (cloud.Access, error) {
	got, _, err := a.client.Kubernetes.GetCredentials(ctx, c.ID, &godo.KubernetesClusterCredentialsGetRequest{ExpirySeconds: new(int(tokenLife.Seconds()))})
	if err != nil {
		return cloud.Access{}, failure("getting the cluster's credentials", err)
	}
	return cloud.Access{Server: got.Server, CA: got.CertificateAuthorityData, Token: got.Token, Expires: got.ExpiresAt,
		Certificate: got.ClientCertificateData, Key: got.ClientKeyData}, nil
}
