package config_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

type skyOptions struct {
	Network string   `yaml:"network"`
	Zones   []string `yaml:"zones"`
}

// madeUpClouds has linode by name alone, since that is the default of environments.
func madeUpClouds() []config.CloudRules {
	linode := config.CloudRules{Name: "linode", Location: "home", Sizes: config.Sizes{S: "l1", M: "l2", L: "l4"}, Resolve: resolveShortNames}
	linode.InEnvironment.Location, linode.InEnvironment.NodeSize = "away", "l1"
	return []config.CloudRules{
		{Name: "sky", Location: "north", HasProjects: true, Options: skyOptions{}, Resolve: resolveSky,
			Sizes: config.Sizes{S: "small", M: "medium", L: "large"}, ArmSizes: config.Sizes{M: "arm-medium", L: "arm-large"}},
		linode,
		{Name: "fog", MinNodes: 3, Sizes: config.Sizes{M: "f2"}},
	}
}

func resolveShortNames(c *config.Cluster, object config.Objections) {
	if len(c.Name) > 32 {
		object.Reject(&c.Name, "Shorten it.", "%s is too long", c.Name)
	}
	for i, tag := range c.Tags {
		if c.Tags[i] = strings.Replace(tag, "=", ":", 1); len(tag) < 3 {
			object.Reject(&c.Tags[i], "Lengthen it.", "the tag %s is too short", tag)
		}
	}
}

func resolveSky(c *config.Cluster, object config.Objections) {
	var options skyOptions
	object.Decode(&options)
	values := []*string{&c.Location, &options.Network}
	for i := range options.Zones {
		values = append(values, &options.Zones[i])
	}
	for i := range c.Pools {
		values = append(values, &c.Pools[i].Type)
	}
	for _, value := range values {
		switch *value {
		case "bad":
			object.Reject(value, "Pick another.", "sky refuses that in %s", c.Name)
		case "costly":
			object.Warn(value, "%s will be costly", c.Name)
		}
	}
}

func inSky(lines ...string) run { return oneCluster(append(lines, "provider: sky")...) }

// refusals checks that each input has one problem, which holds the text.
func refusals(t *testing.T, cases map[string]run) {
	t.Helper()
	for want, input := range cases {
		t.Run(want, func(t *testing.T) {
			problems := input.problems(t)
			require.Len(t, problems, 1)
			require.Contains(t, problems[0], want)
		})
	}
}

func TestCloudDefaults(t *testing.T) {
	c := inSky().with("--ssh-config somewhere").cluster(t)
	assert.FileExists(t, c.File)
	assert.Equal(t, config.Cloud{
		File: c.File, Location: "north", NodeSize: "M", MinNodes: 1, MaxNodes: 1, ReadyTimeout: config.Duration(10 * time.Minute),
		Pools: []config.Pool{{Name: "x86", Type: "medium", MinNodes: 1, MaxNodes: 1}}, Tags: []string{"created-by-bootstrap"},
	}, c.Cloud)
	assert.True(t, c.InCloud())
	assert.Empty(t, c.KubernetesVersion)
	assert.Empty(t, c.SSH.ConfigFile)
	assert.Equal(t, 3, oneCluster("provider: FOG", "location: x").cluster(t).Pools[0].MinNodes)
}

func TestPools(t *testing.T) {
	pool := func(name, machine string, least, most int) config.Pool {
		return config.Pool{Name: name, Type: machine, MinNodes: least, MaxNodes: most}
	}
	for keys, want := range map[string][]config.Pool{
		"node_size: l":                                {pool("x86", "large", 1, 1)},
		"node_size: Own_Type, min_nodes: 3":           {pool("x86", "Own_Type", 3, 3)},
		"min_nodes: 3, max_nodes: 2":                  {pool("x86", "medium", 3, 3)},
		"pools: [], max_nodes: 4":                     {pool("x86", "medium", 1, 4)},
		"pools: {}, arm_pool: true":                   {pool("x86", "medium", 1, 1), pool("arm", "arm-medium", 1, 1)},
		"node_size: large, arm_pool: true":            {pool("x86", "large", 1, 1), pool("arm", "arm-large", 1, 1)},
		"pools: [{type: s}]":                          {pool("x86", "small", 1, 1)},
		"min_nodes: 3, pools: [{min_nodes: 1}]":       {pool("x86", "medium", 1, 1)},
		"min_nodes: 3, pools: [{min_nodes: null}]":    {pool("x86", "medium", 3, 3)},
		"pools: [{name: a, min_nodes: 0}, {name: b}]": {pool("a", "medium", 0, 0), pool("b", "medium", 1, 1)},
		"min_nodes: 0, max_nodes: 5, node_size: S, pools: [{name: a}, {name: b, type: L, min_nodes: 2}]": {pool("a", "small", 0, 5), pool("b", "large", 2, 5)},
	} {
		c := file("clusters: {c: {provider: sky, " + keys + "}}").cluster(t)
		assert.Equal(t, want, c.Pools, keys)
		assert.True(t, c.PoolsGiven, keys)
	}
	assert.False(t, inSky("pools: []", "min_nodes:").cluster(t).PoolsGiven)
}

