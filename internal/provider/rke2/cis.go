package rke2

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// cisSysctls are those without which RKE2 exits under the profile cis.
var cisSysctls = map[string]string{"vm.panic_on_oom": "0", "vm.overcommit_memory": "1", "kernel.panic": "10", "kernel.panic_on_oops": "1"}

var (
	// alwaysExempt are RKE2's own three, and cert-manager.
	alwaysExempt = []string{"kube-system", "compliance-operator-system", "tigera-operator", "cert-manager"}
	// rancherExempt are for a Rancher server, and for the agents that one puts in a cluster that it imports.
	rancherExempt = strings.Fields(`cattle-system cattle-fleet-system cattle-fleet-local-system cattle-impersonation-system
		cattle-capi-system cattle-provisioning-capi-system cattle-turtles-system cattle-ui-plugin-system cattle-resources-system
		cattle-global-data cattle-global-nt fleet-default fleet-local`)
	// addonNamespaces are the defaults of the built-in add-ons.
	addonNamespaces = map[string]string{"metrics-server": "metrics-server", "newrelic": "monitoring", "tidb-operator": "tidb-admin"}
)

const admissionTemplate = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: restricted, audit: restricted, warn: restricted}
      exemptions:
        namespaces:
`

func (s *settings) cis() bool { return s.text(keyProfile) == "cis" }

// writesAdmission is false when the user has a file of their own, or keeps RKE2's.
func (s *settings) writesAdmission() bool {
	return s.cis() && s.text(keyAdmission) == "" && s.manages(partPodSecurity)
}

func (s *settings) exemptNamespaces() []string {
	names := slices.Concat(alwaysExempt, s.exempt)
	if s.cluster.Rancher != nil || s.cluster.ImportTo != "" {
		names = append(names, rancherExempt...)
	}
	for _, addon := range s.cluster.Addons {
		if usual, builtIn := addonNamespaces[addon.Use]; builtIn {
			with, _ := addon.With.Values() // the add-on reports its own faults
			names = append(names, cmp.Or(document(with).text("namespace"), usual))
		}
	}
	// The API server does not start with a name that is repeated or malformed.
	names = slices.DeleteFunc(names, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s *settings) admission() string {
	var text strings.Builder
	text.WriteString(admissionTemplate)
	for _, name := range s.exemptNamespaces() {
		fmt.Fprintf(&text, "          - %q\n", name)
	}
	return text.String()
}

func sysctlText() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(cisSysctls)) {
		fmt.Fprintf(&text, "%s = %s\n", key, cisSysctls[key])
	}
	return text.String()
}
