package rke

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/rancher/rke/pki/cert"
	v3 "github.com/rancher/rke/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// nodeCopy is the state on each control-plane node, for when the API is down. Those nodes hold its keys anyway.
const nodeCopy = "/etc/kubernetes/bootstrap.rkestate"

// publish leaves the stored state where a colleague can pull it: in RKE's own Secret, and on the control-plane nodes.
func (e *Engine) publish(ctx context.Context, api *kube.Cluster) error {
	text, _, err := e.State.Read(state.RKEState)
	if err != nil {
		return err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return err
	}
	return errors.Join(
		kube.Retry(ctx, engine.ElectionTime, func() error {
			return api.PutSecret(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: cluster.FullStateSecretName},
				Data: map[string][]byte{cluster.FullStateSecretName: compact.Bytes()}})
		}),
		parallel.EachDo(ctx, e.WithRole(config.RoleControlPlane), func(ctx context.Context, node host.Node) error {
			return node.SSH.Upload(ctx, ssh.Upload{Path: nodeCopy, Mode: 0o600, Root: true, Content: bytes.NewReader(text), Size: int64(len(text))})
		}))
}

// Pull replaces the stored state with the cluster's, and only reads there. It needs root on one control-plane node.
func (e *Engine) Pull(ctx context.Context) error {
	var errs []error
	for _, node := range e.WithRole(config.RoleControlPlane) {
		pulled, err := e.pullFrom(ctx, node)
		if err == nil {
			return e.Import(ctx, pulled)
		}
		errs = append(errs, fmt.Errorf("%s: %w", node.Name, err))
	}
	return errors.Join(errs...)
}

func (e *Engine) pullFrom(ctx context.Context, node host.Node) ([]byte, error) {
	keys, err := node.SSH.Run(ctx, ssh.Command{Root: true, Script: `cd /etc/kubernetes/ssl 2>/dev/null && cat kube-ca.pem kube-ca-key.pem || true`})
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(keys.Stdout, keys.Stdout)
	if err != nil {
		return nil, fail.Hint(errors.New("it holds no Kubernetes CA and key"), "Give the nodes of a cluster that RKE has built. For one of RKE2, add `--provider rke2`.")
	}
	text, err := stateInAPI(ctx, node, ca)
	if err != nil {
		step.Warnf(ctx, "the API does not give the state, so the copy on %s is used: %v", node.Name, err)
		copied, copyErr := node.SSH.Run(ctx, ssh.Command{Root: true, Script: "cat " + nodeCopy})
		if copyErr != nil {
			return nil, fail.Hint(err, "The node has no copy either. Repair the API, or get the state directory from whoever built the cluster.")
		}
		text = copied.Stdout
	}
	if found, err := e.IdentityIn(ctx, text); err != nil || !bytes.Equal(found, cert.EncodeCertPEM(ca.Leaf)) {
		return nil, cmp.Or(err, errors.New("the state in the cluster has another CA than the node"))
	}
	return text, nil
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
	through := engine.Site{Nodes: []host.Node{node}}
	api := kube.New(func(context.Context) (*rest.Config, error) {
		return through.RESTConfigWith(rest.TLSClientConfig{ServerName: engine.APIServerName,
			CAData: cert.EncodeCertPEM(ca.Leaf), CertData: cert.EncodeCertPEM(admin), KeyData: cert.EncodePrivateKeyPEM(key)}), nil
	})
	secret, err := api.Secret(ctx, metav1.NamespaceSystem, cluster.FullStateSecretName)
	if secret != nil {
		return secret.Data[cluster.FullStateSecretName], nil
	} else if err != nil {
		return nil, err
	}
	clients, err := api.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	older, err := clients.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, cluster.FullStateConfigMapName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return []byte(older.Data[cluster.FullStateConfigMapName]), nil
}

// Import stores the text of an RKE state from elsewhere, without its SSH settings. It never replaces another cluster's.
func (e *Engine) Import(ctx context.Context, text []byte) error {
	imported, err := parseState(ctx, text)
	if err != nil {
		return err
	}
	if err := e.shared().Expect(ctx, caOf(imported)); err != nil {
		return err
	}
	for _, half := range []cluster.State{imported.DesiredState, imported.CurrentState} {
		if settings := half.RancherKubernetesEngineConfig; settings != nil {
			settings.BastionHost, settings.SSHKeyPath, settings.SSHCertPath, settings.SSHAgentAuth = v3.BastionHost{}, "", "", false
			settings.RotateCertificates, settings.RotateEncryptionKey, settings.Restore = nil, false, v3.RestoreConfig{}
			for i := range settings.Nodes {
				node := &settings.Nodes[i]
				node.SSHKey, node.SSHKeyPath, node.SSHCert, node.SSHCertPath = "", "", "", ""
			}
		}
	}
	return e.save(imported)
}

// Version returns RKE's name for the Kubernetes version in the stored state.
func (e *Engine) Version(ctx context.Context) (string, error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return "", err
	}
	return stored.DesiredState.RancherKubernetesEngineConfig.Version, nil
}
