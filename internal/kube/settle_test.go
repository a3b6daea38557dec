package kube

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyWhatRanWellIsWaitedForAfterAReboot(t *testing.T) {
	booted := time.Unix(1000, 0)
	pod := func(kind, owner, node string, ready corev1.ConditionStatus, started time.Time) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: owner + "-" + node,
				OwnerReferences: []metav1.OwnerReference{{Kind: kind, UID: types.UID(owner), Controller: new(true)}}},
			Spec: corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
				ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}}}},
		}
	}
	early := booted.Add(-time.Hour)
	pods := []corev1.Pod{
		pod("DaemonSet", "net", "a", "True", early), pod("DaemonSet", "net", "b", "True", early),
		pod("ReplicaSet", "broken", "a", "True", early), pod("ReplicaSet", "broken", "b", "False", early),
		pod("ReplicaSet", "elsewhere", "b", "True", early), pod("Job", "once", "a", "True", early),
	}
	sound := SoundControllers(pods, "a")
	require.Equal(t, []types.UID{"net"}, sound)
	require.Equal(t, "n/net-a", UnreadyPod(pods, sound, "a", booted), "its status is from before the boot")
	pods[0] = pod("DaemonSet", "net", "a", "False", booted)
	require.Equal(t, "n/net-a", UnreadyPod(pods, sound, "a", booted))
	pods[0] = pod("DaemonSet", "net", "a", "True", booted)
	require.Empty(t, UnreadyPod(pods, sound, "a", booted))
}

func TestAWorkloadMayLackOnePodForEachAbsentNode(t *testing.T) {
	for _, c := range []struct {
		wanted, available, absent, seen int
		ready                           bool
	}{{3, 2, 1, 1, true}, {3, 2, 0, 1, false}, {3, 1, 1, 1, false}, {3, 1, 2, 1, true}, {1, 0, 1, 1, false}, {3, 2, 1, 0, false}} {
		for _, text := range []string{
			"kind: Deployment, spec: {replicas: %d}, status: {availableReplicas: %d, observedGeneration: %d}",
			"kind: DaemonSet, status: {desiredNumberScheduled: %d, numberAvailable: %d, observedGeneration: %d}",
		} {
			objects, err := Parse("test", fmt.Sprintf("{apiVersion: apps/v1, metadata: {name: w}, "+text+"}", c.wanted, c.available, c.seen))
			require.NoError(t, err)
			objects[0].SetGeneration(1)
			api := New(nil)
			api.DoWithout(c.absent)
			lack, err := api.FirstUnready(objects)
			require.NoError(t, err)
			require.Equal(t, c.ready, lack == "", "%+v: %s", c, lack)
		}
	}
}
