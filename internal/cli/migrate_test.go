package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMigrateRefusesABadCommandLineWithoutAConnection(t *testing.T) {
	const file = "clusters: {old: {provider: rke, nodes: [127.0.0.1]}, shop: {provider: digitalocean}, many: {provider: digitalocean, count: 2}}\n"
	for line, want := range map[string]string{
		"old":                        "needs NEW",
		"old old":                    "both the old cluster and the new",
		"old nwe":                    "does not list both old and nwe",
		"old shop":                   "shop is not one cluster that bootstrap builds",
		"old many":                   "many is not one cluster that bootstrap builds",
		"old shop --only old":        "Leave --only out",
		"old shop --new-is-off":      "Add --abort",
		"old shop --abort --confirm": "Give only one of them",
	} {
		process, stderr := offline(t, file, append([]string{"migrate", "-f", "-"}, strings.Fields(line)...)...)
		assert.Equal(t, exitError, Run(t.Context(), process), line)
		assert.Contains(t, stderr.String(), want, line)
	}
}
