package rke2

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/lab/rke2test"
)

// nextDropIn parts a node's config.yaml from its first drop-in, and that from the next.
const nextDropIn = "\n=====\n"

func filesIn(text string) (files []file) {
	for i, part := range strings.Split(text, nextDropIn) {
		files = append(files, file{path: fmt.Sprintf("%s.d/%d0-mine.yaml", configFile, i), text: part})
	}
	files[0].path = configFile
	return files
}

// asRKE2Reads asks the lab's stand-in, which shares no code with readFlags.
func asRKE2Reads(t require.TestingT, m *machine, files []file) []string {
	logrus.SetOutput(io.Discard)
	root, err := os.MkdirTemp("", "rke2-config")
	require.NoError(t, err)
	defer func() { _ = os.RemoveAll(root) }()
	require.NoError(t, os.MkdirAll(filepath.Join(root, configFile+".d"), 0o700))
	for _, f := range files {
		require.NoError(t, os.WriteFile(filepath.Join(root, f.path), []byte(f.text), 0o600))
	}
	given, err := rke2test.Flags(strings.TrimPrefix(unitOf(m.Node), "rke2-"), filepath.Join(root, configFile))
	require.NoError(t, err)
	return given
}

func (m *machine) putSettings(files []file) {
	m.seen["config"], m.config, m.seen["drop-in"] = encoded(files[0].text), parseDocument([]byte(files[0].text)), nil
	for _, f := range files[1:] {
		m.seen["drop-in"] = append(m.seen["drop-in"], encoded(f.text)[0]+" "+f.path)
	}
}

// handBuilt is a running cluster with ingress-nginx, with a machine for each letter of kinds and each of the texts.
func handBuilt(t require.TestingT, kinds string, texts ...string) *survey {
	s := &survey{live: &liveCharts{bundled: make([]helmChart, 1)}}
	s.live.bundled[0].Metadata.Name = "rke2-ingress-nginx"
	for i, kind := range kinds {
		m := blankMachine(i+1, kind)
		m.putSettings(filesIn(texts[i]))
		boot(m)
		delete(m.seen, "started")
		maps.Copy(m.seen, host.ParseLines("running-since 1\nprogram /usr/local/bin/rke2\ncommand /usr/local/bin/rke2 x\nfile "+passwordFile+" 0 600"))
		m.seen["server-ca"], m.seen["password"] = validCertificate, encoded("random-"+m.Name+"\n")
		if m.isServer() {
			m.seen["passwords"] = encoded("ours,node,node,rke2:agent\nours,server,server,rke2:server\n")
		}
		args := []string{"command"}
		for _, flag := range asRKE2Reads(t, m, m.settingFiles()) {
			name, value, _ := strings.Cut(flag, "=")
			if strings.HasSuffix(name, "-token") || strings.HasSuffix(name, "-key") {
				value = maskedArg
			}
			args = append(args, name, value)
		}
		annotation, _ := json.Marshal(args)
		node := corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.InternalAddress}}}}
		node.Name, node.Annotations, node.Status.NodeInfo.KubeletVersion = m.Name, map[string]string{argsAnnotation: string(annotation)}, release
		if strings.Contains(texts[i], serverTaint) {
			node.Spec.Taints = []corev1.Taint{{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoExecute}}
		}
		s.machines, s.nodes = append(s.machines, m), append(s.nodes, node)
	}
	return s
}

// firstPlan observes the cluster with what adopt has written, and with further lines under rke2.
func (s *survey) firstPlan(t require.TestingT, more string) (*engine.Discovery, *observation) {
	found, err := s.describe(config.Cluster{Provider: Name})
	require.NoError(t, err)
	text, err := yaml.Marshal(found.Settings)
	require.NoError(t, err)
	cluster := clusterWith(t, string(text)+more)
	cluster.Nodes = found.Nodes
	stored, err := parseRecord(found.StateText)
	require.NoError(t, err)
	o, err := kubernetes{driver: driver{engine.Machines{Cluster: cluster}}}.blank(stored)
	require.NoError(t, err)
	o.machines, o.nodes, o.live = s.machines, s.nodes, s.live
	o.planNames(provider.APINames{})
	o.planCharts()
	return found, o
}

