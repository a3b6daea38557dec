package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAccessKeyWithOneColonIsRefused(t *testing.T) {
	for _, keys := range []string{
		`access_key_id: "env:HUSH", secret_access_key: x`,
		`access_key_id: x, secret_access_key: "file:HUSH"`,
		`access_key_id: x, secret_access_key: "sensitive:HUSH"`,
	} {
		problems := backingUp("recipients: " + ageKey + ", " + keys).problems(t)
		require.Len(t, problems, 1)
		assert.Regexp(t, `^bootstrap.yaml:1:.*one colon.* \| .*(env::NAME|file::PATH|sensitive::KEY)`, problems[0])
		assert.NotContains(t, problems[0], "HUSH")
	}
}

// The last release took any other text for the secret itself, and a cluster may have been built with it.
func TestAReleasedSecretWithOneColonStaysALiteralWithAWarning(t *testing.T) {
	password := oneNode(`rancher: {admin_password: "env:HUSH_HUSH_HUSH"}`)
	require.Equal(t, "env:HUSH_HUSH_HUSH", password.cluster(t).Rancher.AdminPassword.Reveal())
	for _, input := range []run{
		password,
		oneNode(`registry: {mirror: m.example.test, username: u, password: "file:/run/HUSH"}`),
		oneCluster(`kube_config: {host: "https://k.example.test", token: "sensitive:HUSH"}`),
		oneNode(`addons: [{use: helm, with: {password: "env:HUSH"}}]`),
		oneNode(`addons: [{use: newrelic, with: {license_key: "env: HUSH"}}]`),
		oneNode(`addons: [{use: script, with: {env: {A: "env:HUSH"}}}]`),
		{args: "--node-ips 10.0.0.1 --admin-password env:HUSH_HUSH_HUSH"},
		{args: "--node-ips 10.0.0.1 --newrelic-license-key file:HUSH"},
	} {
		said := strings.Join(input.load(t).Warnings, "\n")
		assert.Equal(t, 1, strings.Count(said, "one colon"), "%v: %s", input, said)
		assert.NotContains(t, said, "HUSH")
	}
	// An error leaves no room for warnings, so it names the cause itself.
	assert.Contains(t, oneNode(`rancher: {admin_password: "env:A\nB"}`).problems(t)[0], "one colon")
	assert.Contains(t, oneNode(`proxy: {http: "env:PROXY"}`).problems(t)[0], "one colon")
}

func TestOtherTextWithOneColonEarnsNoWarning(t *testing.T) {
	referred := oneNode(`rancher: {admin_password: "env::P"}`)
	referred.env = map[string]string{"P": "env:HUSH_HUSH_HUSH"}
	for _, input := range []run{
		referred,
		tfvars("node_ips = [\"10.0.0.1\"]\nadmin_password = \"env:HUSH_HUSH_HUSH\""),
		oneNode(`addons: [{use: helm, with: {values: {tags: ["env:prod"], database: "file:/data/db"}}}]`),
		oneNode(`addons: [{use: script, with: {env: {A: "file:///srv/a"}}}]`),
	} {
		assert.NotContains(t, strings.Join(input.load(t).Warnings, "\n"), "one colon")
	}
}

func TestAShellVariableIsNotTakenForASecretUnnoticed(t *testing.T) {
	for _, text := range []string{"${HUSH_HUSH_HUSH}", "$HUSH_HUSH_HUSH", "${{ secrets.HUSH }}"} {
		problems := backingUp("recipients: " + ageKey + `, access_key_id: x, secret_access_key: "` + text + `"`).problems(t)
		assert.Regexp(t, `shell's variable.* \| .*env::NAME`, problems[0])
		said := strings.Join(oneNode(`rancher: {admin_password: "`+text+`"}`).load(t).Warnings, "\n")
		assert.Contains(t, said, "shell's variable")
		assert.NotContains(t, said+problems[0], "HUSH")
	}
	assert.NotContains(t, strings.Join(oneNode(`rancher: {admin_password: "$2a$10$hushhushhush"}`).load(t).Warnings, ""), "shell's variable")
}
