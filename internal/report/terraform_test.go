package report

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestUnderTerraformARefusalAdvisesTheModulesInput(t *testing.T) {
	script, err := os.ReadFile("../../terraform/up.sh")
	require.NoError(t, err)
	require.Contains(t, string(script), "export "+terraformVariable+"=1")
	t.Setenv(terraformVariable, "1")
	r, _, stderr := newReporter(false, false)
	r.Error(r.Confirm(t.Context(), Proposal{Changes: step.Results{{Key: docker}}}), false)
	require.Contains(t, stderr.String(), "Review them, then set `yes = true` in the module and apply again.\n")
	require.NotContains(t, stderr.String(), "--yes")
}

func TestAdviceInTerraformsTerms(t *testing.T) {
	for hint, want := range map[string]string{
		"Add --kubernetes-version, or --yes.":       "Add `kubernetes_version`, or `yes = true`.",
		"Give `--provider rke2`.":                   "Give `engine = \"rke2\"`.",
		"Fix it and run `bootstrap up` again.":      "Fix it and run `terraform apply` again.",
		"Run the same command again to go on.":      "Run `terraform apply` again to go on.",
		"Run `sysctl --system` or `apt --yes`.":     "Run `sysctl --system` or `apt --yes`.",
		"Run `bootstrap node reset a --yes`.":       "Run `bootstrap node reset a --yes`." + byHand,
		"Add --bundle FILE.":                        "Add --bundle FILE." + byHand,
		"Then run: bootstrap trust a --fingerprint": "Then run: bootstrap trust a --fingerprint" + byHand,
	} {
		assert.Equal(t, want, forTerraform(hint))
	}
}

func TestEveryInputOfTheModuleIsKnown(t *testing.T) {
	text, err := os.ReadFile("../../terraform/variables.tf")
	require.NoError(t, err)
	var declared []string
	for _, match := range regexp.MustCompile(`variable "(\w+)"`).FindAllStringSubmatch(string(text), -1) {
		declared = append(declared, match[1])
	}
	require.ElementsMatch(t, declared, append([]string{"yes", "engine", "bootstrap"}, moduleInputs...))
}
