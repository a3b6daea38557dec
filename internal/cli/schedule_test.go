package cli

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"
)

// scheduled is a folder whose cluster has the key backups, with the given keys beside the usual ones.
func scheduled(t *testing.T, keys string) folder {
	offline(t, "")
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("bootstrap.yaml", fmt.Appendf(nil, `clusters: {c: {nodes: [127.0.0.1], backups: {
  url: s3://b-1/c, recipients: %s, access_key_id: id, secret_access_key: hunter2, %s}}}`, key.Recipient(), keys), 0o600))
	return folder{t}
}

func TestLatestNamesTheNewestLocalBackupWhileTheBucketIsDown(t *testing.T) {
	store := httptest.NewServer(nil)
	store.Close()
	f := scheduled(t, "endpoint: "+store.URL)
	said := f.run(exitError, "backup", "verify", "latest")
	require.Contains(t, said, "connection refused")
	require.NotContains(t, said, "bootstrap restore")

	f.shell(`mkdir -p .bootstrap/c/backups
touch c-2026-01-01T000000.tar.gz.age c-2026-01-02T000000.tar.gz.age other-2026-01-04T000000.tar.gz.age
touch .bootstrap/c/backups/2026-01-03T000000-before-restore.tar.gz.age`)
	said = f.run(exitError, "backup", "verify", "latest")
	require.Regexp(t, "(?s)connection refused.*Check endpoint.*2026-01-02T00:00:00Z", said)
	require.Contains(t, said, "`bootstrap restore 'c-2026-01-02T000000.tar.gz.age'`")
}

func TestValidateShowsTheBackupSchedule(t *testing.T) {
	f := scheduled(t, "every: 2h, keep: 5")
	require.Regexp(t, `backups +every 2h0m0s to s3://b-1/c, keeping 5\. Recipients: 1\n`, f.run(exitOK, "validate"))

	var stdout strings.Builder
	process := Process{Args: []string{"validate", "--json"}, Stdout: &stdout, Stderr: &strings.Builder{}, LookupEnv: os.LookupEnv}
	require.Equal(t, exitOK, Run(t.Context(), process))
	var got struct {
		Clusters []struct{ Backups json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(stdout.String()), &got))
	require.Regexp(t, `^{"url":"s3://b-1/c","every_seconds":7200,"keep":5,"recipients":\["age1\w+"\]}$`,
		strings.Join(strings.Fields(string(got.Clusters[0].Backups)), ""))
}

func TestThisMachineAndTheServersReadTheStoresCAAlike(t *testing.T) {
	store := httptest.NewTLSServer(nil)
	defer store.Close()
	f := scheduled(t, "ca_file: ca.pem, endpoint: "+store.URL)
	whole := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: store.Certificate().Raw}))
	for _, text := range []string{"\ufeff" + whole, "  " + strings.ReplaceAll(whole, "\n", "\r\n  ")} {
		require.NoError(t, os.WriteFile("ca.pem", []byte(text), 0o600))
		f.run(exitOK, "validate")
		require.Contains(t, f.run(exitError, "backup", "list"), "NotFound", "it is trusted, though it is no store")
	}
	require.NoError(t, os.WriteFile("ca.pem", []byte(whole+whole[:100]), 0o600))
	require.Contains(t, f.run(exitError, "validate"), "only 1 of its 2 certificates")
	require.Contains(t, f.run(exitError, "backup", "list"), "only 1 of its 2 certificates")
}
