package rancher

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/helm"
)

func TestARancherWithItsOwnCAIsNotRestartedForPrivateCA(t *testing.T) {
	type values = map[string]any
	server := &Server{Source: newAuthority(t, "r").source, Release: &helm.Release{Chart: helm.Chart{Version: "2.15.3"}}}
	privateCA := func(given values) any {
		require.NoError(t, server.Adjust(t.Context(), values{}, given))
		return given[PrivateCAValue]
	}
	require.Nil(t, privateCA(values{}))
	require.Equal(t, true, privateCA(values{"tls": "external"}))
	require.Equal(t, true, privateCA(values{"ingress": values{"tls": values{"source": "secret"}}}))
}
