package rancher

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/existing"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func newState(t *testing.T) *state.Dir {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	return dir
}

// The steps that come before the chart, against a real API server.
func TestPrerequisites(t *testing.T) {
	server := kubetest.Start(t)
	api, dir := kube.New(server.Source), newState(t)
	source := &certs.Source{Cluster: "c", State: dir, Names: certs.Names{DNS: []string{"r.example.test"}}}
	require.NoError(t, steptest.Apply(t, step.New(source)).Err)
	conforms := func(t *testing.T, s step.Step, damage ...string) {
		steptest.Conform(t, steptest.Subject{
			New:      func() step.Step { return s },
			Snapshot: func() string { return server.Snapshot(t, Namespace, "secrets") },
			Damage:   func() { server.Kubectl(t, append([]string{"-n", Namespace}, damage...)...) },
		})
	}
	inCluster := func() string {
		return server.Kubectl(t, "-n", Namespace, "get", "secret", PasswordSecret, "-o", "go-template={{base64decode .data.bootstrapPassword}}")
	}
	password := func(dir *state.Dir, given string) *Password {
		return &Password{API: api, State: dir, Given: config.NewSecret(given), Hide: func(string) {}}
	}

	t.Run("identity", func(t *testing.T) {
		steptest.Conform(t, steptest.Subject{
			New:      func() step.Step { return step.New(existing.Kubernetes{API: api, State: dir}) },
			Snapshot: func() string { id, _, _ := dir.Read(state.ClusterID); return string(id) },
			Damage:   func() { require.NoError(t, dir.Remove(state.ClusterID)) },
		})
	})
	t.Run("root", func(t *testing.T) {
		conforms(t, step.New(&Trust{API: api, Source: source}), "delete", "secret", TrustSecret)
		before := must(PublishedRoot(t.Context(), api))
		other := &certs.Source{Cluster: "c", State: newState(t), Names: source.Names}
		require.NoError(t, steptest.Apply(t, step.New(other)).Err)
		require.NoError(t, steptest.Apply(t, step.New(&Trust{API: api, Source: other})).Err)
		require.Equal(t, string(before)+string(certs.Encode(must(other.Identity()).Root)), string(must(PublishedRoot(t.Context(), api))))
	})
	t.Run("leaf", func(t *testing.T) {
		leaf := &certmanager.Leaf{Target: certmanager.Target{API: api, Source: source, Namespace: Namespace, Name: IngressSecret}}
		conforms(t, step.New(leaf), "patch", "secret", IngressSecret, "-p", `{"stringData": {"tls.key": "junk"}}`)
		source.Names.IPs = []string{"198.51.100.1"}
		require.Contains(t, steptest.Apply(t, step.New(leaf)).Changes[0].Detail, "not for r.example.test, 198.51.100.1")
	})
	t.Run("a generated password is saved and kept", func(t *testing.T) {
		conforms(t, step.New(password(dir, "")), "delete", "secret", PasswordSecret)
		stored, _, err := dir.Read(state.AdminPassword)
		require.NoError(t, err)
		require.Equal(t, string(stored), inCluster())
	})
	t.Run("a given one wins until Rancher is deployed, and never after", func(t *testing.T) {
		require.NoError(t, password(dir, "the given one").Ensure(t.Context()))
		require.Equal(t, "the given one", inCluster())
		require.NoFileExists(t, dir.Path(state.AdminPassword))
		require.NoError(t, password(dir, "").Ensure(t.Context()))
		server.Kubectl(t, "-n", Namespace, "create", "deployment", Release, "--image", "rancher")
		require.NoError(t, password(dir, "a later one").Ensure(t.Context()))
		value, err := password(dir, "").Value(t.Context())
		require.NoError(t, err)
		require.Equal(t, "the given one", value)
		value, err = password(dir, "a later one").Value(t.Context())
		require.NoError(t, err)
		require.Equal(t, "the given one", value)

		server.Kubectl(t, "-n", Namespace, "delete", "secret", PasswordSecret)
		require.Equal(t, step.Unchanged, steptest.Apply(t, step.New(password(dir, ""))).Outcome, "a password made now would not be the admin's")
	})
}

func TestGeneratedPasswords(t *testing.T) {
	seen := map[string]bool{}
	for range 200 {
		password, err := GeneratePassword()
		require.NoError(t, err)
		require.Regexp(t, `^[A-Za-z0-9!@#$&*_+?]{20}$`, password)
		require.Regexp(t, `[!@#$&*_+?]`, password)
		seen[password] = true
	}
	require.Len(t, seen, 200)
}

func TestValues(t *testing.T) {
	rancher := func(version, hostname string) *config.Rancher {
		return &config.Rancher{Chart: config.Chart{Version: version}, Hostname: hostname, IngressClass: "traefik", AdminPassword: config.NewSecret("p")}
	}
	for want, values := range map[string]Values{
		`{"tls": "external", "replicas": 3, "antiAffinity": "required", "auditLog": {"level": 1}}`: ValuesFor(
			&config.Cluster{Rancher: rancher("2.11.3", "")}, Environment{TakesEveryIngress: true, Workers: 3}),
		`{"tls": "external", "replicas": 1, "auditLog": {"level": 1}, "proxy": "http://p", "noProxy": "a,b"}`: ValuesFor(
			&config.Cluster{Rancher: rancher("2.11.3", ""), Proxy: config.Proxy{HTTP: config.NewSecret("http://p")}}, Environment{TakesEveryIngress: true, Workers: 1, NoProxy: []string{"a", "b"}}),
		`{"hostname": "r", "tls": "ingress", "auditLog": {"enabled": true, "level": 1}, "ingress": {"ingressClassName": "traefik", "tls": {"source": "secret"}}}`: ValuesFor(
			&config.Cluster{Rancher: rancher("2.12.3", "r")}, Environment{}),
		`{"tls": "external", "replicas": 1, "auditLog": {"enabled": true, "level": 1}, "systemDefaultRegistry": "m",
			"ingress": {"ingressClassName": "nginx", "includeDefaultExtraAnnotations": true}}`: ValuesFor(
			&config.Cluster{Rancher: &config.Rancher{Chart: config.Chart{Version: "2.14.3"}}}, Environment{OurIngress: true, Workers: 1, IngressClass: "nginx", Registry: "m"}),
		`{"tls": "external", "auditLog": {"level": 1, "image": {"repository": "m/rancher/mirrored-bci-micro"}},
			"systemDefaultRegistry": "m", "rancherImage": "m/rancher/rancher", "ingress": {"ingressClassName": "traefik"}}`: ValuesFor(
			&config.Cluster{Rancher: rancher("2.11.3", "")}, Environment{OurIngress: true, Registry: "m"}),
	} {
		got, err := json.Marshal(values)
		require.NoError(t, err)
		require.JSONEq(t, want, string(got))
	}
	require.Equal(t, certmanager.Values{InstallCRDs: true}, certmanager.ValuesFor("v1.14.7"))
	require.Equal(t, certmanager.Values{CRDs: &certmanager.Toggle{Enabled: true}}, certmanager.ValuesFor("v1.15.0"))
}
