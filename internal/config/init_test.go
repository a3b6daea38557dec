package config_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/rke"
)

func initFile(t *testing.T, r run) string {
	t.Helper()
	text, _, err := config.Init(r.prepare(t))
	require.NoError(t, err)
	return string(text)
}

func TestInitWritesAShortFile(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	require.Equal(t, "# Holds no secret. `bootstrap validate` checks it, and `bootstrap schema` describes every key."+`
version: 1
clusters:
  rancher-cluster:
    provider: rke
    nodes:
      - 10.0.1.5
      - 10.0.1.6
    ssh:
      key_path: ~/.ssh/id
      proxy_jump: [admin@bastion.test]
    kubernetes_version: v1.32.6
    tools: {helm: v3.19.0, rke: v1.8.6}
    certificate:
      dns_names: [r.test]
    cert_manager: {version: v1.20.3}
    rancher:
      version: 2.11.3
      admin_password: env::RANCHER_PASSWORD
`, initFile(t, run{
		args:  "--provider rke --node-ips 10.0.1.5,10.0.1.6 --ssh-key-path /home/me/.ssh/id --ssh-proxy-host admin@bastion.test --cert-dnsnames r.test",
		env:   vars{"RANCHER_PASSWORD": "hunter2"},
		files: files{"bootstrap.yaml": "not read: ["},
	}))
}

func TestInitLoadsBackTheSame(t *testing.T) {
	env := vars{"RANCHER_PASSWORD": `a,b\c'd"$e{f}123`, "NEWRELIC_LICENSE_KEY": "0123456789NRAL", "NEWRELIC_REGISTRY_PASSWORD": `{"key": "secret"}`}
	options := cmp.Options{
		cmpopts.IgnoreFields(config.Config{}, "Text", "Warnings", "vault", "input"),
		cmpopts.IgnoreFields(config.Cluster{}, "Open"),
		cmpopts.IgnoreFields(config.Cluster{}, "EngineRules", "EngineAssumed", "EnginePickedBy"),
		cmpopts.IgnoreFields(config.Entry{}, "Position"),
		cmp.Transformer("reveal", config.Secret.Reveal),
		cmp.Transformer("values", func(s config.Settings) map[string]any { return values(t, s) }),
	}
	for name, input := range map[string]run{
		"tfvars":    tfvars(sample(t, "ranchhand.tfvars")),
		"terraform": terraform(`[{"address": "2001:db8::1", "private_ip": "10.0.0.1", "port": 2222}, "203.0.113.2:10.0.0.2"]`),
		"flags": {files: files{"pw": "from a file"}, args: "--node-ips a.test --kubernetes-version v1.26.11-rancher2-1 --cert-dnsnames *.a.test " +
			"--cert-ipaddresses ::1 --admin-password file::pw --ssh-username null --rancher-image-tag 2.10 --ssh-config cfg"},
	} {
		t.Run(name, func(t *testing.T) {
			input.dir, input.env = t.TempDir(), env
			input.args += " --working-dir state"
			want := input.load(t)
			text := initFile(t, input.with(input.args+" -f infra/b.yaml"))
			for _, secret := range want.Secrets() {
				require.NotContains(t, text, secret)
			}
			got := run{dir: input.dir, env: env, files: files{"infra/b.yaml": text}, args: "-f infra/b.yaml"}.load(t)
			require.Empty(t, cmp.Diff(want, got, options), text)
			require.NoError(t, checkSchema(t, text))
		})
	}
}

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	text, err := config.Schema(providers())
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("schema.json")
})

func checkSchema(t *testing.T, yamlText string) error {
	t.Helper()
	schema, err := compiledSchema()
	require.NoError(t, err)
	var instance any
	require.NoError(t, yaml.Unmarshal([]byte(yamlText), &instance))
	return schema.Validate(instance)
}

func TestSchemaAcceptsTheExamples(t *testing.T) {
	examples, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	for _, path := range append(examples, "testdata/full.yaml", "testdata/estate.yaml") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		// The examples for real clouds need their providers' rules, which this package does not have.
		if strings.Contains(string(text), "\nclusters:") && (strings.HasPrefix(path, "testdata") || !namesCloud(string(text))) {
			require.NoError(t, checkSchema(t, string(text)), path)
		}
	}
}

func namesCloud(text string) bool {
	return slices.ContainsFunc(regexp.MustCompile(`provider: (\w+)`).FindAllStringSubmatch(text, -1), func(match []string) bool {
		return match[1] != rke.Name && match[1] != config.ProviderExisting
	})
}

func TestSchemaRefusesMistakes(t *testing.T) {
	for _, line := range []string{"sshKeyPath: k", "provider: rke3", "sky: {netwrk: n}", "name: x", "pools: [{labels: text}]", "ssh: {port: abc}", "addons: [{uses: x}]", "rke: text"} {
		require.Error(t, checkSchema(t, oneNode(line).files["bootstrap.yaml"]), line)
	}
}