func (o *observation) restarting(t require.TestingT) (names []string) {
	for _, change := range o.changes(t) {
		if change.Confirm != "" {
			names = append(names, change.Subject)
		}
	}
	return names
}

// takenOver returns a node's config.yaml and drop-ins after the first run.
func (o *observation) takenOver(m *machine) []file {
	files := slices.Clone(o.workOn(m).takeOver)
	slices.Reverse(files)
	return files
}

// meaning is the flags by name, less those that say how a node joins or that only spell out what RKE2 does anyway.
func meaning(given []string) map[string][]string {
	all := map[string][]string{}
	for _, flag := range given {
		if !slices.Contains([]string{"--cni=canal", "--ingress-controller=ingress-nginx", "--data-dir=" + dataDir, "--cluster-cidr=10.42.0.0/16"}, flag) {
			name, value, _ := strings.Cut(flag[2:], "=")
			all[name] = append(all[name], value)
		}
	}
	for _, name := range []string{"tls-san", "node-label", "node-taint", "disable"} {
		all[name] = slices.Compact(slices.Sorted(strings.SplitSeq(strings.Join(all[name], ","), ",")))
	}
	for _, name := range []string{"server", "token", "agent-token", "node-name", "node-ip"} {
		delete(all, name)
	}
	return all
}

func drawSettings(t *rapid.T, label string, count int) string {
	lists := map[string][]string{
		"tls-san": {"a.example.com", "10.0.0.9", "b.example.com,c.example.com"}, "node-label": {"site=north", "rack=1", "a=b,c=d"},
		"kubelet-arg":        {"max-pods=50", "max-pods=60", "eviction-hard=memory.available<1Gi,nodefs.available<5%", "v=2"},
		"kube-apiserver-arg": {"audit-log-maxage=3", "oidc-username-prefix=oidc: #1"}, "node-taint": {serverTaint, "gpu=true:NoSchedule"},
		"disable": {"rke2-metrics-server", "rke2-snapshot-controller"},
	}
	scalars := []string{"cni: canal", "cni: [canal]", "write-kubeconfig-mode: '0644'", "write-kubeconfig-mode: 0644", "debug: yes", "debug: 'false'",
		"etcd-snapshot-retention: 10", "etcd-snapshot-schedule-cron: '0 */4 * * *'", "etcd-snapshot-name: 'no'", "data-dir: " + dataDir, "token: ours",
		"cluster-cidr: 10.42.0.0/16", "node-external-ip: 203.0.113.1", "server: https://lb.example.com:9345", "snapshotter: overlayfs", "# a comment",
		"ingress-controller: ingress-nginx", "unheard-of: 1", "etcd-s3-secret-key: 1234567890"}
	var text strings.Builder
	for range rapid.IntRange(0, count).Draw(t, label) {
		if rapid.Bool().Draw(t, "scalar") {
			text.WriteString(rapid.SampledFrom(scalars).Draw(t, "line") + "\n")
			continue
		}
		key := rapid.SampledFrom(slices.Sorted(maps.Keys(lists))).Draw(t, "key")
		items := rapid.SliceOfN(rapid.SampledFrom(lists[key]), 1, 3).Draw(t, "items")
		value, _ := json.Marshal(items)
		if len(items) == 1 {
			value, _ = json.Marshal(items[0])
		}
		fmt.Fprintf(&text, "%s%s: %s\n", key, rapid.SampledFrom([]string{"", "+"}).Draw(t, "appends"), value)
	}
	return text.String()
}

