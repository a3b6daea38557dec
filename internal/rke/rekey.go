package rke

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/rancher/rke/pki/cert"
	"github.com/rancher/rke/services"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// RKE's own rotation of the CA keeps the service-account key and the key for Secrets, and saves its state only halfway.
// So the keys are made here, and RKE only puts them on the nodes.

// NewKeys implements engine.Rekeyer. They go into the desired half, and the current half keeps the ones in use.
func (e *Engine) NewKeys(ctx context.Context) error {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return err
	}
	if err := renewAllKeys(ctx, stored, time.Now()); err != nil {
		return err
	}
	return e.announce(ctx, stored)
}

func renewAllKeys(ctx context.Context, stored *cluster.FullState, now time.Time) (err error) {
	if err := loadWholeTable(); err != nil {
		return err
	}
	ca, err := newCA(identityOf(caOf(stored)), now)
	if err != nil {
		return err
	}
	// Left to RKE, this would be the API server's TLS key.
	signing, err := cert.NewPrivateKey()
	if err != nil {
		return err
	}
	bundle, desired := certificateBundle{pki.CACertName: ca, pki.ServiceAccountTokenKeyName: {Key: signing}}, &stored.DesiredState
	if err := pki.GenerateRKERequestHeaderCACert(ctx, bundle, "", ""); err != nil {
		return err
	}
	if err := pki.GenerateRKEServicesCerts(ctx, bundle, *desired.RancherKubernetesEngineConfig, "", "", true); err != nil {
		return err
	}
	if desired.CertificatesBundle = bundle; keepsSecretsKey(stored) == "" {
		desired.EncryptionConfig, err = withNewSecretsKey(desired.EncryptionConfig) // an unfinished rekey may have written with its key
	}
	return err
}

func newCA(identity []byte, now time.Time) (pki.CertificatePKI, error) {
	key, err := cert.NewPrivateKey()
	if err != nil {
		return pki.CertificatePKI{}, err
	}
	template := engine.NewCATemplate(pkix.Name{CommonName: pki.CACertName, OrganizationalUnit: []string{rekeyedUnit}, SerialNumber: string(identity)}, now)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return pki.CertificatePKI{}, err
	}
	ca, err := x509.ParseCertificate(der)
	return pki.ToCertObject(pki.CACertName, "", "", ca, key, nil), err
}

// switchesCA reports a rekey between NewKeys and the end of SwitchKeys.
func switchesCA(stored *cluster.FullState) bool {
	return built(stored) && string(caOf(stored)) != stored.CurrentState.CertificatesBundle[pki.CACertName].CertificatePEM
}

// SwitchKeys implements engine.Rekeyer. RKE trusts one CA at a time, so all nodes change together.
func (e *Engine) SwitchKeys(ctx context.Context) error {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return err
	}
	members, err := e.members(ctx, stored)
	if err != nil {
		return err
	}
	step.Status(ctx, "putting the new keys on the nodes")
	err = e.withNodes(ctx, stored, members, func(ctx context.Context, c *cluster.Cluster, flags cluster.ExternalFlags) error {
		c.ForceDeployCerts = true
		return c.SetUpHosts(ctx, flags)
	})
	if err != nil {
		return err
	}
	step.Status(ctx, "restarting every service")
	err = parallel.EachDo(ctx, members, func(ctx context.Context, m member) error {
		return restartServices(ctx, m, servicesOf(m, stored.DesiredState.RancherKubernetesEngineConfig))
	})
	if err != nil {
		return err
	}
	for _, node := range e.WithRole(config.RoleControlPlane) {
		if err := engine.AwaitAPIOn(ctx, node, adminCredentials(stored)); err != nil {
			return err
		}
	}
	stored.CurrentState.CertificatesBundle = maps.Clone(stored.DesiredState.CertificatesBundle)
	stored.CurrentState.EncryptionConfig = stored.DesiredState.EncryptionConfig
	return e.announce(ctx, stored)
}

