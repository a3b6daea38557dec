package ranchhand

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
)

func newCA(t *testing.T) []byte {
	text, _, err := cert.GenerateSelfSignedCertKey("kube-ca", nil, nil)
	require.NoError(t, err)
	return text
}

// filesFor returns what the playbook leaves on the first node, besides its SSH key.
func filesFor(ca []byte) map[string]string {
	encode := base64.StdEncoding.EncodeToString
	return map[string]string{
		clusterFile: clusterFileHeader + "\naddons: |\n  data:\n    tls.key: c2VjcmV0\n",
		stateFile:   fmt.Sprintf(`{"desiredState": {"certificatesBundle": {"kube-ca": {"certificatePEM": %q}}}}`, ca),
		kubeconfigFile: "{apiVersion: v1, kind: Config, users: [{name: kube-admin-local, user: {client-key-data: c2VjcmV0}}], " +
			"clusters: [{name: local, cluster: {certificate-authority-data: " + encode(ca) + "}}]}",
		registryLogin: `{"auths": {"gcr.io": {"auth": "` + encode([]byte("_json_key:{}")) + `"}}}`,
	}
}

func TestKeysOnAMachine(t *testing.T) {
	l, machines := hosttest.Start(t, 1)
	m, ca := machines[0], newCA(t)
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	// Like the engine's, this identity is no certificate.
	fingerprint := func(ca []byte) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256(ca)) }
	keys := step.New(Keys{Node: m.Node, State: dir, IdentityOf: fingerprint,
		Identity: func(context.Context) ([]byte, error) { return fingerprint(ca), nil }})
	run := func(t *testing.T, script string) string {
		result, err := m.Node.SSH.Run(t.Context(), ssh.Command{Script: "set -e; cd; " + script})
		require.NoError(t, err)
		return string(result.Stdout)
	}
	original := run(t, "cat "+authorizedKeys)
	leave := func(t *testing.T, files map[string]string) {
		script := "mkdir -p ranchhand/tools .config/helm/registry; rm -f .ssh/rke*; ssh-keygen -q -t ed25519 -N '' -C '' -f .ssh/rke\n" +
			"printf %s " + ssh.Quote(original) + " >" + authorizedKeys + "\n"
		for name, text := range files {
			script += "printf %s " + ssh.Quote(text) + " >" + name + "\n"
		}
		run(t, script)
	}
	authorize := func(t *testing.T, public string) {
		run(t, "echo "+strings.Join(strings.Fields(public)[:2], " ")+" "+keyComment+" >>"+authorizedKeys)
	}
	asRanchhand := func(t *testing.T) {
		leave(t, filesFor(ca))
		authorize(t, run(t, "cat "+publicKey))
	}
	snapshot := m.Snapshot(t, "/home")

	t.Run("they go after a confirmation, and a copy of each stays", func(t *testing.T) {
		asRanchhand(t)
		wanted := filesFor(ca)
		wanted[privateKey] = run(t, "cat "+privateKey)
		mode := run(t, "stat -c '%a %U' "+authorizedKeys)
		changes := steptest.Plan(t, keys).Changes
		require.Len(t, changes, 7)
		for _, change := range changes {
			require.NotEmpty(t, change.Confirm, change.Subject)
		}
		require.NoError(t, steptest.Apply(t, keys).Err)
		for name, text := range wanted {
			run(t, "[ ! -e "+name+" ]")
			saved, _ := filepath.Glob(filepath.Join(dir.Path(copies), "????????????-"+filepath.Base(name)))
			require.Len(t, saved, 1, name)
			content, err := os.ReadFile(saved[0])
			require.NoError(t, err)
			require.Equal(t, text, string(content))
		}
		require.Equal(t, original+mode, run(t, "cat "+authorizedKeys+"; stat -c '%a %U' "+authorizedKeys))
		require.NoError(t, hosttest.Connect(t, l, m.Name, m.Address).SSH.Connect(t.Context()))
	})

	t.Run("the step conforms", func(t *testing.T) {
		asRanchhand(t)
		steptest.Conform(t, steptest.Subject{New: func() step.Step { return keys }, Snapshot: snapshot, Damage: func() { asRanchhand(t) }})
	})

	t.Run("other files under the same names stay", func(t *testing.T) {
		others := filesFor(newCA(t))
		others[clusterFile] = strings.TrimPrefix(others[clusterFile], clusterFileHeader)
		others[registryLogin] = strings.Replace(others[registryLogin], `{"gcr.io"`, `{"mine.example.test": {}, "gcr.io"`, 1)
		leave(t, others)
		before := snapshot()
		require.Equal(t, step.Unchanged, steptest.Apply(t, keys).Outcome)
		require.Equal(t, before, snapshot())
	})

	t.Run("the key that we log in with stays authorized", func(t *testing.T) {
		leave(t, nil)
		run(t, "cat "+publicKey+" >>"+authorizedKeys)
		authorize(t, original)
		before := run(t, "cat "+authorizedKeys)
		require.NoError(t, steptest.Apply(t, keys).Err)
		require.Equal(t, before, run(t, "cat "+authorizedKeys))
	})
}
