package rke

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/rancher/rke/pki/cert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Pull replaces the stored state with the cluster's, and only reads there. It needs root on one control-plane node.
func (e *Engine) Pull(ctx context.Context) error {
	var errs []error
	for _, node := range e.WithRole(config.RoleControlPlane) {
		pulled, err := e.pullFrom(ctx, node)
		if err == nil {
			return e.replaceWith(ctx, pulled)
		}
		errs = append(errs, fmt.Errorf("%s: %w", node.Name, err))
	}
	return errors.Join(errs...)
}

func (e *Engine) pullFrom(ctx context.Context, node host.Node) (*stateCopy, error) {
	keys, err := node.SSH.Run(ctx, ssh.Command{Root: true, Script: `cd /etc/kubernetes/ssl 2>/dev/null && cat kube-ca.pem kube-ca-key.pem || true`})
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(keys.Stdout, keys.Stdout)
	if err != nil {
		return nil, fail.Hint(errors.New("it holds no Kubernetes CA and key"), "Give the nodes of a cluster that RKE has built. For one of RKE2, add `--provider rke2`.")
	}
	onNode := copyOn(ctx, node, cert.EncodeCertPEM(ca.Leaf))
	text, err := stateInAPI(ctx, node, ca)
	if err != nil && onNode == nil {
		return nil, fail.Hint(err, "The node has no copy either. Repair the API, or get the state directory from whoever built the cluster.")
	} else if err != nil {
		step.Warnf(ctx, "the API does not give the state, so the copy on %s is used: %v", node.Name, err)
		return onNode, nil
	}
	inAPI, err := parseCopy(ctx, text, cert.EncodeCertPEM(ca.Leaf))
	if err != nil {
		return nil, err
	}
	return newest(inAPI, onNode), nil
}

// stateInAPI signs itself an administrator's certificate with the node's CA. It is never stored.
func stateInAPI(ctx context.Context, node host.Node, ca tls.Certificate) ([]byte, error) {
	caKey, isRSA := ca.PrivateKey.(*rsa.PrivateKey)
	if !isRSA {
		return nil, errors.New("the CA's key is not RSA")
	}
	admin, key, err := pki.GenerateSignedCertAndKey(ca.Leaf, caKey, false, pki.KubeAdminCertName, nil, nil, []string{pki.KubeAdminOrganizationName})
	if err != nil {
		return nil, err
	}
	api := engine.APIOn(node, rest.TLSClientConfig{ServerName: engine.APIServerName,
		CAData: cert.EncodeCertPEM(ca.Leaf), CertData: cert.EncodeCertPEM(admin), KeyData: cert.EncodePrivateKeyPEM(key)})
	secret, err := api.Secret(ctx, metav1.NamespaceSystem, cluster.FullStateSecretName)
	if secret != nil {
		return secret.Data[cluster.FullStateSecretName], nil
	} else if err != nil {
		return nil, err
	}
	older, err := configMapText(ctx, api, cluster.FullStateConfigMapName)
	return []byte(older), err
}

// replaceWith never replaces another cluster's state.
func (e *Engine) replaceWith(ctx context.Context, pulled *stateCopy) error {
	if err := e.shared().Expect(ctx, identityOf(caOf(pulled.FullState))); err != nil {
		return err
	}
	text, err := pulled.text()
	if err != nil {
		return err
	}
	return e.State.Write(StateFile, text)
}

// Version returns RKE's name for the Kubernetes version in the stored state.
func (e *Engine) Version(ctx context.Context) (string, error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return "", err
	}
	return stored.DesiredState.RancherKubernetesEngineConfig.Version, nil
}
