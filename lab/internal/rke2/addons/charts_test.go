package addons

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDefaultCertificateIsSetOnlyByEachChartsOwnKey(t *testing.T) {
	const nginx, traefik = "controller: {extraArgs: {default-ssl-certificate: kube-system/leaf}}", "tlsStore: {default: {defaultCertificate: {secretName: leaf}}}"
	render := func(chart, values string) string {
		manifest, err := Cluster{}.render(chart, values)
		require.NoError(t, err)
		return string(manifest)
	}
	assert.Contains(t, render("rke2-ingress-nginx", nginx), "--default-ssl-certificate=kube-system/leaf")
	assert.Contains(t, render("rke2-traefik", traefik), `{"defaultCertificate":{"secretName":"leaf"}}`)
	assert.NotContains(t, render("rke2-ingress-nginx", traefik), "leaf")
	assert.NotContains(t, render("rke2-traefik", nginx), "leaf")
	assert.NotContains(t, render("rke2-traefik", "tlsstore: {default: {defaultCertificate: {secretName: leaf}}}"), "leaf")
}