// withNodes has RKE connect to the nodes, with the keys of the desired half. It needs no API.
func (e *Engine) withNodes(ctx context.Context, stored *cluster.FullState, members []member,
	f func(context.Context, *cluster.Cluster, cluster.ExternalFlags) error,
) error {
	return e.withSession(ctx, stored, members, func(ctx context.Context, s *session) error {
		// RKE changes what it is given.
		own, err := cluster.ReadStateFile(ctx, s.statePath())
		if err != nil {
			return err
		}
		c, err := s.connect(ctx, own, s.dialers)
		if err != nil {
			return err
		}
		// RKE goes on without a node that does not answer.
		if len(c.InactiveHosts) > 0 {
			return fail.Hint(fmt.Errorf("%s's Docker does not answer", c.InactiveHosts[0].HostnameOverride), "Start it, and run this again.")
		}
		return f(ctx, c, s.flags)
	})
}

// restartServices takes etcd first, so that the others find it with the keys that they have.
func restartServices(ctx context.Context, m member, wanted []service) error {
	const script = `[ -z "$first" ] || docker restart --time 10 "$first"; docker restart --time 3 $others`
	env := map[string]string{"first": "", "others": ""}
	for _, s := range wanted {
		if s.name == services.EtcdContainerName {
			env["first"] = s.name
		} else {
			env["others"] += " " + s.name
		}
	}
	if _, err := m.SSH.Run(ctx, ssh.Command{Script: "set -e; " + script, Env: env, Root: true, LockName: host.EngineLockName}); err != nil {
		return fmt.Errorf("restarting the services on %s: %w", m.Name, err)
	}
	return nil
}

// ReplaceSecretsKey implements engine.Rekeyer. The API servers have written with the new key since SwitchKeys.
func (e *Engine) ReplaceSecretsKey(ctx context.Context, api *kube.Cluster) error {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return err
	}
	if keepsSecretsKey(stored) == "" {
		if err := api.RewriteSecrets(ctx); err != nil {
			return err
		}
		if err := e.dropOldSecretsKeys(ctx, stored); err != nil {
			return err
		}
	}
	// The Secret with the state has been left with the old keys until now, when its webhook works again.
	return e.publish(ctx, api)
}

func (e *Engine) dropOldSecretsKeys(ctx context.Context, stored *cluster.FullState) error {
	text, err := withFirstSecretsKey(stored.DesiredState.EncryptionConfig)
	if err != nil {
		return err
	}
	stored.DesiredState.EncryptionConfig, stored.CurrentState.EncryptionConfig = text, text
	members, err := e.members(ctx, stored)
	if err != nil {
		return err
	}
	err = e.withNodes(ctx, stored, members, func(ctx context.Context, c *cluster.Cluster, _ cluster.ExternalFlags) error {
		return c.DeployEncryptionProviderFile(ctx)
	})
	if err != nil {
		return err
	}
	for _, m := range members {
		if !m.Has(config.RoleControlPlane) {
			continue
		}
		step.Status(ctx, "restarting the API server on %s without the old key", m.Name)
		if err := restartServices(ctx, m, []service{{name: services.KubeAPIContainerName}}); err != nil {
			return err
		}
		if err := engine.AwaitAPIOn(ctx, m.Node, adminCredentials(stored)); err != nil {
			return err
		}
	}
	return e.announce(ctx, stored)
}

// KeysReplaced implements engine.Rekeyer.
func (e *Engine) KeysReplaced(ctx context.Context) (keys, keepsKey string, err error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return "", "", err
	}
	return "both CAs, every certificate and the service-account key", keepsSecretsKey(stored), nil
}

// RekeyedIn implements engine.Rekeyer.
func (*Engine) RekeyedIn(_ context.Context, stateText []byte) time.Time {
	// Every plan asks, and parseState would check some thirty RSA keys.
	var stored cluster.FullState
	_ = json.Unmarshal(stateText, &stored) // a damaged state has no CA
	if ca := engine.ParseCertificate(caOf(&stored)); ca != nil && isFromRekey(ca) {
		return ca.NotBefore
	}
	return time.Time{}
}
