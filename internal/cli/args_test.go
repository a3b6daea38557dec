package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWrongArgumentIsNamed(t *testing.T) {
	for line, wants := range map[string][]string{
		"restore":                        {"`bootstrap restore` needs FILE", "Write it as `bootstrap restore FILE|URL|latest`"},
		"node remove":                    {"`bootstrap node remove` needs NODE"},
		"node reboot":                    {"`bootstrap node reboot` needs either nodes or --all"},
		"node patch a --all":             {"`bootstrap node patch` needs either nodes or --all"},
		"ssh":                            {"`bootstrap ssh` needs NODE\n"},
		"trust":                          {"`bootstrap trust` needs HOST\n", "HOST --fingerprint"},
		"node remove a b c":              {`invalid argument "b"`, "`bootstrap node remove NODE`"},
		"backup a.age b.age":             {`invalid argument "b.age"`},
		"up production":                  {`invalid argument "production"`},
		"output password url":            {`invalid argument "password"`, "admin-password"},
		"output url ca":                  {`invalid argument "ca"`},
		"up --skip-unreachable --plan p": {"does not go with --skip-unreachable"},
		"node delete":                    {`unknown command "delete"`, "See `bootstrap node --help`"},
	} {
		process, stderr := offline(t, "", strings.Fields(line)...)
		assert.Equal(t, exitError, Run(t.Context(), process), line)
		for _, want := range wants {
			assert.Contains(t, stderr.String(), want, line)
		}
	}
}

func TestOutputSaysWhyItHasNothingToShow(t *testing.T) {
	for cluster, want := range map[string]string{
		`{nodes: ["127.0.0.1:9"]}`:                               "bootstrap state pull",
		`{kube_config: {host: "https://127.0.0.1:9", token: t}}`: "those under kube_config",
	} {
		process, stderr := offline(t, "clusters: {c: "+cluster+"}", "output", "-f", "-")
		require.Equal(t, exitOK, Run(t.Context(), process), stderr)
		assert.Contains(t, stderr.String(), want)
	}
}
