package rke2

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func driverIn(t *testing.T) driver {
	dir, err := state.Open(t.TempDir(), "test")
	require.NoError(t, err)
	return driver{engine.Machines{State: dir}}
}

func TestTheStateFile(t *testing.T) {
	d := driverIn(t)
	var hidden []string
	d.Hide = func(secret string) { hidden = append(hidden, secret) }
	_, err := d.Credentials(t.Context())
	require.ErrorContains(t, err, "there is no cluster yet")

	require.NoError(t, d.save(&record{Token: testToken}))
	assert.Equal(t, []string{testToken.server, testToken.forAgents()}, hidden)
	_, err = d.Version(t.Context())
	require.ErrorIs(t, err, engine.ErrUnfinished)

	settled := running(t, "sca", "{}").stored
	require.NoError(t, d.save(settled))
	loaded, err := d.loadBuilt()
	require.NoError(t, err)
	assert.Equal(t, settled, loaded)

	for text, want := range map[string]string{
		`{"format": 2, "token": {}}`:   "a newer bootstrap",
		`{"format": 1, "token": "secr`: "is damaged",
		`{"format": 1}`:                "no token",
	} {
		require.NoError(t, d.State.Write(StateFile, []byte(text)))
		_, err := d.Identity(t.Context())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secr")
	}
}

// A cluster that exists has these on its nodes, so they can never change.
func TestDerivedSecretsAreStable(t *testing.T) {
	assert.Equal(t, "403112d8fa66a87a9eb12f5d4b9173c31c4d61149d6c62e5dc6f54159464e785", testToken.forAgents())
	assert.Equal(t, "891e30678cfb89b3d578d6cc891fad541f388c497447742bfef3cdb577ae0699", testToken.forNode("n1"))
	assert.NotEqual(t, newToken(), newToken())
}

func TestPullRebuildsTheRecordFromTheNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := running(t, rapid.StringMatching(`s[sc]{0,2}a?`).Draw(t, "kinds"), "{cni: cilium, service-cidr: 10.96.0.0/12}")
		pulled, err := recordOf(append(o.machines, blankMachine(9, 's')))
		require.NoError(t, err)
		pulled.Format = recordFormat
		require.Equal(t, o.stored, pulled.sorted())
	})

	o := running(t, "sa", "{}")
	o.machines[1].seen["version"] = []string{"v1.34.9+rke2r1"}
	pulled, err := recordOf(o.machines)
	require.NoError(t, err)
	assert.Equal(t, "v1.34.9+rke2r1", pulled.Version, "the upgrade has not ended")

	delete(o.machines[0].config, keyAgentToken)
	_, err = recordOf(o.machines)
	assert.ErrorContains(t, err, "that bootstrap has built")
}