func TestTaintsAndLabels(t *testing.T) {
	pool := inSky(`pools: [{labels: {example.com/a: 1.10, b: }, taints: ["a=b:noexecute", "c:PreferNoSchedule", d=e, {key: f, value: g}]}]`).cluster(t).Pools[0]
	assert.Equal(t, map[string]string{"example.com/a": "1.10", "b": ""}, pool.Labels)
	assert.Equal(t, []config.Taint{
		{Key: "a", Value: "b", Effect: "NoExecute"}, {Key: "c", Effect: "PreferNoSchedule"},
		{Key: "d", Value: "e", Effect: "NoSchedule"}, {Key: "f", Value: "g", Effect: "NoSchedule"},
	}, pool.Taints)
}

func TestGivenTagsReplaceTheDefaults(t *testing.T) {
	c := oneCluster("provider: linode", "tags: [zed, a=b, zed]").cluster(t)
	assert.Equal(t, []string{"a:b", "zed"}, c.Tags)
	c = inSky("tags: []").cluster(t)
	assert.Empty(t, c.Tags)
	assert.True(t, c.TagsGiven)
}

func TestCloudVersions(t *testing.T) {
	for typed, want := range map[string]string{"1.30": "1.30", "v1.33.x": "1.33", "Latest": "latest", "v1.40.5-sky.1014001": "1.40.5-sky.1014001", "v1.31.1+lke1": "1.31.1+lke1"} {
		assert.Equal(t, want, inSky("kubernetes_version: "+typed).cluster(t).KubernetesVersion)
	}
	in, process := inSky("rancher: {hostname: r.test, ingress_class: nginx}").prepare(t)
	process.Pins = func(string, string) (config.Pins, error) {
		return config.Pins{Kubernetes: "v1.30.14-rancher1-1", Rancher: "2.11.2"}, nil
	}
	loaded, err := config.Load(in, process)
	require.NoError(t, err)
	c := loaded.Clusters[0]
	assert.Equal(t, []string{"", "2.11.2", "https://r.test"}, []string{c.KubernetesVersion, c.Rancher.Version, c.Rancher.URL})
}

