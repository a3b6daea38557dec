package lifecycle

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestARekeyGoesOnAfterTheLinesThatEnded(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	var ran []string
	attempt := func(failing string) {
		r, err := readRekey(dir)
		require.NoError(t, err)
		var groups [][]step.Task
		for _, line := range []string{"backup", "keys", "switch"} {
			for _, task := range r.once(line, step.Change{Subject: line}, func(context.Context) error {
				if ran = append(ran, line); line == failing {
					return errors.New("cut off")
				}
				return nil
			}) {
				task.Key.Step = line
				groups = append(groups, []step.Task{task})
			}
		}
		graph, err := step.NewGraph(step.InOrder(groups...))
		require.NoError(t, err)
		step.Apply(t.Context(), graph, step.Agree)
	}
	attempt("backup")
	require.NoFileExists(t, dir.Path(state.Rekey), "nothing has changed yet")
	attempt("switch")
	attempt("")
	require.Equal(t, []string{"backup", "backup", "keys", "switch", "switch"}, ran)

	for text, want := range map[string]string{
		`{"version": 2, "done": 7}`: "format version 2", `{"version": 1, "password": "secr`: "is damaged", `{"done": ["keys"]}`: "is damaged",
	} {
		require.NoError(t, dir.Write(state.Rekey, []byte(text)))
		_, err := readRekey(dir)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secr")
	}
}

func TestWhichPodsARekeyReplaces(t *testing.T) {
	pod := func(namespace, name, owner string, edit func(*corev1.Pod)) corev1.Pod {
		p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: "n", Volumes: []corev1.Volume{{
			VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
				Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{}}}}}}}}}
		if owner != "" {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}
		}
		edit(&p)
		return p
	}
	plain := func(*corev1.Pod) {}
	network, system, others, staying := sortPods([]corev1.Pod{
		pod("calico-system", "calico", "DaemonSet", func(p *corev1.Pod) { p.Spec.HostNetwork = true }),
		pod("kube-system", "dns", "ReplicaSet", plain), pod("app", "db", "StatefulSet", plain),
		pod("app", "bare", "", plain), pod("app", "batch", "Job", plain),
		pod("app", "ended", "Job", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
		pod("app", "tokenless", "ReplicaSet", func(p *corev1.Pod) { p.Spec.Volumes = nil }),
		pod("app", "unscheduled", "ReplicaSet", func(p *corev1.Pod) { p.Spec.NodeName = "" }),
	})
	for name, group := range map[string][]corev1.Pod{"calico": network, "dns": system, "db": others} {
		require.Len(t, group, 1)
		require.Equal(t, name, group[0].Name)
	}
	require.Equal(t, []string{"app/bare", "app/batch"}, staying)
}

func TestARekeyRefusesWhileADrillStands(t *testing.T) {
	production := &cluster.Target{Cluster: &config.Cluster{Name: "c"}, Deps: cluster.Deps{WorkingDir: t.TempDir()}}
	require.NoError(t, requireNoDrill(production))
	dir, err := state.Open(config.DrillFolder(production.WorkingDir), "c")
	require.NoError(t, err)
	drill := &cluster.Target{Cluster: &config.Cluster{Drill: &config.Drill{ID: "ABC", Nodes: []string{"198.51.100.7"}}}, State: dir}
	require.NoError(t, drill.RecordDrill())
	require.ErrorContains(t, requireNoDrill(production), "the drill's copy on 198.51.100.7")
}
