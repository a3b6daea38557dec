package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

// unnamed rewrites the release's file without a provider, and with nodes at a closed port of this machine.
func (f folder) unnamed(keys string) {
	const text = `clusters:
  old: {nodes: ["127.0.0.1:9"], ssh: {boot_wait: 1ms, config_file: none}, rancher: {}KEYS}
  new: {nodes: ["127.0.0.2:9"], ssh: {boot_wait: 1ms, config_file: none}, certificate: {dns_names: [new.test]}, rancher: {}KEYS}`
	require.NoError(f, os.WriteFile(config.DefaultFile, []byte(strings.ReplaceAll(text, "KEYS", keys)), 0o600))
}

func TestAStateDirectoryKeepsItsEngineAndVersions(t *testing.T) {
	f := released(t)
	f.unnamed("")
	const onRKE = `provider +rke v1\.32\.6\n(?s:.*)rancher +2\.11\.3`
	assert.Regexp(t, onRKE, f.run(exitOK, "validate", "--only", "old"))
	assert.Regexp(t, `provider +rke2 v1\.35\.7\n(?s:.*)rancher +2\.14\.3`, f.run(exitOK, "validate", "--only", "new"))

	assert.Contains(t, f.run(exitError, "validate", "--only", "old", "--rancher-version", "2.14"), "does not run on RKE")
	assert.Contains(t, f.run(exitError, "validate", "--only", "new", "--docker-source", "distro"), "does not apply to provider rke2")

	f.shell("cp -r .bootstrap/old .bootstrap/" + config.DefaultClusterName)
	assert.Contains(t, f.run(exitOK, "init", "-f", "-", "--node-ips", "127.0.0.1"), "provider: rke\n")

	// As a run that was killed while it installed Docker leaves it. A plan rewrites the stored versions.
	f.shell("rm .bootstrap/old/cluster.rkestate")
	assert.Regexp(t, onRKE, f.run(exitOK, "validate", "--only", "old"))
	assert.Contains(t, f.run(exitError, "plan", "--only", "old"), "127.0.0.1:9")
	assert.Regexp(t, onRKE, f.run(exitOK, "validate", "--only", "old"))

	f.shell("rm -r .bootstrap")
	assert.Regexp(t, `provider +rke2 `, f.run(exitOK, "validate", "--only", "old"))
}

// Only a restore that has the backup's engine and versions gets as far as the nodes.
func TestABackupNamesItsEngine(t *testing.T) {
	f := released(t)
	restore := func(cluster string, args ...string) string {
		return f.run(exitError, append([]string{"restore", "--yes", "--only", cluster}, args...)...)
	}
	f.unnamed("")
	assert.Contains(t, restore("new", "old.tar.gz"), "built with rke, and the provider is rke2")

	f.shell("rm -r .bootstrap")
	assert.Contains(t, restore("old", "old.tar.gz"), "127.0.0.1:9")
	assert.Contains(t, restore("new", "new.tar.gz"), "127.0.0.2:9")
	assert.Contains(t, restore("old", "old.tar.gz", "--provider", "rke2"), "the provider is rke2")

	// Only beside RKE's Kubernetes does this version have a patch number.
	f.unnamed(", tools: {kubectl: 1.32}")
	assert.Contains(t, restore("old", "old.tar.gz"), "127.0.0.1:9")
	assert.Contains(t, restore("new", "new.tar.gz"), "1.32 has no patch number")
	assert.Contains(t, f.run(exitError, "up", "--only", "old"), "1.32 has no patch number")
}

func TestAPlanAsksNoMachineOfAHeldCluster(t *testing.T) {
	var asked atomic.Bool
	machine := httptest.NewUnstartedServer(nil)
	machine.Config.ConnState = func(net.Conn, http.ConnState) { asked.Store(true) }
	machine.Start()
	defer machine.Close()
	offline(t, "")
	f := folder{t}
	f.shell("ssh-keygen -q -t ed25519 -N '' -f key")
	require.NoError(t, os.WriteFile(config.DefaultFile, fmt.Appendf(nil, `environments: {prod: {continuous_delivery: false, clusters: {
  c: {nodes: [%q], ssh: {key_path: key, config_file: none, boot_wait: 1ms, timeout: 1s}}}}}`, machine.Listener.Addr()), 0o600))

	assert.Contains(t, f.run(exitOK, "plan"), "held")
	assert.False(t, asked.Load())
	f.run(exitError, "plan", "--only", "prod")
	assert.True(t, asked.Load())
}

func TestABundleForRKEAlonePicksIt(t *testing.T) {
	const hyperkube, runtime = "docker.io/rancher/hyperkube:v1.32.6-rancher1", "docker.io/rancher/rke2-runtime:v1.35.7-rke2r1"
	process, _ := offline(t, "")
	folder{t}.unnamed("")
	for names, want := range map[string]string{hyperkube: "rke", runtime: "rke2", hyperkube + " " + runtime: "rke2", "": "rke2"} {
		a := newApp(process)
		a.Bundle = &bundle.Bundle{}
		for name := range strings.FieldsSeq(names) {
			a.Bundle.Images = append(a.Bundle.Images, bundle.Image{Name: name})
		}
		a.startOutput()
		require.NoError(t, a.WithSelection(func(s *run.Selection) error {
			assert.Equal(t, want, s.Targets[0].Provider, names)
			return nil
		}))
	}
}
