package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
)

// Evidence is read in a terminal, so there is little of each sort.
const (
	explainedObjects = 3
	explainedEvents  = 4
	explainedLines   = 10
)

// Explain describes the pods that are not ready: their state, events and last log lines. Where there
// are no pods at all it gives the namespace's warnings, which is where a refused pod shows.
func (c *Cluster) Explain(ctx context.Context, namespace, labelSelector string) string {
	client, err := c.Clientset(ctx)
	if err != nil {
		return ""
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labelSelector})
	if err != nil {
		return ""
	}
	if len(pods.Items) == 0 {
		heading := strings.TrimSpace("no pod in " + namespace + " matches " + labelSelector)
		return strings.Join(append([]string{heading}, events(ctx, client, namespace, "type=Warning")...), "\n")
	}
	unready := slices.DeleteFunc(pods.Items, PodReady)
	var lines []string
	for _, pod := range unready[:min(len(unready), explainedObjects)] {
		lines = append(lines, explainPod(ctx, client, pod)...)
	}
	if more := len(unready) - explainedObjects; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more pods that are not ready", more))
	}
	return strings.Join(lines, "\n")
}

// ExplainObjects explains those of the objects that exist and are not ready.
func (c *Cluster) ExplainObjects(ctx context.Context, objects []*unstructured.Unstructured) string {
	var parts []string
	for _, obj := range objects {
		live, err := c.Get(ctx, RefOf(obj))
		if err != nil || live == nil || Unready(live) == "" {
			continue
		}
		if parts = append(parts, strings.TrimSpace(Unready(live)+"\n"+c.explainPodsOf(ctx, live))); len(parts) == explainedObjects {
			break
		}
	}
	return NewMask(objects...).Text(strings.Join(parts, "\n"))
}

func (c *Cluster) explainPodsOf(ctx context.Context, live *unstructured.Unstructured) string {
	var typed struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &typed) == nil && typed.Spec.Selector != nil {
		return c.Explain(ctx, live.GetNamespace(), metav1.FormatLabelSelector(typed.Spec.Selector))
	}
	var pod corev1.Pod
	client, err := c.Clientset(ctx)
	if err != nil || !RefOf(live).is("Pod") || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) != nil {
		return ""
	}
	return strings.Join(explainPod(ctx, client, pod), "\n")
}

// PodReady reports whether a pod is Ready or has succeeded.
func PodReady(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func explainPod(ctx context.Context, client kubernetes.Interface, pod corev1.Pod) []string {
	lines := []string{fmt.Sprintf("pod %s/%s is %s on %s", pod.Namespace, pod.Name, pod.Status.Phase, cmp.Or(pod.Spec.NodeName, "no node"))}
	lines = append(lines, events(ctx, client, pod.Namespace, "involvedObject.uid="+string(pod.UID))...)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !container.Ready {
			// Containers after the first that is stuck mostly wait for it.
			lines = append(lines, fmt.Sprintf("  container %s: %s, %d restarts", container.Name, stateOf(container.State), container.RestartCount))
			return append(lines, lastLines(ctx, client, pod, container)...)
		}
	}
	return lines
}

func stateOf(state corev1.ContainerState) string {
	switch {
	case state.Waiting != nil:
		return strings.TrimSpace(state.Waiting.Reason + " " + state.Waiting.Message)
	case state.Terminated != nil:
		return fmt.Sprintf("%s with exit code %d", state.Terminated.Reason, state.Terminated.ExitCode)
	}
	return "running but not ready"
}

func events(ctx context.Context, client kubernetes.Interface, namespace, fieldSelector string) []string {
	list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: fieldSelector})
	if err != nil {
		return nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	var lines []string
	for _, event := range list.Items[max(0, len(list.Items)-explainedEvents):] {
		lines = append(lines, fmt.Sprintf("  event %s: %s", event.Reason, strings.TrimSpace(event.Message)))
	}
	return lines
}

func lastLines(ctx context.Context, client kubernetes.Interface, pod corev1.Pod, container corev1.ContainerStatus) []string {
	log, err := client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: container.Name, TailLines: new(int64(explainedLines)), LimitBytes: new(int64(8 << 10)),
		Previous: container.State.Waiting != nil && container.RestartCount > 0,
	}).DoRaw(ctx)
	if err != nil {
		return nil
	}
	var lines []string
	for line := range strings.Lines(string(log)) {
		lines = append(lines, "  | "+strings.TrimRight(line, "\r\n"))
	}
	return lines
}
