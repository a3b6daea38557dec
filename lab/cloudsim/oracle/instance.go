package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// An instance is a node. It keeps what its pool had when it was launched.
type instance struct {
	cloudsim.Machine
	image   Image
	deleted bool
}

func (i *instance) isLike(pool *cloudsim.Pool) bool {
	return i.Version == pool.Version && i.image == PoolSettings(pool).Image && maps.Equal(i.Labels, pool.Labels) && slices.Equal(i.Taints, pool.Taints)
}

func (p *Pool) running() []*instance {
	return slices.DeleteFunc(slices.Clone(p.instances), func(i *instance) bool { return i.deleted })
}

// launch starts the nodes that the pool lacks.
func launch(c *cloudsim.Cluster, pool *cloudsim.Pool) {
	p := PoolSettings(pool)
	for range pool.Nodes - len(p.running()) {
		p.Launched++
		p.instances = append(p.instances, &instance{image: p.Image, Machine: cloudsim.Machine{
			Number: p.Launched, ProviderID: fmt.Sprintf("%sn%d", ocid("instance", pool.ID), p.Launched),
			Version: pool.Version, Labels: pool.Labels, Taints: pool.Taints, Sick: Settings(c).BadImage}})
	}
}

// terminate drains and deletes the nodes that match.
func terminate(c *cloudsim.Cluster, p *Pool, matches func(*instance) bool) *refusal {
	if p.needsAttention = Settings(c).Undrainable && slices.ContainsFunc(p.running(), matches); p.needsAttention {
		return &refusal{code: "PodEvictionFailureError", message: "Pod(s) could not be evicted within the grace period."}
	}
	for _, i := range p.running() {
		i.deleted = matches(i)
	}
	return nil
}

func machines(c *cloudsim.Cluster, pool *cloudsim.Pool) (all []cloudsim.Machine) {
	launch(c, pool)
	for _, i := range PoolSettings(pool).running() {
		all = append(all, i.Machine)
	}
	return all
}

func renderNodes(c *cloudsim.Cluster, pool *cloudsim.Pool) (all []object) {
	launch(c, pool)
	for _, i := range PoolSettings(pool).instances {
		state := "ACTIVE"
		if i.deleted {
			state = "DELETED"
		} else if pool.State == cloudsim.Creating {
			state = "CREATING"
		}
		all = append(all, object{"id": i.ProviderID, "name": fmt.Sprintf("oke-c%d-n%d-%d", c.ID, pool.ID, i.Number),
			"kubernetesVersion": i.Version, "lifecycleState": state, "nodePoolId": ocid("nodepool", pool.ID)})
	}
	return all
}

// readAsOthersDo fills in what OKE itself knows nothing of: the taints that a kubelet takes from the pool's metadata,
// and the bounds that the Cluster Autoscaler takes from its tags.
func readAsOthersDo(pool *cloudsim.Pool, p *Pool) {
	pool.Taints = nil
	for arg := range strings.FieldsSeq(p.Metadata["kubelet-extra-args"]) {
		if list, isTaints := strings.CutPrefix(arg, "--register-with-taints="); isTaints {
			for text := range strings.SplitSeq(list, ",") {
				pair, effect, _ := strings.Cut(text, ":")
				key, value, _ := strings.Cut(pair, "=")
				pool.Taints = append(pool.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
			}
		}
	}
	pool.Min, _ = strconv.Atoi(p.Tags["minSize"])
	pool.Max, _ = strconv.Atoi(p.Tags["maxSize"])
	pool.Autoscale = pool.Max > 0
}
