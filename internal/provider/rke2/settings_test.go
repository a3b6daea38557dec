package rke2

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	playbooks "github.com/bootstrap-k8s/bootstrap/playbooks-equivalent"
)

func TestBadSettingsNameTheKeyAndTheWayOut(t *testing.T) {
	for given, want := range map[string][2]string{
		"kubelet-args: [a=b]":                          {"rke2.kubelet-args is not a key", "Did you mean kubelet-arg?"},
		"cluster_cidr: 10.1.0.0/16":                    {"is not a key", "Did you mean cluster-cidr?"},
		"flannel-backend: none":                        {"is not a key", "Did you mean"}, // K3s has it, and RKE2 drops it
		"unmanaged: [dns]":                             {`rke2.unmanaged cannot hold "dns"`, "pod-network"},
		"{unmanaged: ingress, ingress_values: {a: 1}}": {"have no effect", "Take ingress out of it"},
		"token: mine":                                  {"rke2.token cannot be set", "generates the tokens"},
		"data-dir: /data":                              {"cannot be set", "mount it at"},
		"cluster-reset: true":                          {"cannot be set", "bootstrap restore"},
		"kubelet-arg: {max-pods: 5}":                   {"neither a value nor a list", "name=value"},
		"debug: 'maybe'":                               {"is a switch", "true or false"},
		"write-kubeconfig-mode: 0640":                  {"as a number", "in quotes"},
		"cni: weave":                                   {`cannot be "weave"`, "canal, calico"},
		"ingress-controller: nginx":                    {`cannot be "nginx"`, "ingress-nginx"},
		"profile: cis-1.23":                            {`cannot be "cis-1.23"`, "cis, etcd"},
		"cluster-cidr: 10.42.0.0/16,fd00::/56":         {"cluster-cidr cannot be", "one IPv4 range"},
		"cluster-cidr: 10.0.0.0/8":                     {"overlaps service-cidr", "apart"},
		"cluster-dns: 8.8.8.8":                         {"is outside service-cidr", "in that range"},
		"cluster-domain: Not_A_Name":                   {"cluster-domain cannot be", "lower case"},
		"disable: [rke2-coredns, rke2-traefik]":        {"names the ingress controller", "none"},
		"ingress_values: [a]":                          {"is not a map", "chart"},
		"exempt_namespaces: [a]":                       {"only with the profile cis", "Remove it"},
		"{profile: cis, exempt_namespaces: ['*']}":     {"cannot name a namespace", "whole names"},
		"chart_values: [a]":                            {"chart_values is not a map", "under its name"},
		"chart_values: {canal: {a: b}}":                {"none of this cluster's bundled charts", "Did you mean rke2-canal?"},
		"chart_values: {rke2-cilium: {a: b}}":          {"none of this cluster's bundled charts", "installs rke2-canal, rke2-coredns"},
		"chart_values: {rke2-calico: {a: b}}":          {"none of this cluster's bundled charts", "set rke2.cni to calico"},
		"chart_values: {rke2-ingress-nginx: {a: b}}":   {"none of this cluster's bundled charts", "set rke2.ingress-controller to ingress-nginx"},
		"{disable: [rke2-coredns], chart_values: {rke2-coredns: {a: b}}}": {"none of this cluster's bundled charts", "out of rke2.disable"},
		"chart_values: {rke2-canal: {valuesContent: 'a: b'}}":             {"has valuesContent", "straight under"},
		"chart_values: {rke2-canal: eth1}":                                {"chart_values.rke2-canal is not a map", "key: value"},
		"lb-server-port: 0":                                               {`cannot be "0"`, "from 2 to 65535"},
		"disable-kube-proxy: true":                                        {"rke2-canal has none", "set cni to cilium"},
		"{cni: calico, disable-kube-proxy: true}":                         {"needs Calico's eBPF", "kubernetesServiceEndpoint.host"},

		"{ingress_values: {a: b}, chart_values: {rke2-traefik: {c: d}}}":                                        {"both for the ingress", "Keep one"},
		"{cni: cilium, disable-kube-proxy: true, lb-server-port: 7000}":                                         {"moves it on agents", "k8sServiceHost"},
		"{cni: cilium, disable-kube-proxy: true, chart_values: {rke2-cilium: {kubeProxyReplacement: 'false'}}}": {"Cilium's is off", "remove kubeProxy"},

		"{profile: cis, protect-kernel-defaults: false}": {"cannot be false", "Remove it"},
	} {
		_, err := readSettings(clusterWith(t, given))
		require.ErrorContains(t, err, want[0], given)
		assert.ErrorContains(t, err, "settings:1:", given)
		assert.Contains(t, fail.HintOf(err), want[1], given)
	}
	cluster := clusterWith(t, "ingress-controller: none")
	cluster.Rancher = &config.Rancher{}
	_, err := readSettings(cluster)
	assert.ErrorContains(t, err, "Rancher needs an ingress")
}

