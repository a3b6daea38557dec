package eks

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// Create leaves out the pools: EKS takes them only from an active cluster.
func (a *api) Create(ctx context.Context, owner string, _ []config.Pool) error {
	version, err := a.pickVersion(ctx, aws.ToBool(a.options.ExtendedSupport))
	if err != nil {
		return cloud.NotSent(err)
	}
	controlPlane, nodes := a.roles()
	controlPlaneRole, err := a.ensureRole(ctx, controlPlane, owner)
	if err == nil {
		_, err = a.ensureRole(ctx, nodes, owner) // now, so that a missing permission shows before anything costs money
	}
	if err != nil {
		return cloud.NotSent(err)
	}
	network := a.options.apiAccess()
	network.SubnetIds = cloud.SortedSet(a.options.Subnets)
	order := &eks.CreateClusterInput{
		Name:               &a.spec.Name,
		ClientRequestToken: aws.String(rand.Text()),
		Version:            &version,
		RoleArn:            &controlPlaneRole,
		ResourcesVpcConfig: network,
		UpgradePolicy:      a.options.upgradePolicy(),
		// The default has no access entries, which are the only way back in once the creator's identity is gone.
		AccessConfig: &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApiAndConfigMap, BootstrapClusterCreatorAdminPermissions: aws.Bool(true)},
	}
	if tags := cloud.TagMap(a.spec.Tags, owner); len(tags) > 0 {
		order.Tags = tags
	}
	return failure("creating the cluster", whileRoleIsNew(ctx, a.options.ClusterRole == "", func() error {
		_, err := a.eks.CreateCluster(ctx, order)
		return err
	}))
}

// versions considers those in extended support only if told to: they cost several times as much.
func (a *api) versions(ctx context.Context, extendedToo bool) (offered, costly []string, _ error) {
	for pages := eks.NewDescribeClusterVersionsPaginator(a.eks, &eks.DescribeClusterVersionsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, nil, failure("listing versions", err)
		}
		for _, version := range page.ClusterVersions {
			switch name, extended := aws.ToString(version.ClusterVersion), version.VersionStatus == types.VersionStatusExtendedSupport; {
			case extended && !extendedToo:
				costly = append(costly, name)
			case version.VersionStatus != types.VersionStatusUnsupported:
				offered = append(offered, name)
			}
		}
	}
	return offered, costly, nil
}

// Versions has those in extended support too, through which an old cluster has to go.
func (a *api) Versions(ctx context.Context) ([]string, error) {
	offered, _, err := a.versions(ctx, true)
	return offered, err
}

func (a *api) pickVersion(ctx context.Context, extendedToo bool) (string, error) {
	offered, costly, err := a.versions(ctx, extendedToo)
	if err != nil {
		return "", err
	}
	version, err := cloud.PickVersion(a.spec.Version, offered)
	if slices.Contains(costly, a.spec.Version) {
		err = fail.Hint(err, "Its standard support has ended. Set kubernetes_version to one of %s, or pay for it with eks.extended_support: true.", strings.Join(offered, ", "))
	}
	return version, err
}

// Upgrade allows a version in extended support: a cluster that is older still pays for that already.
func (a *api) Upgrade(ctx context.Context, cluster cloud.Cluster) error {
	version, err := a.pickVersion(ctx, true)
	if err != nil {
		return err
	}
	// The control plane moves on only when every node group has caught up with it.
	for _, pool := range cluster.Pools {
		if pool.Version != "" && pool.Version != cluster.Version && pool.Status.Phase == cloud.AtRest {
			return a.UpgradePool(ctx, cluster, pool)
		}
	}
	answer, err := a.eks.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &a.spec.Name, Version: &version})
	return a.track(update{doing: "upgrading the control plane"}, orZero(answer).Update, err)
}

func (a *api) Update(ctx context.Context, cluster cloud.Cluster, tags []string) error {
	if err := a.setTags(ctx, cluster, cloud.TagMap(tags, "")); err != nil {
		return err
	}
	// EKS takes one kind of change at a time.
	i := slices.IndexFunc(cluster.Drift, func(d cloud.Drift) bool { return !d.Fixed })
	if i < 0 {
		return nil
	}
	change := a.options.correction(cluster.Drift[i])
	change.Name = &a.spec.Name
	answer, err := a.eks.UpdateClusterConfig(ctx, change)
	return a.track(update{doing: "changing eks." + cluster.Drift[i].Key}, orZero(answer).Update, err)
}

func (a *api) setTags(ctx context.Context, cluster cloud.Cluster, want map[string]string) error {
	set, remove := cloud.MapChanges(cloud.TagMap(cluster.Tags, ""), want)
	if len(remove) > 0 {
		if _, err := a.eks.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &cluster.ID, TagKeys: remove}); err != nil {
			return failure("removing tags", err)
		}
	}
	if len(set) == 0 {
		return nil
	}
	_, err := a.eks.TagResource(ctx, &eks.TagResourceInput{ResourceArn: &cluster.ID, Tags: set})
	return failure("setting the tags", err)
}

// Delete starts with the node groups, and gets to the cluster when it is called again without any.
func (a *api) Delete(ctx context.Context, cluster cloud.Cluster) error {
	for _, pool := range cluster.Pools {
		if pool.Status.Phase == cloud.Deleting {
			continue
		}
		if err := a.DeletePool(ctx, cluster, pool); err != nil {
			return err
		}
	}
	if len(cluster.Pools) > 0 {
		return nil
	}
	_, err := a.eks.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &a.spec.Name})
	return deletion("deleting the cluster", err)
}
