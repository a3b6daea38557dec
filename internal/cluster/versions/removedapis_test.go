package versions

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// The lab's API server is 1.32, which can still serve the beta version of ValidatingAdmissionPolicy. That goes in 1.34.
func TestUsersOfAnAPIThatIsGoingAreNamed(t *testing.T) {
	const beta = "admissionregistration.k8s.io/v1beta1"
	server := kubetest.Start(t, "--runtime-config="+beta+"=true")
	policy := func(apiVersion, name string) string {
		return "---\n{apiVersion: " + apiVersion + ", kind: ValidatingAdmissionPolicy, metadata: {name: " + name + "}, spec: {validations: [{expression: 'true'}],\n" +
			"  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}\n"
	}
	uses := func(from, to string) []string {
		found, err := UsesOfRemovedAPIs(t.Context(), kube.New(server.Source), []Hop{{set(from, "", ""), set(to, "", "")}})
		require.NoError(t, err)
		return found
	}
	server.Apply(t, policy("admissionregistration.k8s.io/v1", "current"))
	require.Empty(t, uses("1.32", "1.34"))
	require.Empty(t, uses("1.32", "1.34"), "the search itself is no user")

	chart := kubetest.Files(t, map[string]string{"Chart.yaml": "{apiVersion: v2, name: guard, version: 1.0.0}", "templates/policy.yaml": policy(beta, "old")})
	out, err := exec.CommandContext(t.Context(), lab.Tool(t, "helm"), "install", "guard", chart, "--kubeconfig", server.Kubeconfig).CombinedOutput()
	require.NoError(t, err, "%s", out)
	const goes = "Kubernetes 1.34 removes " + beta
	require.Equal(t, []string{
		goes + " ValidatingAdmissionPolicy, which the Helm release default/guard uses for old",
		goes + " ValidatingAdmissionPolicy, which helm has used to write ValidatingAdmissionPolicy old",
		goes + " validatingadmissionpolicies, which a client has asked for since the API server started",
	}, uses("1.32", "1.34"))
	require.Empty(t, uses("1.32", "1.33"))
}

func TestRemovalsFollowKubernetesOwnTypes(t *testing.T) {
	var in125 []string
	for _, removal := range kube.RemovalsBetween(24, 25) {
		in125 = append(in125, removal.String())
	}
	require.Equal(t, []string{"autoscaling/v2beta1 HorizontalPodAutoscaler", "batch/v1beta1 CronJob", "discovery.k8s.io/v1beta1 EndpointSlice",
		"events.k8s.io/v1beta1 Event", "node.k8s.io/v1beta1 RuntimeClass", "policy/v1beta1 Eviction", "policy/v1beta1 PodDisruptionBudget",
		"policy/v1beta1 PodSecurityPolicy"}, in125)
}
