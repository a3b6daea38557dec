package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// DoWithout has FirstUnready allow for that many nodes that are down.
func (c *Cluster) DoWithout(nodes int) { c.absent.Store(int64(nodes)) }

// FirstUnready is the function of that name, less the workloads that the nodes of DoWithout may keep from ever being ready.
func (c *Cluster) FirstUnready(objects []*unstructured.Unstructured) (string, error) {
	if c != nil && c.absent.Load() > 0 {
		objects = slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return servesWithout(obj, c.absent.Load()) })
	}
	return FirstUnready(objects)
}

// servesWithout reports a workload that has a pod available, and lacks at most one for each absent node.
func servesWithout(obj *unstructured.Unstructured, absent int64) bool {
	var available, wanted int64
	switch RefOf(obj).groupKind().String() {
	case "Deployment.apps", "StatefulSet.apps":
		available, wanted = number(obj, "status", "availableReplicas"), number(obj, "spec", "replicas")
	case "DaemonSet.apps":
		available, wanted = number(obj, "status", "numberAvailable"), number(obj, "status", "desiredNumberScheduled")
	}
	// One that lacks no pod is not held up by those nodes, and its rollout is waited for as ever.
	return available > 0 && available < wanted && available+absent >= wanted && unseen(obj) == "" && obj.GetDeletionTimestamp() == nil
}
