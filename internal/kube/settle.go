package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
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

// StaleEndpoint names a Service that still sends to an earlier address of a ready pod on this node, or returns "".
// Pods get new ones in a reboot, and the controller that follows them may have been down too.
func (c *Cluster) StaleEndpoint(ctx context.Context, node string) (string, error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return "", err
	}
	pods, err := c.PodsOn(ctx, node)
	if err != nil {
		return "", err
	}
	list, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{LabelSelector: discoveryv1.LabelManagedBy + "=endpointslice-controller.k8s.io"})
	if err != nil {
		return "", Classify(err)
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef != nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
				return pod.UID == endpoint.TargetRef.UID && podReady(pod) &&
					!slices.ContainsFunc(pod.Status.PodIPs, func(own corev1.PodIP) bool { return slices.Contains(endpoint.Addresses, own.IP) })
			}) {
				return slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName], nil
			}
		}
	}
	return "", nil
}
