package eks

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/bootstrap-k8s/bootstrap/internal/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// nodeGroups leaves out what vanishes while it reads.
func (a *api) nodeGroups(ctx context.Context) (groups []*types.Nodegroup, err error) {
	for pages := eks.NewListNodegroupsPaginator(a.eks, &eks.ListNodegroupsInput{ClusterName: &a.spec.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if isAbsent(err) {
			return nil, nil
		} else if err != nil {
			return nil, failure("listing node groups", err)
		}
		for _, name := range page.Nodegroups {
			answer, err := a.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &a.spec.Name, NodegroupName: &name})
			if err == nil {
				groups = append(groups, answer.Nodegroup)
			} else if !isAbsent(err) {
				return nil, failure("reading node group "+name, err)
			}
		}
	}
	return groups, nil
}

func poolOf(group *types.Nodegroup) cloud.Pool {
	pool := cloud.Pool{ID: aws.ToString(group.NodegroupArn), Status: groupStatus(group), Version: aws.ToString(group.Version),
		Pool: config.Pool{Name: aws.ToString(group.NodegroupName), Type: strings.Join(group.InstanceTypes, ","), Labels: group.Labels}}
	if size := group.ScalingConfig; size != nil {
		pool.MinNodes, pool.MaxNodes, pool.Nodes = int(aws.ToInt32(size.MinSize)), int(aws.ToInt32(size.MaxSize)), int(aws.ToInt32(size.DesiredSize))
	}
	for _, taint := range group.Taints {
		for effect, spelled := range effects() {
			if spelled == taint.Effect {
				pool.Taints = append(pool.Taints, config.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: effect})
			}
		}
	}
	return pool
}

func groupStatus(group *types.Nodegroup) cloud.Status {
	details := []string{string(group.Status)}
	if group.Health != nil {
		for _, issue := range group.Health.Issues {
			details = append(details, string(issue.Code), aws.ToString(issue.Message))
		}
	}
	phases := map[types.NodegroupStatus]cloud.Phase{
		types.NodegroupStatusActive:       cloud.AtRest,
		types.NodegroupStatusDegraded:     cloud.AtRest, // it takes changes, and one may be the cure
		types.NodegroupStatusDeleting:     cloud.Deleting,
		types.NodegroupStatusCreateFailed: cloud.Broken,
		types.NodegroupStatusDeleteFailed: cloud.Broken,
	}
	return cloud.Status{Phase: phases[group.Status], Detail: strings.Join(details, ": ")}
}

func effects() map[string]types.TaintEffect {
	return map[string]types.TaintEffect{"NoSchedule": types.TaintEffectNoSchedule, "PreferNoSchedule": types.TaintEffectPreferNoSchedule, "NoExecute": types.TaintEffectNoExecute}
}

func taintsOf(taints []config.Taint) (all []types.Taint) {
	for _, taint := range taints {
		spelled := types.Taint{Key: &taint.Key, Effect: effects()[taint.Effect]}
		if taint.Value != "" {
			spelled.Value = &taint.Value
		}
		all = append(all, spelled)
	}
	return all
}

// imageFor goes by the instance's family: a g after the generation stands for Graviton, and a first g or p for a GPU.
func imageFor(instanceType string) types.AMITypes {
	arm := cloud.Matches(`(a1|[a-z]+\d+g[a-z]*|p6e-gb\d+)[.-].*`, instanceType)
	nvidia := cloud.Matches(`(gr?|p)\d.*`, instanceType) && !strings.HasPrefix(instanceType, "g4ad.")
	switch {
	case arm && nvidia:
		return types.AMITypesAl2023Arm64Nvidia
	case arm:
		return types.AMITypesAl2023Arm64Standard
	case nvidia:
		return types.AMITypesAl2023X8664Nvidia
	case cloud.Matches(`(inf|trn)\d.*`, instanceType):
		return types.AMITypesAl2023X8664Neuron
	}
	return types.AMITypesAl2023X8664Standard
}

func (a *api) CreatePool(ctx context.Context, cluster cloud.Cluster, pool config.Pool) error {
	role, isNew, err := a.nodeRole(ctx, cluster.Owner)
	if err != nil {
		return cloud.NotSent(err)
	}
	subnets := a.options.NodeSubnets
	if len(subnets) == 0 {
		subnets = a.options.Subnets
	}
	order := &eks.CreateNodegroupInput{
		ClusterName:        &a.spec.Name,
		NodegroupName:      &pool.Name,
		ClientRequestToken: aws.String(rand.Text()),
		NodeRole:           &role,
		Subnets:            cloud.SortedSet(subnets),
		InstanceTypes:      []string{pool.Type},
		AmiType:            imageFor(pool.Type),
		ScalingConfig:      &types.NodegroupScalingConfig{MinSize: count(pool.MinNodes), MaxSize: count(pool.MaxNodes), DesiredSize: count(pool.MinNodes)},
		Labels:             pool.Labels,
		Taints:             taintsOf(pool.Taints),
	}
	return failure("creating node group "+pool.Name, whileRoleIsNew(ctx, isNew, func() error {
		_, err := a.eks.CreateNodegroup(ctx, order)
		return err
	}))
}

func count(n int) *int32 { return aws.Int32(int32(n)) }

// UpdatePool sends only what differs, as EKS demands.
func (a *api) UpdatePool(ctx context.Context, _ cloud.Cluster, have cloud.Pool, want config.Pool) error {
	change := &eks.UpdateNodegroupConfigInput{ClusterName: &a.spec.Name, NodegroupName: &have.Name}
	if have.MinNodes != want.MinNodes || have.MaxNodes != want.MaxNodes {
		change.ScalingConfig = &types.NodegroupScalingConfig{MinSize: count(want.MinNodes), MaxSize: count(want.MaxNodes)}
		if nodes := cloud.Within(want, have.Nodes); nodes != have.Nodes {
			change.ScalingConfig.DesiredSize = count(nodes)
		}
	}
	if set, remove := mapChanges(have.Labels, want.Labels); len(set)+len(remove) > 0 {
		change.Labels = &types.UpdateLabelsPayload{AddOrUpdateLabels: set, RemoveLabels: remove}
	}
	set := slices.DeleteFunc(slices.Clone(want.Taints), func(t config.Taint) bool { return slices.Contains(have.Taints, t) })
	remove := slices.DeleteFunc(slices.Clone(have.Taints), func(old config.Taint) bool {
		return slices.ContainsFunc(want.Taints, func(t config.Taint) bool { return t.Key == old.Key && t.Effect == old.Effect })
	})
	if len(set)+len(remove) > 0 {
		change.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: taintsOf(set), RemoveTaints: taintsOf(remove)}
	}
	_, err := a.eks.UpdateNodegroupConfig(ctx, change)
	return failure("changing node group "+have.Name, err)
}

func (a *api) UpgradePool(ctx context.Context, cluster cloud.Cluster, pool cloud.Pool) error {
	_, err := a.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{ClusterName: &a.spec.Name, NodegroupName: &pool.Name, Version: &cluster.Version})
	return failure("upgrading node group "+pool.Name, err)
}

func (a *api) DeletePool(ctx context.Context, _ cloud.Cluster, pool cloud.Pool) error {
	_, err := a.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &a.spec.Name, NodegroupName: &pool.Name})
	return deletion("deleting node group "+pool.Name, err)
}
