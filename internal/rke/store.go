package rke

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// RKE's state has two halves. The desired half holds the keys, and is saved before any node is touched.
// RKE fills in the current half when the control plane is up, before the workers and add-ons. We store it only
// when the whole run has succeeded, so that it says what the cluster was last completely brought to.

// load returns nil when there is no state. RKE would answer a damaged file with a new CA, so it is checked here.
func (e *Engine) load(ctx context.Context) (*cluster.FullState, error) {
	return e.loadThrough(ctx, &lastRead{})
}

// lastRead spares checking the same thirty RSA keys for every step that wants one certificate.
type lastRead struct {
	sync.Mutex
	text   []byte
	stored *cluster.FullState
}

// peek is load for callers that change nothing in the result.
func (e *Engine) peek(ctx context.Context) (*cluster.FullState, error) {
	return e.loadThrough(ctx, &e.read)
}

func (e *Engine) loadThrough(ctx context.Context, last *lastRead) (*cluster.FullState, error) {
	text, found, err := e.State.Read(StateFile)
	if !found {
		return nil, err
	}
	last.Lock()
	defer last.Unlock()
	if last.stored == nil || !bytes.Equal(text, last.text) {
		last.text = text
		if last.stored, err = parseState(ctx, text); err != nil {
			return nil, e.State.Damaged(StateFile, err)
		}
	}
	return last.stored, nil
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
		return nil, e.NoCluster(StateFile)
	}
	return nil, engine.ErrUnfinished
}

// A stateCopy is the state as one place has it: RKE's own format, with keys that RKE ignores and drops.
type stateCopy struct {
	lineage
	*cluster.FullState
}

// A lineage orders the copies of one cluster's state. It is zero in one that RKE has written.
type lineage struct {
	Revision int64 `json:"bootstrapRevision,omitempty"`
	// Abandoned holds the digests of the desired halves of runs that were cut off, and that this copy comes after.
	Abandoned []string `json:"bootstrapAbandoned,omitempty"`
}

func lineageOf(text []byte) (found lineage) {
	_ = json.Unmarshal(text, &found) // parseState reports damage
	return found
}

// revisionsPerChange puts a new change after an earlier one's end, which a kill may have left in one folder alone.
const revisionsPerChange = 1000

// followedBy returns the next copy. A change comes after this copy whatever the clock says, and otherwise has the time
// for its revision, so that a restore into an empty folder also comes after what went before.
func (c *stateCopy) followedBy(next *cluster.FullState, now time.Time) *stateCopy {
	after := &stateCopy{lineage{Revision: c.Revision + 1}, next}
	if !built(c.FullState) || !built(next) || !sameHalf(c.DesiredState, next.DesiredState) {
		after.Revision = max(c.Revision+revisionsPerChange, now.UnixMilli())
	}
	if built(c.FullState) && !sameHalf(c.DesiredState, c.CurrentState) {
		after.Abandoned = slices.Compact(append(slices.Clone(c.Abandoned), digestOf(c.DesiredState)))
	}
	return after
}

func (e *Engine) save(stored *cluster.FullState) error {
	text, err := e.encode(stored)
	if err != nil {
		return err
	}
	return e.State.Write(StateFile, text)
}

// encode returns the text of the copy that follows the stored one.
func (e *Engine) encode(stored *cluster.FullState) ([]byte, error) {
	// A damaged file is replaced as a missing one is.
	text, _, _ := e.State.Read(StateFile)
	before := &stateCopy{lineage: lineageOf(text)}
	before.FullState, _ = e.peek(context.Background())
	return before.followedBy(stored, time.Now()).text()
}

func (c *stateCopy) text() ([]byte, error) {
	// Every folder has the same text of one revision, however it came by it.
	dropRunSettings(c.FullState)
	// RKE notes where it wrote a kubeconfig, and never reads the note. The directory must hold no path of this machine.
	for _, b := range []certificateBundle{c.DesiredState.CertificatesBundle, c.CurrentState.CertificatesBundle} {
		if admin, ok := b[pki.KubeAdminCertName]; ok {
			admin.ConfigPath = ""
			b[pki.KubeAdminCertName] = admin
		}
	}
	return json.MarshalIndent(c, "", "  ")
}

// built reports whether a run of RKE has ever finished.
func built(stored *cluster.FullState) bool {
	return stored != nil && stored.CurrentState.RancherKubernetesEngineConfig != nil
}
