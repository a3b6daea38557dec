package rke

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/cmd"
	"github.com/rancher/rke/pki"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// No test here connects: the addresses are for documentation, and the machines' containers are given.
const three = "nodes: [198.51.100.1, 198.51.100.2, 198.51.100.3]"

func configured(t *testing.T, clusterYAML string) *Kubernetes {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/bootstrap.yaml", []byte("{version: 1, clusters: {c: {provider: rke, "+clusterYAML+"}}}"), 0o600))
	cfg, err := config.Load(&config.Input{}, config.Process{Dir: dir, Providers: config.Providers{Engines: []config.EngineRules{Rules()}},
		LookupEnv: func(string) (string, bool) { return "", false }})
	require.NoError(t, err)
	e := &Engine{Machines: engine.Machines{Cluster: cfg.Clusters[0]}}
	e.State, err = state.Open(dir, "c")
	require.NoError(t, err)
	pool := ssh.NewPool(ssh.Options{ConfigFile: "none"})
	for _, node := range e.Cluster.Nodes {
		connection, err := pool.Host(ssh.Target{Endpoint: ssh.Endpoint{Host: node.Address}})
		require.NoError(t, err)
		e.Nodes = append(e.Nodes, host.Node{Node: node, SSH: connection})
	}
	return &Kubernetes{Engine: e, Setup: provider.Setup{APINames: provider.APINames{
		Endpoint: e.Cluster.Endpoint.Names(), Ingress: e.Cluster.Certificate.DNSNames, Follows: e.Cluster.Certificate.OnAPI}}}
}

// observation is what k would see of healthy machines that run stored's current settings.
func observation(t *testing.T, k *Kubernetes, stored *cluster.FullState) *Observation {
	t.Helper()
	members, err := k.members(t.Context(), stored)
	require.NoError(t, err)
	o := &Observation{stored: stored}
	o.wanted, err = k.wantedSettings(t.Context(), stored, members, built(stored))
	require.NoError(t, err)
	for _, m := range members {
		seen := machine{member: m, containers: map[string]container{}}
		if built(stored) && indexOf(stored.CurrentState.RancherKubernetesEngineConfig.Nodes, m.spec.InternalAddress) >= 0 {
			seen.etcdData = true
			for _, s := range servicesOf(m, stored.CurrentState.RancherKubernetesEngineConfig) {
				seen.containers[s.name] = container{"running", s.image}
			}
		}
		o.machines = append(o.machines, seen)
	}
	return o
}

var testKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

func builtFrom(t *testing.T, clusterYAML string) *cluster.FullState {
	t.Helper()
	ca, key, err := pki.GenerateCACertAndKey(pki.CACertName, testKey())
	require.NoError(t, err)
	half := cluster.State{RancherKubernetesEngineConfig: observation(t, configured(t, clusterYAML), nil).wanted,
		CertificatesBundle: certificateBundle{pki.CACertName: pki.ToCertObject(pki.CACertName, "", "", ca, key, nil)}}
	text, err := json.Marshal(cluster.FullState{DesiredState: half, CurrentState: half})
	require.NoError(t, err)
	stored, err := cluster.StringToFullState(t.Context(), string(text))
	require.NoError(t, err)
	return stored
}

func diffText(k *Kubernetes, o *Observation) string {
	diff, err := k.Diff(o)
	if err != nil {
		return "refused: " + err.Error()
	}
	var lines []string
	for _, c := range diff.Changes {
		lines = append(lines, fmt.Sprintf("%s %s: %s %v [%s]", c.Action, c.Subject, c.Detail, c.Fields, c.Confirm))
	}
	return strings.Join(lines, "\n")
}

