package operate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Pull rebuilds the state directory and the kubeconfig from the cluster. It changes nothing there.
func Pull(ctx context.Context, t *playbook.Target) error {
	if err := t.Engine.Pull(ctx); err != nil {
		return err
	}
	kubeconfig := t.Engine.LaptopKubeconfig()
	file, err := kubeconfig.Observe(ctx)
	if err == nil {
		err = kubeconfig.Apply(ctx, file)
	}
	if err != nil {
		return err
	}
	if _, err := t.API.Identity(ctx); err != nil {
		step.Warnf(ctx, "the ingress's CA and the charts' versions need the API: repair it with `bootstrap up --until kubernetes`, and pull again")
		return nil
	}
	if err := pullCertificate(ctx, t); err != nil {
		return err
	}
	return pullPins(ctx, t)
}

func pullCertificate(ctx context.Context, t *playbook.Target) error {
	if t.Certificate.Own.Cert == t.State.Path(state.AdoptedCertificate) {
		_, err := keepServedCertificate(ctx, t)
		return err
	}
	pulled, err := t.IngressSecret().Authority(ctx)
	if pulled == nil || !t.Certificate.Generated() {
		return err
	}
	// The file that is here may have the root's key, which the cluster has not.
	if ours, err := t.Certificate.Identity(); err == nil && ours.Root.Equal(pulled.Root) {
		return nil
	}
	text, err := pulled.Marshal()
	if err != nil {
		return err
	}
	return t.State.Write(state.Authority, text)
}

// keepServedCertificate stores what the ingress serves, with its key and the root that Rancher publishes.
// It returns the chain, or nothing if the ingress has no certificate of its own.
func keepServedCertificate(ctx context.Context, t *playbook.Target) ([]byte, error) {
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

func pullPins(ctx context.Context, t *playbook.Target) (err error) {
	pins := t.Pins()
	if pins.Kubernetes, err = t.Engine.Version(ctx); err != nil {
		return err
	}
	server, issuer, err := charts(ctx, t)
	if err != nil {
		return err
	}
	pins.Rancher, pins.CertManager = server.Version, issuer.Version
	return t.SaveFoundPins(pins)
}

func charts(ctx context.Context, t *playbook.Target) (server, issuer helm.Summary, err error) {
	if server, err = helm.Deployed(ctx, t.API, rancher.Namespace, rancher.Release); err == nil {
		issuer, err = helm.Deployed(ctx, t.API, certmanager.Namespace, certmanager.Namespace)
	}
	return server, issuer, err
}
