package lifecycle

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// replacePods is needed because a client reads the API's CA only when it starts.
func (r *Rekey) replacePods(ctx context.Context) error {
	t := r.current()
	credentials, err := t.Engine.Credentials(ctx)
	if err != nil {
		return err
	}
	if err := t.API.ForgetOldCAs(ctx, credentials.CAData); err != nil {
		return err
	}
	pods, err := t.API.Pods(ctx)
	if err != nil {
		return err
	}
	network, system, others, staying := sortPods(pods)
	r.record.Stuck = nil
	for i, group := range [][]corev1.Pod{network, system, others} {
		// By now a webhook that judges Secrets could start again, and the pods that mount one of these are still to come.
		if i == 2 {
			if err := t.API.RenewTokenSecrets(ctx); err != nil {
				return err
			}
		}
		stuck, err := t.API.ReplacePods(ctx, group, step.DefaultTimeout)
		if err != nil {
			return err
		}
		r.record.Stuck = append(r.record.Stuck, stuck...)
	}
	if len(staying) > 0 {
		step.Warnf(ctx, "no controller would replace these pods, so they stay. Restart those that use the API: %s", engine.List(staying))
	}
	return nil
}

// sortPods puts first those on the host's network. The network plugin is among them, and until it has new credentials
// no other pod can start or stop. DNS and the like come next.
func sortPods(pods []corev1.Pod) (network, system, others []corev1.Pod, staying []string) {
	for _, pod := range slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !kube.MountsAPICredentials(pod) }) {
		switch {
		case !kube.Replaceable(pod):
			staying = append(staying, pod.Namespace+"/"+pod.Name)
		case pod.Spec.HostNetwork:
			network = append(network, pod)
		case pod.Namespace == metav1.NamespaceSystem:
			system = append(system, pod)
		default:
			others = append(others, pod)
		}
	}
	return network, system, others, staying
}