func TestAdoptionKeepsEveryNodesSettingsAndRestartsNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kinds, shared := rapid.StringMatching(`s{1,3}a{1,2}`).Draw(t, "kinds"), drawSettings(t, "shared", 8)
		var texts []string
		for range kinds {
			texts = append(texts, shared+drawSettings(t, "own", 2)+nextDropIn+drawSettings(t, "drop-in", 2))
		}
		s := handBuilt(t, kinds, texts...)
		_, o := s.firstPlan(t, "")
		require.Empty(t, o.restarting(t))
		for _, m := range o.machines {
			require.False(t, o.workOn(m).restarts())
			before, after := m.settingFiles(), o.takenOver(m)
			require.Equal(t, meaning(asRKE2Reads(t, m, before)), meaning(asRKE2Reads(t, m, after)), m.Name)

			// Killed once config.yaml is written, the run writes the same again. Killed later, it only notes the start.
			m.putSettings(slices.Concat(after[:1], before[1:], after[1:]))
			m.seen["edited"] = []string{configFile}
			require.Equal(t, after, o.takenOver(m))
			require.Equal(t, o.token.identity(), m.identity())
			o.write(m)
			m.putSettings(after)
			require.Equal(t, "leave RKE2 running, since its settings stay the same", o.workOn(m).describe())
			require.False(t, o.workOn(m).restarts())
			boot(m)
		}
		o.stored = o.settled()
		require.Empty(t, o.changes(t))
		pulled, err := recordOf(o.machines)
		require.NoError(t, err)
		pulled.Format, pulled.APINames = adoptedFormat, o.stored.APINames
		require.Equal(t, o.stored, pulled.sorted())
	})
}

func TestAConfigAsPeopleSaveItMeansTheSame(t *testing.T) {
	const clean = "tls-san:\n  - a.example.com\nkubelet-arg:\n  - max-pods=50\ndebug: true\n"
	want, _ := handBuilt(t, "s", clean).firstPlan(t, "")
	assert.Equal(t, map[string]any{"tls-san": []any{"a.example.com"}, "kubelet-arg": []any{"max-pods=50"}, "debug": true,
		"ingress-controller": "ingress-nginx", "unmanaged": []any{"ingress"}}, want.Settings)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "no final newline": strings.TrimSpace(clean),
		"Ansible's block": "# BEGIN ANSIBLE MANAGED BLOCK\n" + strings.ReplaceAll(clean, "  - ", "- ") + "\n# END ANSIBLE MANAGED BLOCK\n",
		"a document mark": "---\n" + clean, "scalars": "tls-san: a.example.com\nkubelet-arg: \"max-pods=50\"\ndebug: 'True'",
		"JSON":         `{"tls-san": ["a.example.com"], "kubelet-arg": ["max-pods=50"], "debug": true}`,
		"only drop-in": nextDropIn + clean, "a repeated key": "debug: false\n" + clean, "empty values": clean + "node-label:\ndisable: []\n",
		"a role's defaults": clean + "data-dir: /var/lib/rancher/rke2/\ncni: ['canal']\nnode-name: N1\ntoken: K10abc::server:ours\nsecrets-encryption: true\n",
	} {
		got, o := handBuilt(t, "s", text).firstPlan(t, "")
		assert.Equal(t, want.Settings, got.Settings, name)
		assert.Empty(t, o.restarting(t), name)
	}
}

func TestAdoptLeavesWhatBootstrapWouldSetUpDifferently(t *testing.T) {
	for want, s := range map[string]*survey{
		"{unmanaged: [ingress, pod-security], profile: cis, ingress-controller: ingress-nginx}": handBuilt(t, "s", "profile: cis"),
		"{ingress-controller: none, disable: [rke2-ingress-nginx]}":                             handBuilt(t, "s", "ingress-controller: ingress-nginx\ndisable: rke2-ingress-nginx"),
		"{unmanaged: [ingress, pod-network], cni: calico, disable-kube-proxy: true, ingress-controller: ingress-nginx}": handBuilt(t, "s",
			"cni: calico\ndisable-kube-proxy: true"),
		"{unmanaged: [ingress, pod-network], ingress-controller: ingress-nginx}": func() *survey {
			s := handBuilt(t, "s", "node-ip: 10.0.0.1")
			publicFirst(s.machines[0])
			return s
		}(),
		"{unmanaged: [ingress], selinux: false, ingress-controller: ingress-nginx}": func() *survey {
			s := handBuilt(t, "s", "")
			s.machines[0].seen["selinux-policy"] = []string{""}
			return s
		}(),
	} {
		found, o := s.firstPlan(t, "")
		assert.YAMLEq(t, want, yamlText(found.Settings))
		assert.Empty(t, o.restarting(t), want)
		for _, path := range []string{ingressFile, chartsFile, admissionFile} {
			assert.False(t, o.workOn(o.machines[0]).writes(path), "%s with %s", path, want)
		}
	}
}

