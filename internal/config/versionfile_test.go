package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

var newestSet = config.Choice{Kubernetes: "v1.36.6+rke2r1", Rancher: "2.15.3", CertManager: "v1.21.3"}

// raise takes every selected cluster to a set, and returns the file afterwards.
func (r run) raise(t testing.TB, to config.Choice) (string, error) {
	t.Helper()
	if r.dir == "" {
		r.dir = t.TempDir()
	}
	cfg := r.load(t)
	f, ends := cfg.VersionFile(), map[string]config.Choice{}
	for _, c := range cfg.Clusters {
		ends[c.Name] = to
		if err := f.Raise(c, to); err != nil {
			return "", err
		}
	}
	if err := f.CheckShared(ends); err != nil {
		return "", err
	}
	require.NoError(t, f.Save())
	text, err := os.ReadFile(filepath.Join(r.dir, "bootstrap.yaml"))
	require.NoError(t, err)
	return string(text), nil
}

func TestAVersionKeepsTheFormInWhichItWasTyped(t *testing.T) {
	for _, c := range []struct{ provider, typed, to, want string }{
		{"rke2", "1.35", "v1.36.6+rke2r1", "1.36"},
		{"rke2", "1.35", "v1.35.10+rke2r1", "1.35"},
		{"rke2", "v1.35.x", "v1.36.6+rke2r1", "v1.36.x"},
		{"rke2", "1.35.7", "v1.36.6+rke2r1", "1.36.6"},
		{"rke2", "v1.35.7+rke2r1", "v1.36.6+rke2r1", "v1.36.6+rke2r1"},
		{"rke2", "v1.35.7+rke2r1", "v1.35.7+rke2r2", "v1.35.7+rke2r2"},
		{"rke2", "1.35.7", "v1.36.9+rke2r1", "1.36.9+rke2r1"}, // the catalogue could not tell the release
		{"rke2", "1.32", "v1.33.10+rke2r3", "1.33.10"},        // 1.33 would skip this step
		{"rke2", "1.36", "v1.37.2+rke2r1", "1.37.2+rke2r1"},
		{"rke2", "1.36.6", "v1.35.10+rke2r1", "1.36.6"}, // the file never goes back
		{"rke2", "''", "v1.36.6+rke2r1", "''"},
		{"rke", "v1.31.4", "v1.32.6-rancher1-1", "v1.32.6"},
		{"rke", "v1.31.4-rancher1-1", "v1.32.6-rancher1-1", "v1.32.6-rancher1-1"},
	} {
		text := func(version string) run { return oneNode("provider: "+c.provider, "kubernetes_version: "+version) }
		got, err := text(c.typed).raise(t, config.Choice{Kubernetes: c.to})
		require.NoError(t, err, c)
		require.Equal(t, text(c.want).files["bootstrap.yaml"], got, c)
		text(c.want).load(t)
	}
}

func TestOnlyTheVersionsChangeInAnyLayout(t *testing.T) {
	layouts := []string{
		"# 1.35.7 is old\nclusters:\n  c:\n    nodes: 10.0.0.1   # 2.14.3\n    kubernetes_version:   K  # 1.35.7\n\n    rancher:\n      version: R\n    cert_manager:\n      version:\n        C\n",
		"{clusters: {c: {nodes: [{address: 10.0.0.1}], rancher: {values: {note: é😀 2.14.3}, version: R}, kubernetes_version: K, cert_manager: {version: C}}}}",
		"---\ndefaults:\n  providers:\n    rke2: {kubernetes_version: K, rancher: {version: R}}\n\t# a tab\nclusters:\n  c: {nodes: 10.0.0.1, cert_manager: {version: C}}\n...\n",
		"clusters:\n  a: &all\n    nodes: 10.0.0.1\n    kubernetes_version: &k1 K\n    rancher: {version: !!str R}\n    cert_manager: &cm {version: C}\n" +
			"  b: {<<: *all, nodes: 10.0.0.2}\n  c: {nodes: 10.0.0.3, kubernetes_version: *k1, cert_manager: *cm}\n",
		"# a line separator\u2028\nclusters: {c: {nodes: 10.0.0.1,\n  \"kubernetes_version\": K,\n  rancher: {version: R}, cert_manager: {version: C}}}\n",
	}
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		layout := rapid.SampledFrom(layouts).Draw(r, "layout")
		quote := rapid.SampledFrom([]string{"", "'", `"`}).Draw(r, "quote")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(r, "line end")
		encoding := rapid.SampledFrom([]string{"", "BOM", "Latin-1 comment", "UTF-16LE", "UTF-16BE"}).Draw(r, "encoding")
		render := func(kubernetes, rancher, certManager string) string {
			text := strings.NewReplacer("K", quote+kubernetes+quote, "R", quote+rancher+quote, "C", quote+certManager+quote, "\n", lineEnd).Replace(layout)
			switch encoding {
			case "BOM":
				text = "\ufeff" + text
			case "Latin-1 comment":
				text = "# caf\xe9" + lineEnd + text
			case "UTF-16LE", "UTF-16BE":
				text, _ = unicode.UTF16(encoding == "UTF-16LE", unicode.UseBOM).NewEncoder().String(text)
			}
			return text
		}
		// The versions differ in length, so that an edit which moved another would show.
		got, err := run{dir: dir, files: files{"bootstrap.yaml": render("1.35.10", "2.14.3", "v1.21.1")}}.
			raise(t, config.Choice{Kubernetes: "v1.36.6+rke2r1", Rancher: "2.15.12", CertManager: "v1.21.3"})
		require.NoError(r, err)
		require.Equal(r, render("1.36.6", "2.15.12", "v1.21.3"), got)
	})
}

