package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SoundControllers returns those that have a pod on a node, and all of whose pods are ready. A Job is left out: it need never be.
func SoundControllers(pods []corev1.Pod, node string) (sound []types.UID) {
	for id, owned := range byController(pods) {
		if metav1.GetControllerOf(&owned[0]).Kind != "Job" &&
			slices.ContainsFunc(owned, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }) &&
			!slices.ContainsFunc(owned, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && !podReady(pod) }) {
			sound = append(sound, id)
		}
	}
	slices.Sort(sound)
	return sound
}

// UnreadyPod names a pod of these controllers that is not ready, or returns "". After a node's boot the API goes on
// calling its pods ready until the kubelet reports, so there a container must also have started since.
func UnreadyPod(pods []corev1.Pod, controllers []types.UID, node string, booted time.Time) string {
	owned := byController(pods)
	for _, id := range controllers {
		for _, pod := range owned[id] {
			stale := pod.Spec.NodeName == node && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
				return c.State.Running != nil && c.State.Running.StartedAt.Time.Before(booted)
			})
			if pod.DeletionTimestamp == nil && (stale || !podReady(pod)) {
				return pod.Namespace + "/" + pod.Name
			}
		}
	}
	return ""
}