func TestHandingTheIngressOverAsksFirst(t *testing.T) {
	_, o := handBuilt(t, "s", "").firstPlan(t, "")
	o.unmanaged = nil
	assert.Equal(t, []string{"node n1"}, o.restarting(t))
	o.machines[0].seen["chart-config"] = []string{encoded(yamlText(newChartConfig("rke2-ingress-nginx", nil, "")))[0] + " /mine.yaml"}
	assert.ErrorContains(t, o.refuse(), "/mine.yaml on n1 gives values to rke2-ingress-nginx")
}

func TestWhatAdoptRefuses(t *testing.T) {
	see := func(node int, lines string) func(*survey) {
		return func(s *survey) { maps.Copy(s.machines[node].seen, host.ParseLines(lines)) }
	}
	edit := func(text string) func(*survey) {
		return func(s *survey) {
			s.machines[1].putSettings(filesIn(text))
			s.machines[1].seen["edited"] = []string{configFile}
		}
	}
	for want, c := range map[string]struct {
		second string
		then   func(*survey)
	}{
		"10-mine.yaml on n2 sets bind-address":         {second: nextDropIn + "bind-address: 10.0.0.2"},
		"on n2 sets node-ip":                           {second: "node-ip: 10.0.0.2,fd00::2"},
		"n1 and n2 differ in cni":                      {second: "cni: cilium"},
		"the tokens on n2":                             {second: "token: rotated"},
		"would take for a reference":                   {second: "etcd-snapshot-name: file::/etc/passwd"},
		"has not read a change to the settings in":     {second: "debug: true", then: edit("debug: false")},
		"has not read a change to " + configFile:       {second: "etcd-s3-secret-key: old", then: edit("etcd-s3-secret-key: new")},
		"is not a YAML map":                            {then: edit("token: [hunter2")},
		"has not read a change to " + registriesFile:   {then: see(2, "edited "+registriesFile)},
		"has not read a change to /usr/local/bin/rke2": {then: see(2, "edited /usr/local/bin/rke2")},
		"/etc/default/rke2-server sets RKE2_CNI":       {then: see(0, "variable RKE2_CNI /etc/default/rke2-server")},
		"sets RKE2_URL":                                {then: see(1, "variable RKE2_URL the unit")},
		"flags on its command line":                    {then: see(0, "command /usr/local/bin/rke2 server ...")},
		"is not installed as /usr/local/bin/rke2":      {then: see(0, "command /srv/bin/rke2 server")},
		"rancher-system-agent runs":                    {then: see(2, "system-agent")},
		"the package rke2-common":                      {then: see(2, "rpm")},
		"n3 has v1.34.9+rke2r1":                        {then: see(2, "version v1.34.9+rke2r1")},
		"belong to different clusters":                 {then: func(s *survey) { s.machines[2].seen["server-ca"] = certificateEnding(time.Now()) }},
		"the server n2 has no etcd":                    {then: func(s *survey) { delete(s.machines[1].seen, "etcd-data") }},
		"the Node n3 is not Ready":                     {then: func(s *survey) { s.nodes[2].Status.Conditions = nil }},
		"which this bootstrap does not know": {then: func(s *survey) {
			edit("from-the-future: 1")(s)
			s.nodes[1].Annotations[argsAnnotation] = `["server", "--from-the-future", "1"]`
		}},
	} {
		s := handBuilt(t, "ssa", "", c.second, "")
		if c.then != nil {
			c.then(s)
		}
		_, err := s.describe(config.Cluster{Provider: Name})
		if assert.ErrorContains(t, err, want) {
			assert.NotEmpty(t, fail.HintOf(fail.Split(err)[0]), want)
			assert.NotRegexp(t, "hunter2|rotated", err.Error())
		}
	}
	_, err := handBuilt(t, "s", "cluster-cidr: 10.42.0.0/16,fd00::/56").describe(config.Cluster{Provider: Name})
	assert.ErrorContains(t, err, "the nodes' "+configFile+": rke2.cluster-cidr")
}

