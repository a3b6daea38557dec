package linode

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/linode/linodego"
	"k8s.io/utils/ptr"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	version, err := a.pickVersion(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	request := linodego.LKEClusterCreateOptions{Label: a.spec.Name, Region: a.spec.Location, K8sVersion: version, Tags: cloud.TagList(a.spec.Tags, owner),
		ControlPlane: &linodego.LKEClusterControlPlaneOptions{HighAvailability: new(ptr.Deref(a.options.HighAvailability, false))}}
	for _, pool := range pools {
		request.NodePools = append(request.NodePools, newPool(pool))
	}
	_, err = a.client.CreateLKECluster(ctx, request)
	return failure("creating the cluster", err)
}

func (a *api) Versions(ctx context.Context) ([]string, error) {
	versions, err := a.client.ListLKEVersions(ctx, nil)
	if err != nil {
		return nil, failure("listing versions", err)
	}
	var offered []string
	for _, version := range versions {
		offered = append(offered, version.ID)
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

func (a *api) Update(ctx context.Context, c cloud.Cluster, tags []string) error {
	request := linodego.LKEClusterUpdateOptions{Tags: new(cloud.TagList(tags, c.Owner))}
	if len(c.Drift) > 0 && !c.Drift[0].Fixed {
		request.ControlPlane = &linodego.LKEClusterControlPlaneOptions{HighAvailability: a.options.HighAvailability}
	}
	_, err := a.client.UpdateLKECluster(ctx, number(c.ID), request)
	return failure("updating the cluster", err)
}

func (a *api) Delete(ctx context.Context, c cloud.Cluster) error {
	return cloud.IgnoreNotFound(failure("deleting the cluster", a.client.DeleteLKECluster(ctx, number(c.ID))))
}

func (a *api) Access(ctx context.Context, c cloud.Cluster) (cloud.Access, error) {
	answer, err := a.client.GetLKEClusterKubeconfig(ctx, number(c.ID))
	if err != nil {
		return cloud.Access{}, failure("getting the kubeconfig", err)
	}
	kubeconfig, err := base64.StdEncoding.DecodeString(answer.KubeConfig)
	if err != nil {
		return cloud.Access{}, errors.New("the cloud's kubeconfig is not base64")
	}
	return cloud.AccessFrom(kubeconfig)
}
