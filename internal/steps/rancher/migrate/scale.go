package migrate

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

var (
	// cloudOperators go on changing hosted clusters without the server. They are in the backup, so they are restored as stopped.
	cloudOperators = []string{"aks-config-operator", "eks-config-operator", "gke-config-operator"}
	// managers are all that acts on other clusters. Fleet reaches those only through the server, and the webhook has to stay:
	// without it the API refuses new Secrets and namespaces.
	managers = append([]string{rancher.Release}, cloudOperators...)
)

func titleOf(deployment string) string { return "Deployment " + rancher.Namespace + "/" + deployment }

func readDeployment(ctx context.Context, api *kube.Cluster, name string) (*appsv1.Deployment, error) {
	client, err := api.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	return kube.IfExists(client.AppsV1().Deployments(rancher.Namespace).Get(ctx, name, metav1.GetOptions{}))
}

func (s *Side) deployments(ctx context.Context, names []string) (found []*appsv1.Deployment, _ error) {
	for _, name := range names {
		live, err := readDeployment(ctx, s.API, name)
		if err != nil {
			return nil, err
		}
		if live != nil {
			found = append(found, live)
		}
	}
	return found, nil
}

func (s *Side) replicas(ctx context.Context) (map[string]int32, error) {
	found, err := s.deployments(ctx, managers)
	replicas := map[string]int32{}
	for _, live := range found {
		replicas[live.Name] = *live.Spec.Replicas
	}
	replicas[rancher.Release] = max(replicas[rancher.Release], 1)
	return replicas, err
}

// scale is the step that gives Deployments the replicas that wanted returns, and then waits for what lack names.
func (s *Side) scale(names []string, wanted func(*appsv1.Deployment) int32, lack func(context.Context, *appsv1.Deployment) (string, error)) action {
	var due []*appsv1.Deployment
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		found, err := s.deployments(ctx, names)
		due = nil
		for _, live := range found {
			if wanted(live) != *live.Spec.Replicas {
				due = append(due, live)
				diff.Add(step.Update, s.in(titleOf(live.Name)), "scale it to %d", wanted(live))
			} else if diff.Waiting == "" && err == nil {
				diff.Waiting, err = lack(ctx, live)
			}
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		client, err := s.API.Clientset(ctx)
		if err != nil {
			return err
		}
		for _, live := range due {
			patch := kube.MergePatch(map[string]any{"spec": map[string]int32{"replicas": wanted(live)}})
			if _, err := client.AppsV1().Deployments(rancher.Namespace).Patch(ctx, live.Name, patch.Type, patch.Data, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		return nil
	}, explain: func(ctx context.Context) string { return s.API.Explain(ctx, rancher.Namespace, "app="+rancher.Release) }}
}

// stop ends when no pod is left. One that is terminating still writes.
func (s *Side) stop() action {
	return s.scale(managers, func(*appsv1.Deployment) int32 { return 0 }, func(ctx context.Context, live *appsv1.Deployment) (string, error) {
		client, err := s.API.Clientset(ctx)
		if err != nil {
			return "", err
		}
		pods, err := client.CoreV1().Pods(rancher.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(live.Spec.Selector)})
		if err != nil {
			return "", kube.Classify(err)
		}
		runs := func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
		}
		if live.Status.ObservedGeneration < live.Generation || live.Status.Replicas > 0 || slices.ContainsFunc(pods.Items, runs) {
			return "the pods of " + s.in(titleOf(live.Name)) + " to end", nil
		}
		return "", nil
	})
}

// start undoes stop, and waits for the server alone.
func (s *Side) start(before map[string]int32, names []string) action {
	return s.scale(names, func(live *appsv1.Deployment) int32 {
		if replicas, known := before[live.Name]; known && *live.Spec.Replicas == 0 {
			return replicas
		}
		return max(*live.Spec.Replicas, 1)
	}, func(_ context.Context, live *appsv1.Deployment) (string, error) {
		if live.Name == rancher.Release && live.Status.AvailableReplicas == 0 {
			return "a pod of " + s.in(titleOf(live.Name)), nil
		}
		return "", nil
	})
}
