package oracle

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// A pool of OKE has no fields for bounds or taints. They are kept where the Cluster Autoscaler looks for them.
const (
	minTag, maxTag = "minSize", "maxSize"
	kubeletArgsKey = "kubelet-extra-args"
	taintsFlag     = `--?register-with-taints[= ](\S*)`
)

func (a *api) CreatePool(ctx context.Context, c cloud.Cluster, pool config.Pool) error {
	live, err := a.readCluster(ctx, c.ID)
	if err != nil {
		return cloud.NotSent(err)
	}
	placements, err := a.locate(ctx, c.ID, c.Version, pool)
	if err != nil {
		return cloud.NotSent(err)
	}
	p, o, groups := placements[0], a.options, cloud.SortedSet(a.options.NodeSecurityGroups)
	nodes := &oke.CreateNodePoolNodeConfigDetails{Size: &pool.MinNodes, NsgIds: groups}
	for _, domain := range p.domains {
		nodes.PlacementConfigs = append(nodes.PlacementConfigs, oke.NodePoolPlacementConfigDetails{AvailabilityDomain: &domain, SubnetId: &o.NodeSubnet})
	}
	if hasNativePods(live.Cluster) {
		nodes.NodePoolPodNetworkOptionDetails = oke.OciVcnIpNativeNodePoolPodNetworkOptionDetails{
			PodSubnetIds: []string{cmp.Or(o.PodSubnet, o.NodeSubnet)}, PodNsgIds: groups}
	}
	order := oke.CreateNodePoolDetails{
		CompartmentId: &a.compartment, ClusterId: &c.ID, Name: &pool.Name, KubernetesVersion: new("v" + c.Version),
		NodeShape: &p.shape, NodeSourceDetails: oke.NodeSourceViaImageDetails{ImageId: &p.image}, NodeConfigDetails: nodes,
		InitialNodeLabels: keyValues(pool.Labels), FreeformTags: withBounds(nil, pool),
	}
	if p.isFlexible() {
		order.NodeShapeConfig = &oke.CreateNodeShapeConfigDetails{Ocpus: new(float32(p.ocpus)), MemoryInGBs: new(float32(p.gigabytes))}
	}
	if len(pool.Taints) > 0 {
		order.NodeMetadata = withTaints(nil, pool.Taints)
	}
	doing := "creating pool " + pool.Name
	answer, err := call(ctx, doing, a.oke.CreateNodePool, oke.CreateNodePoolRequest{CreateNodePoolDetails: order})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

// UpdatePool changes the running nodes before the pool, whose labels and taints reach only new ones.
// A run that is killed in between still sees the difference, and does both again.
func (a *api) UpdatePool(ctx context.Context, c cloud.Cluster, have cloud.Pool, want config.Pool) error {
	live, err := a.readPool(ctx, have.ID)
	if err != nil {
		return err
	}
	var change oke.UpdateNodePoolDetails
	if !maps.Equal(have.Labels, want.Labels) {
		change.InitialNodeLabels = keyValues(want.Labels)
	}
	if taintList(have.Taints) != taintList(want.Taints) {
		change.NodeMetadata = withTaints(live.NodeMetadata, want.Taints)
	}
	if change.InitialNodeLabels != nil || change.NodeMetadata != nil {
		if err := a.relabel(ctx, c, live.NodePool, have.Pool, want); err != nil {
			return err
		}
	}
	if have.MinNodes != want.MinNodes || have.MaxNodes != want.MaxNodes {
		change.FreeformTags = withBounds(live.FreeformTags, want)
		change.NodeConfigDetails = &oke.UpdateNodePoolNodeConfigDetails{Size: new(cloud.Within(want, sizeOf(live.NodePool)))}
	}
	return a.updatePool(ctx, "changing pool "+have.Name, live, change, false)
}

// updatePool replaces the nodes only if told to. The pool remembers the last update's choice, and would repeat it.
func (a *api) updatePool(ctx context.Context, doing string, live oke.GetNodePoolResponse, change oke.UpdateNodePoolDetails, cycle bool) error {
	if cycling := value(live.NodePoolCyclingDetails); cycle || value(cycling.IsNodeCyclingEnabled) {
		cycling.IsNodeCyclingEnabled = &cycle
		change.NodePoolCyclingDetails = &cycling
	}
	answer, err := call(ctx, doing, a.oke.UpdateNodePool,
		oke.UpdateNodePoolRequest{NodePoolId: live.Id, IfMatch: live.Etag, UpdateNodePoolDetails: change})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

func (a *api) DeletePool(ctx context.Context, _ cloud.Cluster, pool cloud.Pool) error {
	doing := "deleting pool " + pool.Name
	answer, err := call(ctx, doing, a.oke.DeleteNodePool, oke.DeleteNodePoolRequest{NodePoolId: &pool.ID})
	return a.track(doing, answer.OpcWorkRequestId, err)
}

func keyValues(labels map[string]string) []oke.KeyValue {
	all := []oke.KeyValue{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, oke.KeyValue{Key: &key, Value: new(labels[key])})
	}
	return all
}

func labelsOf(pool oke.NodePool) map[string]string {
	labels := map[string]string{}
	for _, label := range pool.InitialNodeLabels {
		labels[value(label.Key)] = value(label.Value)
	}
	return labels
}

func withBounds(tags map[string]string, pool config.Pool) map[string]string {
	if !pool.Autoscales() {
		return edited(tags, nil, []string{minTag, maxTag})
	}
	return edited(tags, map[string]string{minTag: strconv.Itoa(pool.MinNodes), maxTag: strconv.Itoa(pool.MaxNodes)}, nil)
}

// boundsOf trusts the tags only while the size lies between them: OKE itself holds no pool to them.
func boundsOf(pool oke.NodePool, size int) (least, most int) {
	least, errMin := strconv.Atoi(pool.FreeformTags[minTag])
	most, errMax := strconv.Atoi(pool.FreeformTags[maxTag])
	if errMin != nil || errMax != nil || size < least || size > most {
		return size, size
	}
	return least, most
}

func taintList(taints []config.Taint) string {
	var all []string
	for _, taint := range taints {
		all = append(all, taint.String())
	}
	return strings.Join(cloud.SortedSet(all), ",")
}

// withTaints keeps the rest of the metadata, and the kubelet's other arguments.
func withTaints(metadata map[string]string, taints []config.Taint) map[string]string {
	args := strings.TrimSpace(regexp.MustCompile(`\s*`+taintsFlag).ReplaceAllString(metadata[kubeletArgsKey], ""))
	if len(taints) > 0 {
		args = strings.TrimSpace(args + " --register-with-taints=" + taintList(taints))
	}
	return edited(metadata, map[string]string{kubeletArgsKey: args}, nil)
}

func taintsOf(pool oke.NodePool) (taints []config.Taint) {
	for _, flag := range regexp.MustCompile(taintsFlag).FindAllStringSubmatch(pool.NodeMetadata[kubeletArgsKey], -1) {
		for text := range strings.FieldsFuncSeq(flag[1], func(r rune) bool { return r == ',' || r == '"' || r == '\'' }) {
			var taint config.Taint
			text, taint.Effect, _ = strings.Cut(text, ":")
			taint.Key, taint.Value, _ = strings.Cut(text, "=")
			taints = append(taints, taint)
		}
	}
	return taints
}