func TestIngressNginxEndsWith136(t *testing.T) {
	refusal := func(version, rke2 string) error {
		cluster := clusterWith(t, rke2)
		cluster.EngineVersion = version
		_, err := readSettings(cluster)
		return err
	}
	assert.NoError(t, refusal("v1.36.99+rke2r1", "ingress-controller: ingress-nginx"))
	assert.ErrorContains(t, refusal("v1.37.0+rke2r1", "ingress-controller: ingress-nginx"), "lack from 1.37 on")
	assert.NoError(t, refusal("v1.37.0+rke2r1", "{ingress-controller: ingress-nginx, prime: true}"))
}

func TestAnAgentsKubeconfigFollowsItsLoadBalancer(t *testing.T) {
	d := driver{engine.Machines{Cluster: clusterWith(t, "lb-server-port: 7444")}}
	assert.Equal(t, "127.0.0.1:7443", d.LocalAPIOn(blankMachine(1, 'a').Node))
	assert.Equal(t, engine.LocalAPI, d.LocalAPIOn(blankMachine(1, 's').Node))
}

func TestNoKeyIsBothAllowedAndOwned(t *testing.T) {
	keys := allowedKeys()
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(keys))), len(keys))
	for _, key := range keys {
		assert.Empty(t, ownedKey(key), key)
	}
	for key := range fixedKeys {
		assert.Contains(t, keys, key)
	}
}

func TestFacts(t *testing.T) {
	factsOf := func(rke2 string) provider.Facts {
		facts, err := Provider().New(engine.Machines{Cluster: clusterWith(t, rke2)}).Check(t.Context())
		require.NoError(t, err)
		return facts
	}
	plain := factsOf("cni: null")
	plain.Ingress, plain.Workloads = provider.Workload{}, nil
	assert.Equal(t, provider.Facts{PodCIDR: "10.42.0.0/16", ServiceCIDR: "10.43.0.0/16", ClusterDomain: "cluster.local", HasIngress: true,
		IngressClass: "traefik", ServesOurCertificate: true, HTTPPort: 80, HTTPSPort: 443, HasNetwork: true}, plain)
	assert.Equal(t, "nginx", factsOf("ingress-controller: [ingress-nginx]").IngressClass)
	assert.False(t, factsOf("ingress-controller: none").HasIngress)
	assert.False(t, factsOf("cni: [multus, none]").HasNetwork)
	assert.Equal(t, "10.96.0.10", document{keyServices: "10.96.0.0/12"}.value(keyDNS))
}

func textOf(files []file, path string) string {
	if i := slices.IndexFunc(files, func(f file) bool { return f.path == path }); i >= 0 {
		return files[i].text
	}
	return ""
}

