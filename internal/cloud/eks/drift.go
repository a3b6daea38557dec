package eks

import (
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/bootstrap-k8s/bootstrap/internal/cloud"
)

const (
	subnetsKey  = "subnets"
	networksKey = "authorized_networks"
)

func (options *Options) drift(live *types.Cluster) (all []cloud.Drift) {
	compare := func(key, have, want string, fixed bool) {
		if want != "" && have != want {
			all = append(all, cloud.Drift{Key: key, Have: have, Want: want, Fixed: fixed})
		}
	}
	compare("cluster_role", aws.ToString(live.RoleArn), options.ClusterRole, true)
	if network := live.ResourcesVpcConfig; network != nil {
		compare(subnetsKey, cloud.Listed(network.SubnetIds), cloud.Listed(options.Subnets), false)
		reachedFrom := "the VPC alone"
		if network.EndpointPublicAccess {
			reachedFrom = cloud.Listed(network.PublicAccessCidrs)
		}
		compare(networksKey, reachedFrom, cloud.Listed(options.AuthorizedNetworks), false)
	}
	if options.ExtendedSupport != nil {
		extended := live.UpgradePolicy == nil || live.UpgradePolicy.SupportType == types.SupportTypeExtended
		compare("extended_support", strconv.FormatBool(extended), strconv.FormatBool(*options.ExtendedSupport), false)
	}
	return all
}

func (options *Options) correction(drift cloud.Drift) *eks.UpdateClusterConfigInput {
	switch drift.Key {
	case subnetsKey:
		return &eks.UpdateClusterConfigInput{ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: cloud.SortedSet(options.Subnets)}}
	case networksKey:
		return &eks.UpdateClusterConfigInput{ResourcesVpcConfig: options.apiAccess()}
	}
	return &eks.UpdateClusterConfigInput{UpgradePolicy: options.upgradePolicy()}
}

// apiAccess opens the private endpoint when the public one is narrowed, or the nodes would be shut out too.
func (options *Options) apiAccess() *types.VpcConfigRequest {
	if len(options.AuthorizedNetworks) == 0 {
		return &types.VpcConfigRequest{}
	}
	return &types.VpcConfigRequest{PublicAccessCidrs: cloud.SortedSet(options.AuthorizedNetworks), EndpointPublicAccess: aws.Bool(true), EndpointPrivateAccess: aws.Bool(true)}
}

func (options *Options) upgradePolicy() *types.UpgradePolicyRequest {
	if aws.ToBool(options.ExtendedSupport) {
		return &types.UpgradePolicyRequest{SupportType: types.SupportTypeExtended}
	}
	return &types.UpgradePolicyRequest{SupportType: types.SupportTypeStandard}
}