func TestAVersionThatCannotBeEditedIsRefused(t *testing.T) {
	const two = "clusters: {a: {nodes: 10.0.0.1}, b: {nodes: 10.0.0.2}}\ndefaults: {providers: {rke2: {kubernetes_version: '1.35'}}}"
	withVars := oneNode("rancher: {}").with("--var-file a.tfvars")
	withVars.files["a.tfvars"] = `rancher_version = "2.14.3"`
	for want, r := range map[string]run{
		"a.tfvars:1:19: this holds Rancher at 2.14.3":   withVars,
		"--rancher-image-tag: this holds Rancher":       oneNode("rancher: {}").with("--rancher-image-tag v2.14.3"),
		"repeats this version as clusters.c.tools":      oneNode("kubernetes_version: &v 1.35.7", "tools: {kubectl: *v}"),
		"also that of b, which is not selected":         file(two).with("--only a"),
		"bootstrap.yaml:3:25: cannot change 1.35 where": oneNode("kubernetes_version: >-", "  1.35"),
		"cannot change 1.35 where":                      oneNode(`kubernetes_version: "1\x2e35"`),
		"standard input cannot be changed":              {stdin: two, args: "-f -"},
	} {
		_, err := r.raise(t, newestSet)
		require.Contains(t, messages(t, err)[0], want)
	}

	cfg := file(two).load(t)
	f := cfg.VersionFile()
	require.NoError(t, f.Raise(cfg.Clusters[0], newestSet))
	require.ErrorContains(t, f.CheckShared(map[string]config.Choice{"a": newestSet, "b": {Kubernetes: "v1.35.10+rke2r1"}}), "b, which goes no further")
	require.NoError(t, f.CheckShared(map[string]config.Choice{"a": newestSet, "b": {}}), "b is held, and follows later")
}

func TestSavingKeepsTheLinkAndTheModeAndLosesNobodysEdit(t *testing.T) {
	dir, text := t.TempDir(), "clusters: {c: {nodes: 10.0.0.1, kubernetes_version: '1.34'}}"
	target := filepath.Join(dir, "real.yaml")
	require.NoError(t, os.WriteFile(target, []byte(text), 0o600))
	require.NoError(t, os.Chmod(target, 0o640))
	require.NoError(t, os.Symlink("real.yaml", filepath.Join(dir, "bootstrap.yaml")))
	cfg := run{dir: dir}.load(t)
	f := cfg.VersionFile()

	require.NoError(t, f.Raise(cfg.Clusters[0], config.Choice{Kubernetes: "v1.35.10+rke2r1"}))
	require.False(t, f.Saved())
	require.NoError(t, f.Save())
	saved, _ := os.ReadFile(target)
	require.Equal(t, strings.Replace(text, "1.34", "1.35", 1), string(saved))
	info, err := os.Stat(target)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o640), info.Mode().Perm())

	require.NoError(t, os.WriteFile(target, append(saved, " # mine"...), 0o600))
	require.NoError(t, f.Raise(cfg.Clusters[0], newestSet))
	require.ErrorContains(t, f.Save(), "has changed since")
	kept, _ := os.ReadFile(target)
	require.Equal(t, string(saved)+" # mine", string(kept))
}