func TestConfigOfEachKindOfNode(t *testing.T) {
	b := blueprintOf(t, clusterWith(t, "{tls-san: api.example.com, node-taint: [a=b:NoSchedule], etcd-snapshot-retention: 1000000, profile: cis}"))
	b.sans = []string{"10.9.9.9", "api.example.com"}
	via, agents := way{"https://10.0.0.1:9345", "K10abc"}, testToken.forAgents()

	assert.YAMLEq(t, `{node-name: n1, node-ip: 10.0.0.1, token: the-servers-secret, agent-token: "`+agents+`", ingress-controller: traefik,
tls-san: [10.9.9.9, api.example.com], node-taint: ["a=b:NoSchedule"], etcd-snapshot-retention: 1000000, profile: cis,
pod-security-admission-config-file: /etc/rancher/rke2/pod-security.yaml}`, textOf(b.files(blankMachine(1, 's'), way{}), configFile))

	joiner := b.config(blankMachine(2, 'c'), via)
	assert.Equal(t, "K10abc::server:the-servers-secret", joiner[keyToken])
	assert.Equal(t, []string{"a=b:NoSchedule", serverTaint}, joiner[keyTaints])

	agent := blankMachine(3, 'a')
	agent.seen["selinux"], agent.seen["selinux-policy"] = []string{"Enforcing"}, []string{""}
	files := b.files(agent, via)
	assert.YAMLEq(t, `{node-name: n3, node-ip: 10.0.0.3, token: "K10abc::node:`+agents+`", server: "https://10.0.0.1:9345",
node-taint: ["a=b:NoSchedule"], profile: cis, selinux: true}`, textOf(files, configFile))
	assert.Contains(t, textOf(files, sysctlFile), "kernel.panic_on_oops = 1\n")
	for _, f := range files {
		assert.NotContains(t, f.text, testToken.server, f.path)
		assert.Contains(t, managedFiles(agent.Node), f.path)
	}
}

func TestAnyTextStaysOneValueAndTheWayInIsNoInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`[ -~\n\té]*`), rapid.SampledFrom([]string{"a\nserver: x\ntoken: y", "no", "0640", "- x", ""})).Draw(t, "text")
		b := blueprintOf(t, clusterWith(t, "{}"))
		b.document["kubelet-arg"] = []any{text}
		m := blankMachine(1, rapid.SampledFrom([]rune("sca")).Draw(t, "kind"))
		founding, joining := b.files(m, way{})[0], b.files(m, way{"https://10.0.0.2:9345", "K10abc"})[0]
		require.Equal(t, []string{text}, parseDocument([]byte(joining.text)).list("kubelet-arg"))
		require.Equal(t, founding.inputDigest(), joining.inputDigest())
		for _, f := range []file{founding, joining} {
			m.config = parseDocument([]byte(f.text))
			require.Equal(t, testToken.identity(), m.identity())
		}
		b.document["kubelet-arg"] = []any{text + "x"}
		require.NotEqual(t, founding.inputDigest(), b.files(m, way{})[0].inputDigest())
	})
}

func TestRegistries(t *testing.T) {
	login := config.Registry{Username: "me", Password: config.NewSecret("p: #\"w")}
	const auth = `auth: {username: me, password: 'p: #"w'}`
	assert.YAMLEq(t, "configs: {docker.io: {"+auth+"}, registry-1.docker.io: {"+auth+"}}", registriesText(login))
	assert.YAMLEq(t, `mirrors: {"*": {endpoint: ["http://m"]}}`, registriesText(config.Registry{Mirror: "http://m"}))
	login.Mirror, login.CAFile = "https://m:5000/v2/all", config.Path(filepath.Join(t.TempDir(), "ca.pem"))
	assert.YAMLEq(t, `{mirrors: {"*": {endpoint: ["https://m:5000/v2"], rewrite: {"^(.*)$": "all/$1"}}}, configs: {"m:5000": {`+auth+`, tls: {ca_file: `+registryCAFile+`}}}}`, registriesText(login))

	cluster := clusterWith(t, "{}")
	cluster.Registry = login
	require.NoError(t, os.WriteFile(string(login.CAFile), []byte("no certificate"), 0o600))
	_, err := readSettings(cluster)
	assert.ErrorContains(t, err, "holds no certificate")
}

