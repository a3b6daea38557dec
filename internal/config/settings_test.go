package config_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func settings(t require.TestingT, text string) config.Settings {
	s, err := config.SettingsOf(text)
	require.NoError(t, err)
	return s
}

func lookupIn(known map[string]any) func(string) (any, bool, error) {
	return func(name string) (any, bool, error) { value, ok := known[name]; return value, ok, nil }
}

func TestSecretSources(t *testing.T) {
	for reference, sensitive := range map[string]files{
		"007":            nil,
		"env::PASSWORD":  nil,
		"file::password": nil,
		"sensitive::a":   {"s.yaml": "a: 007"},
		"sensitive::a.b": {"s.tfvars": `sensitive_inputs = {a = {b = "007"}}`},
		"sensitive::c":   {"s.json": `{"c": {"value": "007", "type": "string", "sensitive": true}}`},
	} {
		input := oneNode("rancher:", "  admin_password: "+reference)
		input.env, input.files["password"] = vars{"PASSWORD": "007"}, "\ufeff007\r\n"
		for name, text := range sensitive {
			input.files[name], input.args = text, "--sensitive-inputs "+name
		}
		loaded := input.load(t)
		require.Equal(t, "007", loaded.Clusters[0].Rancher.AdminPassword.Reveal(), reference)
		require.Equal(t, []string{"007"}, loaded.Secrets(), reference)
	}
}

func TestPasswordFromTheEnvironmentIsNeverAReference(t *testing.T) {
	c := run{args: "--node-ips a.test", env: vars{"RANCHER_PASSWORD": "file::x "}}.cluster(t)
	require.Equal(t, "file::x ", c.Rancher.AdminPassword.Reveal())
}

func TestSecretIsMaskedEverywhere(t *testing.T) {
	secret := config.NewSecret("hunter2")
	holder := struct{ Public, private config.Secret }{secret, secret}
	asJSON, err := json.Marshal(holder)
	require.NoError(t, err)
	asYAML, err := yaml.Marshal(holder)
	require.NoError(t, err)
	printed := fmt.Sprintf("%v %+v %#v %q %s %s", holder, holder, holder, secret, asJSON, asYAML)
	require.NotContains(t, printed, "hunter2")
	require.Contains(t, printed, `{"Public":"********"}`)
}

func TestDecodeUsesThePlaceAndSecretsOfTheFile(t *testing.T) {
	dir := t.TempDir()
	loaded := run{dir: dir, args: "-f sub/b.yaml", env: vars{"TOKEN": "t0ken"}, files: files{"sub/b.yaml": `clusters:
  c:
    kube_config: k
    addons:
      - use: x
        with: {files: a.yaml, password: 0123, wait: "no", timeout: 5m, labels: {v: 1.10}, values: {token: "env::TOKEN"}}
      - {use: y, with: {pasword: x}}`}}.load(t)
	type kind struct {
		Files    []config.Path     `yaml:"files"`
		Password config.Secret     `yaml:"password"`
		Wait     *bool             `yaml:"wait"`
		Timeout  config.Duration   `yaml:"timeout"`
		Labels   map[string]string `yaml:"labels"`
		Values   config.Settings   `yaml:"values"`
		Kept     string            `yaml:"kept"`
	}
	got, addons := kind{Kept: "default"}, loaded.Clusters[0].Addons
	require.NoError(t, addons[0].With.Decode(&got))
	require.Equal(t, map[string]any{"token": "t0ken"}, values(t, got.Values))
	require.Equal(t, kind{
		Files: []config.Path{config.Path(filepath.Join(dir, "sub/a.yaml"))}, Password: config.NewSecret("0123"), Wait: new(false),
		Timeout: config.Duration(5 * time.Minute), Labels: map[string]string{"v": "1.10"}, Values: got.Values, Kept: "default",
	}, got)
	require.Equal(t, []string{"0123", "t0ken"}, loaded.Secrets())
	require.Equal(t, []string{`sub/b.yaml:7:25: unknown key "pasword" | Did you mean password?`}, messages(t, addons[1].With.Decode(&got)))
}

