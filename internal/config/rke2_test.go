package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/rke2"
	"github.com/bootstrap-k8s/bootstrap/internal/rke"
)

func onRKE2(lines ...string) run { return oneNode(append(lines, "provider: rke2")...) }

func rke2Flags(args string) run { return run{args: "--provider rke2 --node-ips 10.0.0.1 " + args} }

func TestRKE2HasVersionsOfItsOwn(t *testing.T) {
	for args, want := range map[string]string{
		"":                                    "v1.36.6+rke2r1 v1.36.6 2.15.3 v1.21.3",
		"--rancher-version 2.15":              "v1.36.6+rke2r1 v1.36.6 2.15.3 v1.21.3",
		"--kubernetes-version 1.34":           "v1.34.13+rke2r1 v1.34.13 2.15.3 v1.21.3",
		"--kubernetes-version v1.35.5":        "v1.35.5+rke2r2 v1.35.5 2.15.3 v1.21.3",
		"--kubernetes-version 1.35.30+rke2r4": "v1.35.30+rke2r4 v1.35.30 2.15.3 v1.21.3",
		"--kubernetes-version 1.32":           "v1.32.13+rke2r1 v1.32.13 2.13.3 v1.20.3",
		"--kubernetes-version 1.32 --rancher-version 2.11": "v1.32.13+rke2r1 v1.32.13 2.11.3 v1.20.3",
		"--rancher-version 2.14.3":                         "v1.35.10+rke2r1 v1.35.10 2.14.3 v1.21.3",
		"--cert-manager-version 1.18":                      "v1.33.13+rke2r2 v1.33.13 2.14.3 v1.18.6",
	} {
		c := rke2Flags(args).cluster(t)
		assert.Equal(t, want, strings.Join([]string{c.EngineVersion, c.Tools.Kubectl.Version, c.Rancher.Version, c.CertManager.Version}, " "), args)
		assert.Equal(t, c.EngineVersion, c.Tools.RKE2.Version)
		assert.Zero(t, c.Tools.RKE)
		assert.Empty(t, c.Docker.Source)
	}
}

func TestRKE2Settings(t *testing.T) {
	c := onRKE2("registry: {mirror: 'm.test:5000/', username: u, password: p}", "tools: {rke2: {url: 'https://f.test/{version}/{arch}.tar.gz'}}").cluster(t)
	assert.Equal(t, "https://m.test:5000", c.Registry.Mirror)
	assert.Equal(t, "https://f.test/{version}/sha256sum-{arch}.txt", c.Tools.RKE2.ChecksumURL)
	assert.Equal(t, map[string]any{"image": map[string]any{"tag": "head"}}, values(t, rke2Flags("--rancher-image-tag head").cluster(t).Rancher.Values))
	assert.Equal(t, rke.Name, tfvars("node_ips = \"a.test\"\nprovider = \"rke\"").cluster(t).Provider)
	assert.Equal(t, rke2.Name, tfvars("node_ips = \"a.test\"\nprovider = \"aws\"").cluster(t).Provider, "another module's variable")
}

func TestWhatRKE2Refuses(t *testing.T) {
	for want, r := range map[string]run{
		"--docker-version: docker does not apply to provider rke2": rke2Flags("--docker-version 28.1"),
		"--rke-version: tools.rke does not apply":                  rke2Flags("--rke-version v1.8.6"),
		"rke does not apply to provider rke2":                      onRKE2("rke: {network: {plugin: calico}}"),
		"rke2 does not apply to provider rke |":                    oneNode("provider: rke", "rke2: {profile: cis}"),
		"RKE2's version is that of Kubernetes":                     onRKE2("tools: {rke2: v1.35.7}"),
		"etcd and controlplane go together":                        oneCluster("provider: rke2", "nodes: [10.0.0.1, {address: 10.0.0.2, roles: [etcd]}]"),
		"from Kubernetes 1.32 on":                                  rke2Flags("--kubernetes-version 1.31"),
		"not the name of an RKE2 release":                          rke2Flags("--kubernetes-version v1.32.6-rancher1-1"),
		"knows no RKE2 release of Kubernetes v1.35.99":             rke2Flags("--kubernetes-version 1.35.99"),
		"Rancher 2.11.3 needs Kubernetes 1.30 to 1.32":             rke2Flags("--rancher-version 2.11.3 --kubernetes-version 1.35"),
		"v1.32.13+rke2r2 needs a subscription":                     rke2Flags("--kubernetes-version v1.32.13+rke2r2"),
		"needs a cluster with the provider rke2":                   {args: "--provider rke --node-ips 10.0.0.1 --rancher-version 2.12.3"},
		"a login needs username and password":                      onRKE2("registry: {username: u}"),
		"not the URL of a registry alone":                          onRKE2("registry: 'https://u:p@m.test'"),
		`"gke" is no engine`:                                       {args: "--node-ips 10.0.0.1 --provider gke"},
		"cluster c has the provider rke |":                         oneNode("provider: rke").with("--provider rke2"),
	} {
		problems := r.problems(t)
		require.Len(t, problems, 1, want)
		assert.Contains(t, problems[0], want)
	}
}

func TestInitPinsTheRKE2Release(t *testing.T) {
	text, _, err := config.Init(run{args: "--node-ips 10.0.0.1"}.prepare(t))
	require.NoError(t, err)
	assert.Contains(t, string(text), "kubernetes_version: v1.36.6+rke2r1")
	assert.Contains(t, string(text), "provider: rke2\n")
}

func TestEachEngineHasItsOwnKeyForBatchesOfWorkers(t *testing.T) {
	require.Equal(t, 3, oneNode("max_unavailable_workers: 3").cluster(t).MaxUnavailableWorkers)
	require.Contains(t, oneNode("max_unavailable_workers: -1").problems(t)[0], "-1 is not a number of workers")
	problems := oneNode("provider: rke", "max_unavailable_workers: 3").problems(t)
	require.Len(t, problems, 1)
	require.Contains(t, problems[0], "rke.upgrade_strategy.max_unavailable_worker")
}
