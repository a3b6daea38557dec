package kube

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func podOf(name string, ready bool) corev1.Pod {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name),
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}}}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

// A controller replaces each pod that goes, and the new ones become ready in any order, or never.
func TestReplacingPodsKeepsAWorkloadServing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pods []corev1.Pod
		for i, ready := range rapid.SliceOfN(rapid.Bool(), 1, 40).Draw(t, "ready") {
			pods = append(pods, podOf(fmt.Sprint("old", i), ready))
		}
		w, broken := workloadsOf(pods, byController(pods))["web"], rapid.Bool().Draw(t, "broken")
		serving := func() int {
			return len(slices.DeleteFunc(slices.Clone(pods), func(p corev1.Pod) bool { return !podReady(p) }))
		}
		before := serving()
		for range 100 {
			going, done := w.next(pods)
			if done {
				require.GreaterOrEqual(t, serving(), before)
				require.False(t, slices.ContainsFunc(pods, func(p corev1.Pod) bool { return w.old[p.UID] }))
				return
			}
			for i, pod := range pods {
				if slices.ContainsFunc(going, func(p corev1.Pod) bool { return p.UID == pod.UID }) {
					pods[i] = podOf("new"+pod.Name, false)
				}
			}
			require.GreaterOrEqual(t, serving(), before-max(1, before/10))
			if starting := slices.DeleteFunc(slices.Clone(pods), podReady); len(starting) > 0 && !broken {
				name := rapid.SampledFrom(starting).Draw(t, "started").Name
				pods[slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Name == name })] = podOf(name, true)
			}
		}
		require.True(t, broken && before > 0, "only a workload whose new pods never start is left unfinished")
	})
}