func TestCloudRefusals(t *testing.T) {
	refusals(t, map[string]run{
		"3:15: location: sky refuses":            inSky("location: bad"),
		"3:16: node_size: sky refuses":           inSky("node_size: bad"),
		"3:20: type: sky refuses":                inSky("pools: [{type: bad}]", "arm_pool: true"),
		"3:20: network: sky refuses":             inSky("sky: {network: bad}"),
		"3:22: zones: sky refuses":               inSky("sky: {zones: [a, bad]}"),
		"3:17: tags: the tag x is too short":     oneCluster("tags: [abc, x]", "provider: linode"),
		"1:12: " + strings.Repeat("n", 33):       file("clusters: {" + strings.Repeat("n", 33) + ": {provider: linode}}"),
		"Did you mean network?":                  inSky("sky: {netwrk: a}"),
		"network, indented under sky":            inSky("network: a"),
		"no keys are valid here":                 oneCluster("provider: linode", "linode: {a: b}"),
		"a cloud's cluster, but no provider":     oneCluster("provider:", "count: 3", "node_size: S"),
		"Did you mean linode?":                   oneCluster("provider: linod", "count: 3"),
		"linode does not apply to provider sky":  inSky("linode: {}"),
		"sky does not apply to provider rke":     oneNode("sky: {network: a}"),
		"pools does not apply to provider rke":   oneNode("pools: [{name: a}]"),
		"location does not apply to provider e":  oneCluster("kube_config: k", "location: a"),
		"nodes does not apply to provider sky":   inSky("nodes: a.test"),
		"--node-ips: nodes does not apply":       inSky().with("--node-ips a.test"),
		"ssh does not apply":                     inSky("ssh: {user: me}"),
		"kube_config does not apply":             inSky("kube_config: k"),
		"project does not apply":                 oneCluster("provider: linode", "project: p"),
		"fog has no default location":            oneCluster("provider: fog"),
		"fog has no machine of size S":           oneCluster("provider: fog", "location: a", "node_size: s"),
		"more than one location":                 inSky("location: a,b"),
		"linode has no arm machines":             oneCluster("provider: linode", "arm_pool: true"),
		"to match the node_size S":               inSky("arm_pool: true", "node_size: S"),
		"to match the node_size own":             inSky("arm_pool: true", "node_size: own"),
		"arm_pool: two pools are named arm":      inSky("arm_pool: true", "pools: [{name: arm}]"),
		"a; the other is at bootstrap.yaml:3:20": inSky("pools: [{name: a}, {name: a}]"),
		"3:24: pools: a pool has no name":        inSky("pools: [{name: a}, {type: S}]"),
		"cannot be the name of a pool":           inSky("pools: [{name: a b}]"),
		"pools: expected keys with values":       inSky("pools: [a, {name: b}]"),
		"3:16: min_nodes: no pool has a node":    inSky("min_nodes: 0", "max_nodes: 3"),
		"-1 is not a number of nodes":            inSky("min_nodes: -1", "pools: [{name: a}, {name: b}]"),
		`"two": not a whole number`:              inSky("min_nodes: two"),
		"the key of a Kubernetes label":          inSky("pools: [{labels: {a b: c}}]"),
		"the value of the Kubernetes label a":    inSky("pools: [{labels: {a: b/c}}]"),
		"bootstrap-pool is reserved":             inSky("pools: [{labels: {bootstrap-pool: c}}]"),
		"Bootstrap-Owner is reserved":            inSky("tags: [Bootstrap-Owner=me]"),
		"tag bootstrap-pool is reserved":         inSky("tags: ['bootstrap-pool:a']"),
		"has no key":                             inSky("tags: [=a]"),
		"Did you mean NoSchedule?":               inSky("pools: [{taints: ['a:NoShedule']}]"),
		"the key of a taint":                     inSky("pools: [{taints: ['=b']}]"),
		"the value of a taint":                   inSky("pools: [{taints: ['a=b=c']}]"),
		"the taint a:NoSchedule twice":           inSky("pools: [{taints: [a=b, a=c]}]"),
		"ready_timeout: must be more":            inSky("ready_timeout: 0"),
		`"newest" is not a version`:              inSky("kubernetes_version: newest"),
		"needs hostname and ingress_class":       inSky("rancher: {hostname: r.test}"),
	})
}

func estate(t *testing.T, args string) run {
	t.Helper()
	return run{files: files{"bootstrap.yaml": sample(t, "estate.yaml"), "s.yaml": "legacy: t0ken"}, env: vars{"RANCHER_PASSWORD": "a long password"}, args: "--sensitive-inputs s.yaml " + args}
}

func TestAddonsSeeTheCloudsKeys(t *testing.T) {
	loaded := estate(t, "--only training-102 --only acme-staging-cluster1").load(t)
	with := settings(t, `a: "${location}/${project}/${sky.network}/${pools.0.type}/${fleet}/${number}/${environment}"`)
	for i, want := range []string{"north/acme/main/medium/training/102/", "south/acme/main/medium//0/staging"} {
		expanded, err := with.Expand(func(name string) (any, bool, error) {
			value, ok := loaded.Clusters[i].Lookup(name)
			return value, ok, nil
		})
		require.NoError(t, err)
		assert.Equal(t, want, values(t, expanded)["a"])
	}
}

func TestSummaryOfCloudClusters(t *testing.T) {
	text, err := json.Marshal(estate(t, "--only prod").load(t).Summary())
	require.NoError(t, err)
	const common = `"environment": "prod", "nodes": [], "certificate": {"dns_names": [], "ip_addresses": []}`
	require.JSONEq(t, `{"clusters": [
		{"name": "acme-prod-eu-1", "provider": "linode", "location": "away", "kubernetes_version": "1.30", "tags": ["team:web"], `+common+`,
		 "pools": [{"name": "web", "type": "l4", "min_nodes": 2, "max_nodes": 2, "labels": {"tier": "web"}, "taints": ["dedicated=web:NoSchedule"]}]},
		{"name": "acme-prod-listed", "provider": "existing", "location": "", "kubernetes_version": "", "untouched": true, `+common+`}]}`, string(text))
}
