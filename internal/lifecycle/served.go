package lifecycle

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

func pullCertificate(ctx context.Context, t *cluster.Target) error {
	if _, err := t.API.Identity(ctx); err != nil {
		step.Warnf(ctx, "the ingress's CA and the charts' versions need the API: repair it with `bootstrap up --until kubernetes`, and pull again")
		return nil
	}
	if t.Rancher != nil {
		if err := playbook.For(t).Password().DropStale(ctx); err != nil {
			return err
		}
	}
	if t.Certificate.Own.Cert == t.State.Path(state.AdoptedCertificate) {
		_, err := keepServedCertificate(ctx, t)
		return err
	}
	if !t.Certificate.Generated() {
		return nil
	}
	pulled, err := t.IngressSecret().Authority(ctx)
	if pulled == nil {
		return err
	}
	return t.Certificate.TakeUp(pulled)
}

// keepServedCertificate stores what the ingress serves, with its key and the root that Rancher publishes.
// It returns the chain, or nothing if the ingress has no certificate of its own.
func keepServedCertificate(ctx context.Context, t *cluster.Target) ([]byte, error) {
	where := t.IngressSecret()
	served, err := t.API.Secret(ctx, where.Namespace, where.Name)
	if served == nil {
		return nil, err
	}
	root, err := rancher.PublishedRoot(ctx, t.API)
	if err != nil {
		return nil, err
	}
	chain, end := served.Data[corev1.TLSCertKey], []byte("\n")
	return chain, t.State.Write(state.AdoptedCertificate, slices.Concat(chain, end, root, end, served.Data[corev1.TLSPrivateKeyKey]))
}
