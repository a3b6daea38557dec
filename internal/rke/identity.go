package rke

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Identity returns the fingerprint of the cluster's first CA, or nil when there is no cluster yet.
func (e *Engine) Identity(ctx context.Context) ([]byte, error) {
	stored, err := e.peek(ctx)
	if stored == nil {
		return nil, err
	}
	return identityOf(caOf(stored)), nil
}

// IdentityIn implements engine.Driver.
func (*Engine) IdentityIn(ctx context.Context, stateText []byte) ([]byte, error) {
	stored, err := parseState(ctx, stateText)
	if err != nil {
		return nil, err
	}
	return identityOf(caOf(stored)), nil
}

// IdentityOn goes by the Kubernetes CA that a node holds.
func (*Engine) IdentityOn(ctx context.Context, node host.Node) ([]byte, error) {
	result, err := node.SSH.RunBatched(ctx, ssh.Command{Script: `f=/etc/kubernetes/ssl/kube-ca.pem; [ ! -e $f ] || cat $f`})
	return identityOf(bytes.TrimSpace(result.Stdout)), err
}

// IsOn reports whether RKE has been set up on a node. The folder of its keys comes first and goes last.
func (*Engine) IsOn(ctx context.Context, node host.Node) (bool, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: `[ ! -d /etc/kubernetes/ssl ] || echo keys`})
	return seen.Has("keys"), err
}

// HasData implements engine.Driver.
func (*Engine) HasData(ctx context.Context, node host.Node) (bool, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: `[ ! -d /var/lib/etcd/member ] || echo etcd-data`})
	return seen.Has("etcd-data"), err
}

// identityOf takes a CA as PEM. One from a rekey has the first CA's fingerprint in its subject, so the identity outlasts
// the keys: half-changed nodes, a colleague's older state and older backups are all still this cluster's.
func identityOf(ca []byte) []byte {
	parsed := engine.ParseCertificate(ca)
	switch {
	case parsed == nil:
		return ca
	case isFromRekey(parsed):
		return []byte(parsed.Subject.SerialNumber)
	}
	return fmt.Appendf(nil, "%x", sha256.Sum256(parsed.Raw))
}

// rekeyedUnit marks the subject of such a CA.
const rekeyedUnit = "bootstrap rekey"

func isFromRekey(ca *x509.Certificate) bool {
	return slices.Contains(ca.Subject.OrganizationalUnit, rekeyedUnit)
}

// caOf returns the Kubernetes CA as PEM.
func caOf(stored *cluster.FullState) []byte {
	return []byte(stored.DesiredState.CertificatesBundle[pki.CACertName].CertificatePEM)
}
