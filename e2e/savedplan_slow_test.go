//go:build slow

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/ack"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/aks"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/digitalocean"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/eks"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/gke"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/linode"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/oracle"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/scaleway"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// Each cloud works in stages of its own, and a plan has to allow for them all.
func TestASavedPlanAtEveryCloud(t *testing.T) {
	sim := cloudsim.Start(t, cloudsim.Options{Servers: []*kubetest.Server{kubetest.Start(t)}})
	keys := map[string]string{"ack": "location: cn-beijing", "eks": "eks: {subnets: [subnet-0a, subnet-0b]}",
		"oracle": "location: eu-frankfurt-1, oracle: {" + oracle.NetworkKeys + "}"}
	for name, standIn := range map[string]cloudsim.StandIn{"gke": gke.StandIn, "ack": ack.StandIn, "digitalocean": digitalocean.StandIn,
		"linode": linode.StandIn, "eks": eks.StandIn, "aks": aks.StandIn, "scaleway": scaleway.StandIn, "oracle": oracle.StandIn} {
		account := sim.Open(standIn)
		t.Run(name, func(t *testing.T) {
			u := newUser(t, nil).with(sim.Env()...)
			for _, wanted := range []string{
				"count: 1, pools: [{name: a}, {name: b}]",
				"count: 1, pools: [{name: a, min_nodes: 2, max_nodes: 4}, {name: c}], tags: [team=a]",
				"count: 0",
			} {
				u.write(t, "bootstrap.yaml", fmt.Sprintf("clusters: {%[1]s: {provider: %[1]s, %s, %s}}", name, wanted, keys[name]))
				u.run(t, 2, savePlan...)
				u = u.elsewhere(t)
				u.killAt(t, func(e event) bool { return e.Type == "applying" && e.Step != "outputs" }, func() {}, applyPlan...)
				u.run(t, 0, applyPlan...)
				u.run(t, 0, "plan")
			}
			require.Equal(t, 1, account.Tally().Creates)
			require.Empty(t, locations(account))
		})
	}
}

func TestASavedPlanInstallsAndUpgradesRancher(t *testing.T) {
	api, repository, u := kubetest.Start(t), startChartRepository(t), newUser(t, nil)
	u.input = []string{"--until", "rancher"}
	u.write(t, "own.pem", ownCertificate(t, "r.example.test"))
	repository.publish(t, "rancher", "1.40", "2.11.3")
	for _, more := range []string{"version: '2.11'", "version: 2.11.4, values: {replicas: 1}"} {
		u.write(t, "bootstrap.yaml", fmt.Sprintf(`{clusters: {mgmt: {kube_config: {path: %s},
  certificate: {cert_file: own.pem, key_file: own.pem, ca_file: own.pem},
  rancher: {hostname: r.example.test, ingress_class: nginx, repository: %q, %s}}}}`, api.Kubeconfig, repository.url, more))
		shown := u.run(t, 2, savePlan...).stdout
		repository.publish(t, "rancher", "1.40", "2.11.4")
		u = u.elsewhere(t)
		u.killAt(t, func(e event) bool { return e.Type == "applying" && e.Step == "rancher" }, func() {}, applyPlan...)
		u.run(t, 0, applyPlan...)
		u.run(t, 0, "plan")
		require.Contains(t, shown, "rancher "+regexp.MustCompile(`2\.11\.\d`).FindString(u.read(t, ".bootstrap/mgmt/versions.json")))
	}
	require.Contains(t, u.read(t, ".bootstrap/mgmt/versions.json"), "2.11.4")
}

func TestASavedPlanBuildsOnAPinnedMachine(t *testing.T) {
	u := start(t, lab.Options{Nodes: 1})
	l := u.lab
	u.run(t, 0, "init", "--pin-host-keys", "--provider", "rke", "--node-ips", addresses(l), "--ssh-username", lab.User,
		"--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address, "--cert-dnsnames", "r.example.test")
	u.run(t, 2, savePlan...)
	u = u.freshCheckout(t)
	u.killAt(t, func(e event) bool { return e.Type == "applying" && e.Step == "rancher" }, func() {}, applyPlan...)
	u.run(t, 0, applyPlan...)
	u.run(t, 0, savePlan...)

	l.Nodes[0].MustRun(t, "rm /usr/local/bin/helm")
	require.Contains(t, u.run(t, 1, applyPlan...).stderr, "/usr/local/bin/helm is not in the plan")
	u.run(t, 2, savePlan...)
	u.run(t, 0, applyPlan...)
	u.run(t, 0, "plan")
}
