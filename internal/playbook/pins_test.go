package playbook

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func TestAPullKeepsTheVersionsOfAddons(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	require.NoError(t, dir.Create())
	addons := map[string]string{"metrics/metrics-server": "3.11.0"}
	target := &Target{State: dir, pins: config.Pins{Rancher: "2.11.2", Addons: addons}}
	require.NoError(t, target.SavePins())

	require.NoError(t, target.SaveFoundPins(config.Pins{Rancher: "2.11.3"}))
	stored, err := readPins(dir)
	require.NoError(t, err)
	require.Equal(t, config.Pins{Rancher: "2.11.3", Addons: addons}, stored)
}
