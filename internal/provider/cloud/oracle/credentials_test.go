package oracle_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/cloudtest"
	standin "github.com/bootstrap-k8s/bootstrap/lab/cloudsim/oracle"
)

func profiles(t *testing.T, b *cloudtest.Bench) {
	const passphrase = `se;cret # phrase\`
	for _, pair := range b.Account.Dialect.Env {
		name, _, _ := strings.Cut(pair, "=")
		require.NoError(t, os.Unsetenv(name))
	}
	dir := filepath.Join(os.Getenv("HOME"), ".oci")
	require.NoError(t, os.Mkdir(dir, 0o700))
	write := func(name, text string) { // as Notepad saves it
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	}
	requireRefused := func(t *testing.T, refusal string) {
		t.Helper()
		err := b.Plan().Err
		require.ErrorContains(t, err, refusal)
		require.False(t, fail.IsTransient(err))
		require.Contains(t, fail.HintOf(err), "oci setup config")
		for _, secret := range append(b.Account.Dialect.Secrets, "se;cret") {
			require.NotContains(t, err.Error(), secret)
		}
	}
	requireRefused(t, filepath.Join(dir, "config"))

	locked, err := pkcs8.MarshalPrivateKey(standin.Key(), []byte(passphrase), nil)
	require.NoError(t, err)
	write("locked.pem", string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: locked})))
	write("key.pem", standin.KeyPEM())
	write("token", standin.SessionToken+"\n")
	write("broken", "[DEFAULT]\n"+passphrase)
	write("rc", "[OCI_CLI_SETTINGS]\ndefault_profile=stranger")
	write("config", `# Ours
[DEFAULT]
user=`+standin.User+`
fingerprint = `+standin.Fingerprint()+`
Tenancy=`+standin.Tenancy+`
region=us-ashburn-1
key_file=~/.oci/key.pem
[locked]
key_file="~/.oci/locked.pem"
pass_phrase=`+passphrase+`
[session]
user=ocid1.user.oc1..nobody
security_token_file=~/.oci/token
[stranger]
user=ocid1.user.oc1..nobody
[keyless]
key_file=`)
	for env, refusal := range map[string]string{
		"OCI_CLI_PROFILE=":                                             "",
		"OCI_CLI_PROFILE=locked":                                       "",
		"OCI_CLI_PROFILE=session":                                      "",
		"OCI_CLI_PROFILE=stranger,OCI_CLI_USER=" + standin.User:        "",
		"OCI_CLI_RC_FILE=~/.oci/rc,OCI_CLI_PROFILE=DEFAULT":            "",
		"OCI_CLI_RC_FILE=~/.oci/rc":                                    "NotAuthenticated",
		"OCI_CLI_PROFILE=session,OCI_CLI_AUTH=api_key":                 "NotAuthenticated",
		"OCI_CLI_PROFILE=session,OCI_CLI_SECURITY_TOKEN_FILE=~/.oci/x": "no such file",
		"OCI_CLI_PROFILE=locked,OCI_CLI_PASSPHRASE=se;cret":            "is encrypted",
		"OCI_CLI_PROFILE=none":                                         "has no profile none",
		"OCI_CLI_PROFILE=keyless":                                      "has no key_file",
		"OCI_CLI_AUTH=security_token":                                  "has no security_token_file",
		"OCI_CLI_CONFIG_FILE=~/.oci/broken":                            "has a line that is neither",
		"OCI_CLI_KEY_FILE=~/.oci/token":                                "does not hold a private RSA key",
		"OCI_CLI_KEY_FILE=" + standin.KeyPEM():                         "a key instead of a path",
		"OCI_CLI_AUTH=instance_principal":                              "only api_key and security_token",
	} {
		name, _, _ := strings.Cut(env, "\n")
		t.Run(name, func(t *testing.T) {
			for pair := range strings.SplitSeq(env, ",") {
				key, value, _ := strings.Cut(pair, "=")
				t.Setenv(key, value)
			}
			if refusal == "" {
				require.NoError(t, b.Plan().Err)
			} else {
				requireRefused(t, refusal)
			}
		})
	}
}
