package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const migrating = "\xef\xbb\xbfclusters:\r\n" +
	"  old: {provider: rke, nodes: [10.0.0.1], rancher: true}\r\n" +
	"  next: {provider: rke2, nodes: [10.0.0.2], rancher: {admin_password: 'env::NOT_SET'}}\r\n" +
	"  a: {nodes: [10.0.0.3], import_to: &manager \"old\"} # old\r\n" +
	"  b: {provider: digitalocean, count: 2, import_to: *manager}\r\n" +
	"  c: {nodes: [10.0.0.4], import_to: next}"

func TestImportsFollowAMigrationAndNothingElseChanges(t *testing.T) {
	r := file(migrating).with("--only old")
	r.dir = t.TempDir()
	cfg := r.load(t)
	require.ElementsMatch(t, []string{"old", "next"}, cfg.MayHaveRancher())
	f := cfg.VersionFile()
	entries, err := f.Reimport("old", "next")
	require.Equal(t, []string{"a", "b"}, entries, err)
	require.NoError(t, f.Save())
	text, err := os.ReadFile(filepath.Join(r.dir, "bootstrap.yaml"))
	require.Equal(t, strings.Replace(migrating, `"old"`, `"next"`, 1), string(text), err)

	_, err = file(migrating+"\n  d: {nodes: [10.0.0.5], addons_owner: *manager}").with("--only old").load(t).VersionFile().Reimport("old", "next")
	require.ErrorContains(t, err, "an alias repeats this name")
}
