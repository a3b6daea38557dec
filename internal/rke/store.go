package rke

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"

	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// RKE's state has two halves. The desired half holds the keys, and is saved before any node is touched.
// RKE fills in the current half when the control plane is up, before the workers and add-ons. We store it only
// when the whole run has succeeded, so that it says what the cluster was last completely brought to.

// load returns nil when there is no state. RKE would answer a damaged file with a new CA, so it is checked here.
func (e *Engine) load(ctx context.Context) (*cluster.FullState, error) {
	data, found, err := e.State.Read(state.RKEState)
	if !found {
		return nil, err
	}
	stored, err := parseState(ctx, data)
	if err != nil {
		return nil, e.State.Damaged(state.RKEState, err)
	}
	return stored, nil
}

// lastRead spares checking the same thirty RSA keys for every step that wants one certificate.
type lastRead struct {
	sync.Mutex
	text   []byte
	stored *cluster.FullState
}

// peek is load for callers that change nothing in the result.
func (e *Engine) peek(ctx context.Context) (*cluster.FullState, error) {
	text, found, err := e.State.Read(state.RKEState)
	if !found {
		return nil, err
	}
	e.read.Lock()
	defer e.read.Unlock()
	if e.read.stored == nil || !bytes.Equal(text, e.read.text) {
		e.read.text = text
		if e.read.stored, err = parseState(ctx, text); err != nil {
			return nil, e.State.Damaged(state.RKEState, err)
		}
	}
	return e.read.stored, nil
}

func parseState(ctx context.Context, data []byte) (*cluster.FullState, error) {
	stored, err := cluster.StringToFullState(ctx, string(data))
	if err != nil {
		return nil, err
	}
	desired := stored.DesiredState
	if desired.RancherKubernetesEngineConfig == nil {
		return nil, errors.New("it describes no cluster")
	}
	for _, name := range []string{pki.CACertName, pki.KubeAdminCertName, pki.ServiceAccountTokenKeyName} {
		if entry := desired.CertificatesBundle[name]; entry.CertificatePEM == "" || entry.Key == nil {
			return nil, fmt.Errorf("the certificate or key of %s is missing", name)
		}
	}
	encryption := desired.RancherKubernetesEngineConfig.Services.KubeAPI.SecretsEncryptionConfig
	if encryption != nil && encryption.Enabled && desired.EncryptionConfig == "" {
		return nil, errors.New("the key that encrypts Secrets is missing")
	}
	return stored, nil
}

// loadBuilt is load for operations on a cluster that must exist.
func (e *Engine) loadBuilt(ctx context.Context) (*cluster.FullState, error) {
	stored, err := e.load(ctx)
	switch {
	case err != nil || built(stored):
		return stored, err
	case stored == nil:
		return nil, e.NoCluster(state.RKEState)
	}
	return nil, engine.ErrUnfinished
}

func (e *Engine) save(stored *cluster.FullState) error {
	// RKE notes where it wrote a kubeconfig, and never reads the note. The directory must hold no path of this computer.
	for _, b := range []bundle{stored.DesiredState.CertificatesBundle, stored.CurrentState.CertificatesBundle} {
		if admin, ok := b[pki.KubeAdminCertName]; ok {
			admin.ConfigPath = ""
			b[pki.KubeAdminCertName] = admin
		}
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	return e.State.Write(state.RKEState, data)
}

// built reports whether a run of RKE has ever finished.
func built(stored *cluster.FullState) bool {
	return stored != nil && stored.CurrentState.RancherKubernetesEngineConfig != nil
}