func TestWhatAnEditDoesToABuiltCluster(t *testing.T) {
	const before = three + ", kubernetes_version: 1.31"
	stored := builtFrom(t, before)
	for edited, want := range map[string]string{
		before: "^$",
		"kubernetes_version: 1.31, ssh: {user: colleague}, nodes: [198.51.100.1, 198.51.100.2, '203.0.113.9:198.51.100.3']": "^$",
		three + ", kubernetes_version: 1.32":                                                                                    `^update Kubernetes: v1.31.10-rancher1-1 to v1.32.6-rancher1-1 .*\[upgrades Kubernetes`,
		three + ", kubernetes_version: 1.30":                                                                                    "^refused: .*would be a downgrade",
		before + ", rke: {services: {etcd: {retention: 72h}}}":                                                                  `^update RKE settings:  \[\{services.etcd.retention "24h" "72h"\}\] \[restarts`,
		before + ", rke: {private_registries: [{url: r, password: p4ss}]}":                                                      `\{privateRegistries \(hidden\) \(hidden, changed\)\}`,
		before + ", rke: {network: {plugin: calico}}":                                                                           "^refused: rke.network.plugin cannot change from canal to calico",
		"kubernetes_version: 1.31, nodes: [198.51.100.1, 198.51.100.2]":                                                         "^refused: node 198.51.100.3 .* not in the configuration",
		"kubernetes_version: 1.31, nodes: [198.51.100.1, 198.51.100.2, {address: 198.51.100.3, roles: [worker]}]":               "^refused: .*cannot be changed in place",
		"kubernetes_version: 1.31, nodes: [{address: 198.51.100.4, roles: [worker]}, 198.51.100.1, 198.51.100.2, 198.51.100.3]": `^create node 198.51.100.4: worker \[\] \[\]$`,
		"kubernetes_version: 1.31, nodes: [198.51.100.4, 198.51.100.1, 198.51.100.2, 198.51.100.3]":                             `\[restarts every etcd member and API server\]$`,
	} {
		k := configured(t, edited)
		require.Regexp(t, want, diffText(k, observation(t, k, stored)), edited)
	}
	k := configured(t, three)
	require.Contains(t, diffText(k, observation(t, k, builtFrom(t, three+", kubernetes_version: 1.30"))), "would skip a minor version")
}

func TestTheOrderOfTheListNeverMatters(t *testing.T) {
	k, stored := configured(t, three), builtFrom(t, three)
	rapid.Check(t, func(t *rapid.T) {
		k.Nodes = rapid.Permutation(k.Nodes).Draw(t, "nodes")
		members, err := k.members(context.Background(), stored)
		require.NoError(t, err)
		require.Equal(t, stored.CurrentState.RancherKubernetesEngineConfig.Nodes, specsOf(members))
	})
}

func TestDamageAndResumesNeedNoConfirmation(t *testing.T) {
	k := configured(t, three)
	o := observation(t, k, builtFrom(t, three))
	delete(o.machines[0].containers, "kube-proxy")
	o.machines[1].containers["etcd"] = container{"exited", ""}
	o.addons = []systemAddon{{missing: []string{"Deployment kube-system/coredns"}}}
	require.Equal(t, "update node 198.51.100.1: kube-proxy is missing [] []\nupdate node 198.51.100.2: etcd is exited [] []\n"+
		"create Deployment kube-system/coredns: it is missing [] []", diffText(k, o))

	const edited = three + ", rke: {services: {etcd: {retention: 72h}}}"
	killed := builtFrom(t, three)
	killed.DesiredState.RancherKubernetesEngineConfig = builtFrom(t, edited).DesiredState.RancherKubernetesEngineConfig
	require.Regexp(t, `"72h" "24h"\}\] \[restarts`, diffText(k, observation(t, k, killed)), "taking the edit back is a change too")
	k = configured(t, edited)
	require.Regexp(t, `"24h" "72h"\}\] \[\]$`, diffText(k, observation(t, k, killed)))
}

func TestRebuiltMachinesAreRefused(t *testing.T) {
	k := configured(t, three)
	o := observation(t, k, builtFrom(t, three))
	o.machines[1].etcdData = false
	require.Equal(t, "refused: etcd has no data on 198.51.100.2, as after a rebuild", diffText(k, o))
	o.machines[0].etcdData, o.machines[2].etcdData = false, false
	require.Contains(t, diffText(k, o), "none of them has etcd data")
}