func TestWhatChangesBetweenAdoptAndTheFirstRunIsNotPassedOver(t *testing.T) {
	plan := func(more string, then func(*machine)) []string {
		_, o := handBuilt(t, "sa", "etcd-snapshot-retention: 9", "").firstPlan(t, more)
		then(o.machines[0])
		return o.restarting(t)
	}
	restart := func(m *machine) { m.seen["InvocationID"] = []string{"2"} }
	edit := func(m *machine) { m.putSettings(filesIn("etcd-snapshot-retention: 1")) }
	one := []string{"node n1"}
	assert.Equal(t, one, plan("etcd-expose-metrics: true", func(*machine) {}), "a setting in the configuration")
	assert.Equal(t, one, plan("", func(m *machine) { edit(m); restart(m) }), "an edit that RKE2 has read")
	assert.Equal(t, one, plan("", func(m *machine) { restart(m); m.seen["edited"] = []string{configFile} }), "what it has read is unknown")
	assert.Equal(t, one, plan("", func(m *machine) { m.seen["edited"] = []string{registriesFile} }))
	assert.Empty(t, plan("", edit), "an edit that RKE2 has never read")
	assert.Empty(t, plan("", restart), "a reboot")

	_, o := handBuilt(t, "s", "").firstPlan(t, "")
	o.keepSettings()
	assert.ErrorIs(t, o.refuse(), errAdopting)
	d := driverIn(t)
	require.NoError(t, d.save(o.stored))
	_, err := d.Unfinished(t.Context())
	assert.ErrorIs(t, err, errAdopting)
}

func TestAnAdoptedClustersTokensAndIdentity(t *testing.T) {
	s := handBuilt(t, "sa", "etcd-s3-secret-key: hunter2\nkube-apiserver-arg: [oidc-client-secret=hunter3, tls-private-key-file=/k]", "")
	s.machines[0].seen["passwords"] = encoded("theirs,node,node,rke2:agent\n\"a,b\",server,server,rke2:server\n")
	found, o := s.firstPlan(t, "")
	assert.ElementsMatch(t, []string{"hunter2", "oidc-client-secret=hunter3"}, found.Secrets)
	assert.Equal(t, "K10abc::node:theirs", o.workOn(s.machines[1]).config[keyToken])
	assert.Equal(t, "a,b", o.workOn(s.machines[0]).config[keyToken])
	assert.Contains(t, o.files(blankMachine(2, 'a'), way{}), file{passwordFile, "random-n2\n", 0o600}, "a rebuilt machine is let in again")

	// The first two formats have a token that is text. A program that reads only those goes by the number, and refuses.
	assert.Contains(t, string(found.StateText), `"format": 3`)
	assert.Equal(t, o.token.identity(), o.token.next().identity())
	assert.Equal(t, rekeyedFormat, (&record{Token: o.token.next()}).format())

	twin := handBuilt(t, "s", "token: ours").machines[0]
	twin.seen["server-ca"] = certificateEnding(time.Now())
	assert.NotEqual(t, handBuilt(t, "s", "token: ours").machines[0].identity(), twin.identity(), "two clusters with a role's default token")
}

func TestTheAnnotationsShortFlags(t *testing.T) {
	assert.Equal(t, flags{"v": {"2"}, "token": {"x"}, "kubelet-arg": {"--max-pods=5", "a=b"}},
		flagsInArgs(`["server", "-v=2", "-t=x", "--kubelet-arg", "--max-pods=5", "--kubelet-arg", "a=b"]`))
	assert.Nil(t, flagsInArgs(""))
}
