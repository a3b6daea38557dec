package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/support/supporttest"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func (u user) supportBundle(t *testing.T) supporttest.Bundle {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	require.Equal(t, path+"\n", u.run(t, 0, "support-bundle", path).stdout)
	return supporttest.Open(t, path)
}

func TestSupportBundleOfAnExistingClusterAndOfOneThatIsDown(t *testing.T) {
	api := kubetest.Start(t)
	secrets := []string{"by&reference", "a-literal-value", api.Config.BearerToken, "of-the-proxy"}
	u := newUser(t, nil).with("VALUE=" + secrets[0])
	u.write(t, "web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")
	u.write(t, "web/templates/values.yaml", valuesChart)
	u.write(t, "bootstrap.yaml", `clusters:
  old:
    kube_config: `+api.Kubeconfig+`
    addons: [{id: web, use: helm, with: {chart: ./web, namespace: web, values: {a: "env::VALUE", password: `+secrets[1]+`, b: unnamed-value}}}]
  down: {nodes: ["127.0.0.1:9"], proxy: {http: "http://me:`+secrets[3]+`@127.0.0.1:9"}}
`)
	u.run(t, 0, "up", "--only", "old")
	for _, secret := range secrets {
		u.write(t, ".bootstrap/old/logs/0-"+secret[:2]+".log", supporttest.Leak(secret))
	}
	before := api.Kubectl(t, "get", "secrets,configmaps", "--all-namespaces", "--field-selector", "metadata.namespace!=kube-system", "-o", "yaml")

	b := u.supportBundle(t)
	b.RequireNone(t, append(secrets, "unnamed-value")...)
	require.JSONEq(t, `[{"name": "web", "namespace": "web", "chart": "web", "version": "1.0.0", "revision": 1, "status": "deployed"}]`, b.Members["clusters/old/kubernetes/releases.json"])
	require.Contains(t, b.Under("clusters/old/state/logs/"), "release web/web")
	require.Contains(t, b.Members["clusters/down/checks.json"], `"check": "ssh"`)
	require.Contains(t, b.Errors(), "clusters/down/nodes/127.0.0.1/ssh")
	for name := range b.Errors() {
		require.True(t, strings.HasPrefix(name, "clusters/down/"), name)
	}
	require.Equal(t, before, api.Kubectl(t, "get", "secrets,configmaps", "--all-namespaces", "--field-selector", "metadata.namespace!=kube-system", "-o", "yaml"))

	require.Contains(t, u.run(t, 1, "support-bundle", "bootstrap.yaml").stderr, "exists already")
	require.Contains(t, u.run(t, 1, "support-bundle", "--max-size", "0").stderr, "out of range")
	written, err := os.ReadDir(u.dir)
	require.NoError(t, err)
	require.Len(t, written, 3, "the file, the chart and the state")
}
