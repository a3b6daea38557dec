package rancher

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	trustSecret = "tls-ca"
	trustKey    = "cacerts.pem"
)

// PublishedRoot returns the PEM that Rancher gives its agents, or nothing.
func PublishedRoot(ctx context.Context, api *kube.Cluster) ([]byte, error) {
	secret, err := api.Secret(ctx, Namespace, trustSecret)
	if secret == nil {
		return nil, err
	}
	return secret.Data[trustKey], nil
}

// Trust is the step that publishes the root. It never changes it: every agent pins a checksum of those bytes.
type Trust struct {
	API    *kube.Cluster
	Source *certs.Source
}

// TrustState is the published Secret and our identity, each nil when absent.
type TrustState struct {
	identity  *certs.Identity
	published *corev1.Secret
}

// Observe goes on without an Authority, so that a lost one is refused before a new one is made.
func (t *Trust) Observe(ctx context.Context) (seen TrustState, err error) {
	if seen.identity, err = t.Source.Identity(); err != nil && !errors.Is(err, certs.ErrNoAuthority) {
		return seen, err
	}
	seen.published, err = t.API.Secret(ctx, Namespace, trustSecret)
	return seen, err
}

// Diff refuses a root other than the published one.
func (t *Trust) Diff(seen TrustState) (step.Diff, error) {
	var diff step.Diff
	if seen.published == nil {
		if seen.identity == nil || seen.identity.Root != nil {
			diff.Add(step.Create, "Secret "+Namespace+"/"+trustSecret, "the root that Rancher's agents trust")
		}
		return diff, nil
	}
	roots, err := certs.Parse(seen.published.Data[trustKey])
	if err != nil {
		return diff, fail.Hint(fmt.Errorf("key %s of Secret %s/%s: %w", trustKey, Namespace, trustSecret, err),
			"Delete that Secret, and bootstrap writes it again.")
	}
	if seen.identity != nil && seen.identity.Root != nil && slices.ContainsFunc(roots, seen.identity.Root.Equal) {
		return diff, nil
	}
	return diff, fail.Hint(fmt.Errorf("the agents of this Rancher trust the CA %q (%s), and the certificate would not come from it",
		roots[0].Subject.CommonName, certs.Fingerprint(roots[0])),
		"Restore %s from your backup or with `bootstrap state pull`, or give a certificate from that CA.",
		t.Source.State.Path(state.Authority))
}

// Apply writes the root alone.
func (t *Trust) Apply(ctx context.Context, seen TrustState) error {
	if seen.identity == nil {
		return certs.ErrNoAuthority
	}
	return t.API.PutSecret(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: trustSecret},
		Data:       map[string][]byte{trustKey: certs.Encode(seen.identity.Root)},
	})
}