func TestIngressValues(t *testing.T) {
	valuesOf := func(rke2, termination string) (chart, values string) {
		cluster := clusterWith(t, rke2)
		cluster.Rancher = &config.Rancher{TLSTermination: termination}
		var manifest struct {
			Kind     string
			Metadata struct{ Name, Namespace string }
			Spec     struct{ ValuesContent string }
		}
		require.NoError(t, yaml.Unmarshal([]byte(blueprintOf(t, cluster).ingressManifest()), &manifest))
		assert.Equal(t, "HelmChartConfig kube-system", manifest.Kind+" "+manifest.Metadata.Namespace)
		return manifest.Metadata.Name, manifest.Spec.ValuesContent
	}
	chart, values := valuesOf("ingress_values: {ports: {web: {forwardedHeaders: {insecure: false, trustedIPs: [10.1.0.0/24]}}}}", config.TLSAtBalancer)
	assert.Equal(t, "rke2-traefik", chart)
	assert.YAMLEq(t, `{tlsStore: {default: {defaultCertificate: {secretName: ingress-default-cert}}},
ports: {web: {forwardedHeaders: {insecure: false, trustedIPs: [10.1.0.0/24]}}}}`, values)

	_, values = valuesOf("{}", config.TLSAtIngress)
	assert.NotContains(t, values, "forwarded")

	chart, values = valuesOf("{ingress-controller: ingress-nginx, ingress_values: {controller: {extraArgs: {default-ssl-certificate: a/b}}}}", config.TLSAtBalancer)
	assert.Equal(t, "rke2-ingress-nginx", chart)
	assert.YAMLEq(t, `controller: {extraArgs: {default-ssl-certificate: kube-system/ingress-default-cert}, config: {use-forwarded-headers: "true"}}`, values)
}

func TestPodSecurityExemptsOnlyWhatTheClusterHas(t *testing.T) {
	cluster := clusterWith(t, "{profile: cis, exempt_namespaces: [mine, kube-system, '123']}")
	assert.Equal(t, []string{"123", "cert-manager", "compliance-operator-system", "kube-system", "mine", "tigera-operator"}, blueprintOf(t, cluster).exemptNamespaces())

	cluster.Rancher = &config.Rancher{}
	cluster.Addons = []config.Entry{{Use: "tidb-operator"}, {Use: "newrelic", With: clusterWith(t, "namespace: relic").RKE2}}
	text, err := yaml.YAMLToJSON([]byte(blueprintOf(t, cluster).admission()))
	require.NoError(t, err)
	var admission struct {
		Plugins []struct {
			Configuration struct{ Exemptions struct{ Namespaces []string } }
		}
	}
	require.NoError(t, json.Unmarshal(text, &admission))
	exempt := admission.Plugins[0].Configuration.Exemptions.Namespaces
	assert.Subset(t, exempt, []string{"123", "cattle-system", "fleet-local", "tidb-admin", "relic"})
	assert.NotContains(t, exempt, "monitoring")
}

func TestEveryBuiltInAddonHasItsNamespaceExempt(t *testing.T) {
	entries, err := playbooks.Files.ReadDir("addons")
	require.NoError(t, err)
	for _, entry := range entries {
		text, err := playbooks.Files.ReadFile("addons/" + entry.Name())
		require.NoError(t, err)
		var addon struct{ Settings struct{ Namespace string } }
		require.NoError(t, yaml.Unmarshal(text, &addon))
		assert.Equal(t, addon.Settings.Namespace, addonNamespaces[entry.Name()[:len(entry.Name())-len(".yaml")]], entry.Name())
	}
}

func TestAFloatingAddressShortensEtcdsElections(t *testing.T) {
	for given, want := range map[string]string{
		"{}":                                  "election-timeout=2000,heartbeat-interval=200",
		"etcd-arg: quota-backend-bytes=9":     "quota-backend-bytes=9,election-timeout=2000,heartbeat-interval=200",
		"etcd-arg: [--election-timeout=9000]": "--election-timeout=9000",
	} {
		cluster := clusterWith(t, given)
		assert.NotContains(t, blueprintOf(t, cluster).config(blankMachine(1, 's'), way{}).text(keyEtcdArgs), "=200")
		cluster.Endpoint.FloatingIP = "10.0.0.100"
		assert.Equal(t, want, blueprintOf(t, cluster).config(blankMachine(1, 's'), way{}).text(keyEtcdArgs))
		assert.Empty(t, blueprintOf(t, cluster).config(blankMachine(2, 'a'), way{}).text(keyEtcdArgs))
	}
}