func TestSettingsAvoidRKEsTraps(t *testing.T) {
	k := configured(t, `nodes: [{address: "2001:db8::1", internal_address: 198.51.100.1, name: six}], rke: {upgrade_strategy: {drain: true}}`)
	settings := observation(t, k, nil).wanted
	require.Equal(t, "rancher/hyperkube:v1.32.6-rancher1", settings.SystemImages.Kubernetes, "the default image needs a subscription")
	require.Equal(t, 300, settings.UpgradeStrategy.DrainInput.Timeout)
	require.Equal(t, "six", settings.Nodes[0].Address)
	require.Empty(t, settings.Addons)
	require.Empty(t, settings.BastionHost.Address)
	require.Len(t, strings.Split(settings.Services.Kubelet.ExtraArgs["tls-cipher-suites"], ",TLS_"), 8)
}

func TestAFloatingAddressShortensEtcdsElections(t *testing.T) {
	const floating = ", endpoint: {floating_ip: 198.51.100.9}"
	for more, want := range map[string]string{
		"":       "5000 500",
		floating: "2000 200",
		floating + ", rke: {services: {etcd: {extra_args: {heartbeat-interval: '900'}}}}": "5000 900",
	} {
		flags := observation(t, configured(t, three+more), nil).wanted.Services.Etcd.ExtraArgs
		require.Equal(t, want, flags["election-timeout"]+" "+flags["heartbeat-interval"], more)
	}
}

func TestRKEMayNotDropANode(t *testing.T) {
	k := configured(t, `nodes: ["127.0.0.1:9"]`)
	connection, err := ssh.NewPool(ssh.Options{ConfigFile: "none"}).Host(ssh.Target{Endpoint: ssh.Endpoint{Host: "127.0.0.1", Port: 9}})
	require.NoError(t, err)
	k.Nodes[0].SSH = connection
	err = k.Apply(t.Context(), observation(t, k, nil))
	require.ErrorContains(t, err, "lost a node")
	require.True(t, fail.IsTransient(err))
	first, err := k.Engine.Identity(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, first, "the keys are saved before a node is touched")
	require.NoDirExists(t, k.State.Path("scratch"))
}

// withKeys has a state as RKE writes it before a first build.
func withKeys(t *testing.T) *Kubernetes {
	k := configured(t, "nodes: [198.51.100.1]")
	wanted := observation(t, k, nil).wanted
	require.NoError(t, k.withSession(t.Context(), nil, nil, func(ctx context.Context, s *session) error {
		require.NoError(t, cmd.ClusterInit(ctx, wanted, s.dialers, s.flags))
		return s.keep(ctx)
	}))
	return k
}

func TestStoredState(t *testing.T) {
	k := withKeys(t)
	path := k.State.KubeconfigPath()
	t.Run("the kubeconfig conforms", func(t *testing.T) {
		steptest.Conform(t, steptest.Subject{
			New:      func() step.Step { return step.New(k.shared().LocalKubeconfig()) },
			Snapshot: func() string { text, _ := os.ReadFile(path); return string(text) },
			Damage: func() {
				file, err := clientcmd.LoadFromFile(path)
				require.NoError(t, err)
				file.Clusters["other"], file.CurrentContext = file.Clusters["c"], "c-tunnel"
				delete(file.Clusters, "c")
				require.NoError(t, clientcmd.WriteToFile(*file, path))
			},
		})
		file, err := clientcmd.LoadFromFile(path)
		require.NoError(t, err)
		require.Equal(t, []string{"c-tunnel", "https://198.51.100.1:6443", "https://127.0.0.1:16443", "https://198.51.100.1:6443"},
			[]string{file.CurrentContext, file.Clusters["c"].Server, file.Clusters["c-tunnel"].Server, file.Clusters["other"].Server})
	})
	t.Run("damage never reads as absence", func(t *testing.T) {
		whole, _, err := k.State.Read(StateFile)
		require.NoError(t, err)
		for _, damaged := range [][]byte{whole[:1], whole[:len(whole)/2], whole[:len(whole)-1], []byte("{}"), []byte("null"), slices.Repeat([]byte{0}, 4096),
			[]byte(strings.ReplaceAll(string(whole), "keyPEM", "other")), []byte(strings.ReplaceAll(string(whole), `"encryptionConfig"`, `"other"`))} {
			require.NoError(t, k.State.Write(StateFile, damaged))
			_, err := k.Engine.Identity(t.Context())
			require.ErrorContains(t, err, "cluster.rkestate is damaged")
		}
	})
}
