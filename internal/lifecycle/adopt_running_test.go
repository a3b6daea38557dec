package lifecycle

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
)

func TestADescriptionHoldsNoSecretAndReadsBackTheSame(t *testing.T) {
	settings := func() map[string]any {
		return map[string]any{"etcd-s3-secret-key": "hunter1", "etcd-s3-proxy": "http://me:hunter2@proxy.example.com", "debug": true,
			"kube-apiserver-arg": []any{"v=2", "oidc-client-secret=hunter3"}, "write-kubeconfig-mode": "0644", "etcd-snapshot-name": "no"}
	}
	values := func() map[string]any {
		return map[string]any{"tls": nil, "replicas": 1.0, "note": "env::HOME", "extraEnv": []any{map[string]any{"name": "SMTP_PASSWORD", "value": "hunter4"}}}
	}
	folder := t.TempDir()
	r := &Running{provider: "rke2", path: filepath.Join(folder, "prod.yaml"), Discovery: &engine.Discovery{
		Version: "v1.35.7+rke2r1", Settings: settings(), Secrets: []string{"hunter1", "oidc-client-secret=hunter3"},
		Nodes: []config.Node{{Name: "one", Address: "203.0.113.1", InternalAddress: "10.0.0.1", Roles: []string{"etcd", "controlplane", "worker"}}},
	}}
	d, err := r.Describe([]byte("clusters: {rancher: {ssh: {user: ubuntu}}}"))
	require.NoError(t, err)
	described, mask := d.Clusters[config.DefaultClusterName], kube.NewMask()
	described.Rancher = &describedChart{Version: "2.15.3", Hostname: "r.example.com", Values: values()}
	described.Certificate = &describedCertificate{DNSNames: []string{"r.example.com"}, IngressOnly: true,
		Issuer: map[string]string{"name": "rancher", "kind": "Issuer", "group": "cert-manager.io"}}
	_, err = r.refer("rke2", r.Settings, mask)
	require.NoError(t, err)
	mask.AddValues(values())
	_, err = r.refer("rancher", described.Rancher.Values, mask)
	require.NoError(t, err)

	text, err := d.YAML()
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter")
	assert.NotContains(t, string(text), "docker")
	assert.Len(t, r.Notes, 1)
	assert.FileExists(t, filepath.Join(folder, "prod.secrets", ".gitignore"))
	require.NoError(t, os.WriteFile(r.path, text, 0o600))
	loaded, err := config.Load(&config.Input{File: r.path}, config.Process{Dir: folder, Providers: registry.Rules(), Pins: d.Pins,
		LookupEnv: func(string) (string, bool) { return "", false }})
	require.NoError(t, err, string(text))
	c := loaded.Clusters[0]
	got, err := c.RKE2.Values()
	require.NoError(t, err)
	assert.Equal(t, settings(), got)
	got, err = c.Rancher.Values.Values()
	require.NoError(t, err)
	assert.Equal(t, values(), got)
	assert.Equal(t, r.Nodes, c.Nodes)
}
