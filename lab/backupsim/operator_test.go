package backupsim

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// The mistakes that a client can make must cost what they cost with the real operator.
func TestItIsAsStrictAsTheRealOne(t *testing.T) {
	server := kubetest.Start(t)
	for _, args := range [][]string{{"../parts/charts/rancher-backup-crd"}, {"../parts/charts/rancher-backup", "-s", "templates/resourcesets.yaml"}} {
		helm := exec.CommandContext(t.Context(), lab.Tool(t, "helm"), append([]string{"template", "--kube-version", "1.32.0"}, args...)...)
		helm.Env = []string{"HOME=" + t.TempDir()}
		text, err := helm.Output()
		require.NoError(t, err)
		server.Apply(t, string(text))
		server.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	}
	server.Kubectl(t, "create", "namespace", "cattle-system")
	server.Kubectl(t, "create", "secret", "generic", "key", "--from-literal", `encryption-provider-config.yaml={apiVersion: apiserver.config.k8s.io/v1,
		kind: EncryptionConfiguration, resources: [{resources: [secrets], providers: [{aesgcm: {keys: [{name: a, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}]}]}`)
	o := New(server.Config, "default", t.TempDir())
	secret := func(verb ...string) { server.Kubectl(t, append([]string{"-n", "cattle-system"}, verb...)...) }
	backUp := func(set string) string {
		r := request{}
		r.Name, r.Spec.ResourceSetName, r.Spec.EncryptionConfigSecretName = set, "rancher-resource-set-"+set, "key"
		done, err := o.backUp(t.Context(), r)
		require.NoError(t, err)
		return done.Filename
	}
	restore := func(file, key string, prune *bool) (secrets string, _ error) {
		r := request{}
		r.Spec.BackupFilename, r.Spec.EncryptionConfigSecretName, r.Spec.Prune = file, key, prune
		_, err := o.restore(t.Context(), r)
		return server.Kubectl(t, "-n", "cattle-system", "get", "secrets", "-o", "jsonpath={.items[*].metadata.name}"), err
	}
	secret("create", "secret", "generic", "earlier")
	basic, full := backUp("basic"), backUp("full")
	secret("delete", "secret", "earlier")
	secret("create", "secret", "generic", "later")

	got, err := restore(basic, "key", new(false))
	require.Equal(t, "later", got, err)
	_, err = restore(full, "", new(false))
	require.ErrorContains(t, err, "error decrypting")
	got, err = restore(full, "key", new(false))
	require.Equal(t, "earlier later", got, err)
	got, err = restore(full, "key", nil)
	require.Equal(t, "earlier", got, err)
}
