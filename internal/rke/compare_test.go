package rke

import (
	"fmt"
	"testing"
	"time"

	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// stateAt is a copy whose halves have the settings of two numbered runs.
func stateAt(desired, current int, revision int64) *stateCopy {
	half := func(run int) cluster.State {
		return cluster.State{RancherKubernetesEngineConfig: &v3.RancherKubernetesEngineConfig{ClusterName: fmt.Sprint("run ", run)}}
	}
	return &stateCopy{lineage{Revision: revision}, &cluster.FullState{DesiredState: half(desired), CurrentState: half(current)}}
}

// Runs from several folders, each cut off anywhere, must leave every folder able to find the last change that began.
func TestEveryFolderFindsTheNewestState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := stateAt(0, 0, 1)
		secret, onNode, folders := first, first, []*stateCopy{first, first, first}
		for run, runs := 1, rapid.IntRange(1, 8).Draw(t, "runs"); run <= runs; run++ {
			folder := &folders[rapid.IntRange(0, 2).Draw(t, "folder")]
			*folder = newest(secret, *folder, onNode)
			announced := (*folder).followedBy(&cluster.FullState{DesiredState: stateAt(run, 0, 0).DesiredState, CurrentState: (*folder).CurrentState}, time.Time{})
			finished := announced.followedBy(stateAt(run, run, 0).FullState, time.Time{})
			writes := []func(){
				func() { onNode = announced }, func() { *folder = announced },
				func() { secret = stateAt(run, run, 0) }, // RKE's own write
				func() { *folder = finished }, func() { secret = finished }, func() { onNode = finished },
			}
			made := rapid.IntRange(1, len(writes)).Draw(t, "writes before a kill")
			for _, write := range writes[:made] {
				write()
			}
			for _, ours := range folders {
				require.Equal(t, fmt.Sprint("run ", run), newest(secret, ours, onNode).DesiredState.RancherKubernetesEngineConfig.ClusterName)
			}
		}
	})
}

func TestAChangeByTheRKECommandIsNewerThanOurs(t *testing.T) {
	ours := stateAt(1, 1, 50)
	found := newest(stateAt(2, 2, 0), ours, stateAt(1, 1, 50))
	require.Equal(t, stateAt(2, 2, 51), found)
	require.Same(t, ours, newest(stateAt(1, 1, 0), ours, nil))
	require.Same(t, ours, newest(nil, ours, nil))
}

func TestAnUnsharedKeyForSecretsIsNeverReplaced(t *testing.T) {
	k, ours, theirs := configured(t, three), stateAt(2, 1, 2), stateAt(3, 3, 3)
	require.NoError(t, k.checkNothingLost(ours, theirs))
	ours.DesiredState.EncryptionConfig = "a new key"
	require.ErrorContains(t, k.checkNothingLost(ours, theirs), "holds a key for Secrets")
}
