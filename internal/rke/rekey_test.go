package rke

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

func TestNewKeysShareNothingButTheIdentity(t *testing.T) {
	k := withKeys(t)
	stored, err := k.load(t.Context())
	require.NoError(t, err)
	identity, now := identityOf(caOf(stored)), time.Now()
	textOf := func(stored *cluster.FullState) []byte {
		text, err := json.Marshal(stored)
		require.NoError(t, err)
		return text
	}
	require.Zero(t, k.RekeyedIn(t.Context(), textOf(stored)))

	for round := range 2 {
		stored.CurrentState = stored.DesiredState
		old, before := stored.CurrentState, k.RekeyedIn(t.Context(), textOf(stored))
		require.NoError(t, renewAllKeys(t.Context(), stored, now.Add(time.Duration(round)*time.Minute)))
		fresh := stored.DesiredState
		require.ErrorIs(t, refuse(&Observation{stored: stored}), engine.ErrRekeying)
		require.True(t, k.RekeyedIn(t.Context(), textOf(stored)).After(before))
		found, err := k.IdentityIn(t.Context(), textOf(stored))
		require.NoError(t, err)
		require.Equal(t, identity, found)

		require.ElementsMatch(t, slices.Collect(maps.Keys(old.CertificatesBundle)), slices.Collect(maps.Keys(fresh.CertificatesBundle)))
		keys := map[string]bool{}
		for _, entry := range old.CertificatesBundle {
			keys[entry.KeyPEM] = true
		}
		for name, entry := range fresh.CertificatesBundle {
			require.False(t, keys[entry.KeyPEM], "%s has an old key, or another's", name)
			keys[entry.KeyPEM] = true
			require.Error(t, entry.Certificate.CheckSignatureFrom(old.CertificatesBundle[pki.CACertName].Certificate), name)
		}

		had, err := secretsKeysIn(old.EncryptionConfig)
		require.NoError(t, err)
		both, err := secretsKeysIn(fresh.EncryptionConfig)
		require.NoError(t, err)
		require.Equal(t, had, both[1:], "the old key stays until every Secret is written again")
		require.NotEqual(t, had[0].Secret, both[0].Secret)
		stored.DesiredState.EncryptionConfig, err = withFirstSecretsKey(fresh.EncryptionConfig)
		require.NoError(t, err)
		last, _ := secretsKeysIn(stored.DesiredState.EncryptionConfig)
		require.Equal(t, both[:1], last)
	}
}

// The servers' scheduled backups hold the file, so two texts of one state would undo each other's `up`.
func TestAPulledStateHasTheTextOfTheOriginal(t *testing.T) {
	k := withKeys(t)
	original, _, err := k.State.Read(StateFile)
	require.NoError(t, err)
	stored, err := k.load(t.Context())
	require.NoError(t, err)
	pulled, err := parseCopy(t.Context(), original, caOf(stored))
	require.NoError(t, err)
	text, err := pulled.text()
	require.NoError(t, err)
	require.Equal(t, string(original), string(text))
}
