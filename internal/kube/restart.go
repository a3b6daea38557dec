package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Pods returns those of every namespace.
func (c *Cluster) Pods(ctx context.Context) (pods []corev1.Pod, err error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	err = Retry(ctx, step.DefaultTimeout, func() error {
		list, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err == nil {
			pods = list.Items
		}
		return err
	})
	return pods, err
}

// MountsAPICredentials reports a running pod that was given a service account's token or the API's CA.
func MountsAPICredentials(pod corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !hasEnded(pod) && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return source.ServiceAccountToken != nil || source.ConfigMap != nil && source.ConfigMap.Name == rootCAMap
		})
	})
}

// Replaceable reports a pod whose controller makes another when it goes. A Job would count that as a failure.
func Replaceable(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind != "Job" && owner.Kind != "Node"
}

func hasEnded(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func podReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// A workload is the pods of one controller, on their way from old to new.
type workload struct {
	name string
	old  map[types.UID]bool
	// ready is how many were at the start, and so how many have to be at the end.
	ready int
	// moved is when it last lost an old pod.
	moved time.Time
}

// next returns the old pods that can go now. Those that are not ready serve nobody. Of the others a tenth may be missing at a time.
func (w *workload) next(pods []corev1.Pod) (going []corev1.Pod, done bool) {
	var serving []corev1.Pod
	left, ready := 0, 0
	for _, pod := range pods {
		if podReady(pod) {
			ready++
		}
		if !w.old[pod.UID] {
			continue
		}
		if left++; podReady(pod) {
			serving = append(serving, pod)
		} else if pod.DeletionTimestamp == nil {
			going = append(going, pod)
		}
	}
	spare := ready - w.ready + max(1, w.ready/10)
	return append(going, serving[:min(max(spare, 0), len(serving))]...), left == 0 && ready >= w.ready
}

// ReplacePods evicts Replaceable pods, within their disruption budgets, and waits for the ones that take their place.
// It gives up on a controller that has got no further for the timeout, and names those. Their other pods stay as they are.
func (c *Cluster) ReplacePods(ctx context.Context, old []corev1.Pod, timeout time.Duration) (stuck []string, err error) {
	var open map[types.UID]*workload
	for pause := (retry.Policy{First: 500 * time.Millisecond, Max: 2 * time.Second, Factor: 1.2}).Pauses(); ; {
		all, err := c.Pods(ctx)
		if err != nil {
			return nil, err
		}
		owned := byController(all)
		if open == nil {
			open = workloadsOf(old, owned)
		}
		var names []string
		for id, w := range open {
			going, done := w.next(owned[id])
			switch {
			case done:
				delete(open, id)
			case time.Since(w.moved) > timeout:
				stuck = append(stuck, w.name)
				delete(open, id)
			default:
				names = append(names, w.name)
			}
			for _, pod := range going {
				if gone, err := c.evict(ctx, pod); err != nil {
					return nil, err
				} else if gone {
					w.moved = time.Now()
				}
			}
		}
		if len(open) == 0 {
			return slices.Sorted(slices.Values(stuck)), nil
		}
		slices.Sort(names)
		step.Status(ctx, "replacing the pods of %s", strings.Join(names[:min(len(names), 3)], ", "))
		if err := retry.Sleep(ctx, pause()); err != nil {
			return nil, err
		}
	}
}

func byController(pods []corev1.Pod) map[types.UID][]corev1.Pod {
	owned := map[types.UID][]corev1.Pod{}
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(&pod); owner != nil && !hasEnded(pod) {
			owned[owner.UID] = append(owned[owner.UID], pod)
		}
	}
	return owned
}

func workloadsOf(old []corev1.Pod, owned map[types.UID][]corev1.Pod) map[types.UID]*workload {
	all := map[types.UID]*workload{}
	for id, pods := range byController(old) {
		owner := metav1.GetControllerOf(&pods[0])
		w := &workload{name: fmt.Sprintf("%s %s/%s", owner.Kind, pods[0].Namespace, owner.Name), old: map[types.UID]bool{}, moved: time.Now()}
		for _, pod := range pods {
			w.old[pod.UID] = true
		}
		w.ready = len(slices.DeleteFunc(slices.Clone(owned[id]), func(pod corev1.Pod) bool { return !podReady(pod) }))
		all[id] = w
	}
	return all
}

// evict deletes a pod that is not ready outright: its budget may be waiting for just that one.
func (c *Cluster) evict(ctx context.Context, pod corev1.Pod) (gone bool, err error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return false, err
	}
	pods, only := client.CoreV1().Pods(pod.Namespace), metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if podReady(pod) {
		err = pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: only})
	} else {
		err = pods.Delete(ctx, pod.Name, *only)
	}
	switch {
	case err == nil:
		return true, nil
	case fail.IsTransient(Classify(err)), apierrors.IsNotFound(err):
		return false, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	}
	// One pod that cannot go, as under two budgets, holds up only its own controller.
	step.Logf(ctx, "replacing pod %s/%s: %v", pod.Namespace, pod.Name, err)
	return false, nil
}