func TestValuesAgreeWithTheParserThatHelmUses(t *testing.T) {
	const text = `
numbers: [1, -2, 1.30, 1e3, 0x1F, 0755, 1_000, 089, 12345678901234567890, +.5]
booleans: [true, yes, Off, n, "yes", tRuE]
nothing: [~, null, ""]
text: [2026-01-02, 1.2.3, "1", 12:30, !!str 5, 'a: b']
base: &base {a: 1, b: {c: 2}}
merged: {<<: *base, a: 3}
block: |
  1
folded: >-
  true
`
	var want map[string]any
	require.NoError(t, helmyaml.Unmarshal([]byte(text), &want))
	require.Equal(t, want, values(t, settings(t, text)))
}

func TestMerge(t *testing.T) {
	base := settings(t, "{a: {b: 1, c: [1, 2], d: x}, e: x}")
	merged := base.Merge(settings(t, "{a: {c: [3], d: null}, f: x}")).Merge(config.Settings{})
	require.Equal(t, values(t, settings(t, "{a: {b: 1, c: [3], d: null}, e: x, f: x}")), values(t, merged))
	require.Equal(t, values(t, settings(t, "{a: {b: 1, c: [1, 2], d: x}, e: x}")), values(t, base))
}

func TestExpand(t *testing.T) {
	expanded, err := settings(t, `
count: ${count}
text: "n=${count}, $${count}, $HOME"
list: ${list}
secret: ${secret}
tree: ${tree}
dropped: ${nothing}
items: ["${nothing}", "$${"]
`).Expand(lookupIn(map[string]any{
		"count": 3, "list": []string{"1", "b"}, "secret": config.NewSecret("env::X"), "tree": settings(t, `{a: "${count}"}`), "nothing": nil,
	}))
	require.NoError(t, err)
	require.Equal(t, map[string]any{
		"count": 3.0, "text": "n=3, ${count}, $HOME", "list": []any{"1", "b"}, "secret": "env::X",
		"tree": map[string]any{"a": "${count}"}, "items": []any{"${"},
	}, values(t, expanded))

	_, err = settings(t, "a: ${typo}\nb: x${list}").Expand(lookupIn(map[string]any{"list": []int{1}}))
	problems := messages(t, err)
	require.Contains(t, problems[0], "settings:1:4: unknown name ${typo}")
	require.Contains(t, problems[1], "settings:2:4: ${list} is inside text")
}

func TestExpandKeepsAnyTextAsText(t *testing.T) {
	template := settings(t, `{whole: "${v}", part: "${v}!"}`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"1", "true", "null", "${v}", "env::HOME", "a: b\nc: d"})).Draw(t, "text")
		expanded, err := template.Expand(lookupIn(map[string]any{"v": text}))
		require.NoError(t, err)
		got, err := expanded.Values()
		require.NoError(t, err)
		require.Equal(t, map[string]any{"whole": text, "part": text + "!"}, got)
	})
}

func TestLookupMisses(t *testing.T) {
	c := oneNode("rke: {network: {plugin: calico}}").cluster(t)
	for _, name := range []string{"", "nope", "rancher.nope", "nodes.1", "name.x", "rke.nope"} {
		_, ok := c.Lookup(name)
		require.False(t, ok, name)
	}
	expanded, err := settings(t, "a: ${name}-${rke.network.plugin}").Expand(func(name string) (any, bool, error) {
		value, ok := c.Lookup(name)
		return value, ok, nil
	})
	require.NoError(t, err)
	require.Equal(t, map[string]any{"a": "c-calico"}, values(t, expanded))
}

func TestParseEntries(t *testing.T) {
	entries, err := config.ParseEntries("p.yaml", []byte("- a\n- {id: b, use: helm, on: rke, needs: [a]}\n"))
	require.NoError(t, err)
	require.Equal(t, config.Entry{ID: "b", Use: "helm", On: []string{"rke"}, Needs: []string{"a"}, With: entries[1].With, Position: "p.yaml:2:3"}, entries[1])
	require.True(t, entries[0].With.IsZero())
	require.Equal(t, "p.yaml:1:3", entries[0].With.Position())
}
