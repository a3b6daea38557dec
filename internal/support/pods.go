package support

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

const (
	maxPodLogs = 500
	// maxFetchedBytes is more than is kept, because the API counts from the start of the lines and the end matters most.
	maxFetchedBytes = 4 * maxLogBytes
)

// systemNamespace matches those of Kubernetes, its network and ingress, cert-manager and Rancher.
var systemNamespace = regexp.MustCompile(`^(kube-system|ingress-nginx|cert-manager|calico-system|tigera-operator|cattle-.*)$`)

func (g *gathering) wantsLogsOf(namespace string) bool {
	return systemNamespace.MatchString(namespace) || slices.Contains(g.Namespaces, namespace)
}

// listPods leaves out the pods' specs, whose arguments and variables hold Helm's values. It also returns the logs that are wanted.
func listPods(ctx context.Context, client kubernetes.Interface, g *gathering) ([]byte, []log, error) {
	var text bytes.Buffer
	var ailing, healthy []log
	err := each(ctx, client.CoreV1().Pods(metav1.NamespaceAll).List, "", func(pod *corev1.Pod) {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, variable := range container.Env {
				g.secrets.learnEnvironment([]string{variable.Name + "=" + variable.Value})
			}
		}
		_ = json.NewEncoder(&text).Encode(struct {
			Namespace string           `json:"namespace"`
			Name      string           `json:"name"`
			Node      string           `json:"node"`
			Status    corev1.PodStatus `json:"status"`
		}{pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Status})
		switch {
		case !kube.PodReady(*pod):
			ailing = append(ailing, logsOf(client, pod, g.Lines)...)
		case g.wantsLogsOf(pod.Namespace):
			healthy = append(healthy, logsOf(client, pod, g.Lines)...)
		}
	})
	logs := slices.Concat(ailing, healthy)
	if more := len(logs) - maxPodLogs; more > 0 {
		logs = append(logs[:maxPodLogs], log{"more", func(context.Context) ([]byte, error) {
			return nil, fmt.Errorf("%d logs beyond the first %d were left out", more, maxPodLogs)
		}})
	}
	return text.Bytes(), logs, err
}

// logsOf has a log for each container that has run, and for its run before the last restart.
func logsOf(client kubernetes.Interface, pod *corev1.Pod, lines int) (logs []log) {
	namespace, name := pod.Namespace, pod.Name
	add := func(container, suffix string, previous bool) {
		logs = append(logs, log{fileName(namespace, name, container+suffix), func(ctx context.Context) ([]byte, error) {
			result := client.CoreV1().Pods(namespace).GetLogs(name, &corev1.PodLogOptions{
				Container: container, Previous: previous, Timestamps: true, TailLines: new(int64(lines)), LimitBytes: new(int64(maxFetchedBytes)),
			}).Do(ctx)
			text, err := result.Raw()
			if err != nil {
				return nil, result.Error() // which has the server's own words
			}
			if len(text) >= maxFetchedBytes { // the last line may end inside a secret
				text = text[:bytes.LastIndexByte(text, '\n')+1]
			}
			return text, nil
		}})
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.State.Waiting == nil {
			add(container.Name, ".log", false)
		}
		if container.LastTerminationState.Terminated != nil {
			add(container.Name, ".previous.log", true)
		}
	}
	return logs
}
