package rke

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestAnAddonIsMadeWithoutItsJobOrElseByIt(t *testing.T) {
	api := kube.New(kubetest.Start(t).Source)
	config, err := api.Config(t.Context())
	require.NoError(t, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return jobTransport{t.Context(), api, next} })
	client := kubernetes.NewForConfigOrDie(config)

	// deploy does as RKE does, and returns how many pods the Job has to complete.
	deploy := func(addon, manifest string) int32 {
		_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: addon}, Data: map[string]string{addon: manifest}}, metav1.CreateOptions{})
		require.NoError(t, err)
		job, err := client.BatchV1().Jobs(metav1.NamespaceSystem).Create(t.Context(), &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: addon + "-deploy-job"},
			Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "apply", Image: "hyperkube"}}}}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		return *job.Spec.Completions
	}

	const manifest = `{apiVersion: v1, kind: ConfigMap, metadata: {name: twice, namespace: net}, data: {which: first}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: net}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: homeless}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice, namespace: net}, data: {which: second}}`
	require.Zero(t, deploy("rke-network-plugin", manifest))
	made, err := client.CoreV1().ConfigMaps("net").Get(t.Context(), "twice", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, "second", made.Data["which"])
	require.Contains(t, made.Annotations[corev1.LastAppliedConfigAnnotation], `"which":"second"`)
	_, err = client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Get(t.Context(), "homeless", metav1.GetOptions{})
	require.NoError(t, err, "the job's own namespace is kubectl's default")

	require.EqualValues(t, 1, deploy("rke-coredns-addon", manifest), "objects that exist need kubectl's merge")
	require.EqualValues(t, 1, deploy("rke-metrics-addon", "{apiVersion: later.example.com/v1, kind: Unknown, metadata: {name: x}}"))
	require.EqualValues(t, 1, deploy("rke-user-addon", "{apiVersion: v1, kind: Namespace, metadata: {name: mine}}"))
}
