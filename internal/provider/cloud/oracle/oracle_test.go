package oracle_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/cloudtest"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/oracle"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	standin "github.com/bootstrap-k8s/bootstrap/lab/cloudsim/oracle"
)

const v131, v132 = `kubernetes_version: "1.31"`, `kubernetes_version: "1.32"`

// with is the key oracle: the network that every cluster needs, and more.
func with(more string) string { return "oracle: {" + standin.NetworkKeys + ", " + more + "}" }

func subject() cloudtest.Subject {
	return cloudtest.Subject{Provider: oracle.Provider(), StandIn: standin.StandIn, Keys: with(""),
		Location: "eu-frankfurt-1", Elsewhere: "eu-amsterdam-1", Crowd: 10, ArmType: "VM.Standard.A1.Flex"}
}

func TestAgainstTheStandIn(t *testing.T) {
	server := cloudtest.Conform(t, subject())
	for name, test := range map[string]func(*testing.T, *cloudtest.Bench){
		"settings": settings, "shapes and images": shapesAndImages, "refused before the order": refusedBeforeTheOrder,
		"running nodes are relabelled": relabelling, "basic upgrade": basicUpgrade, "a bad image": badImage, "enhanced upgrade": enhancedUpgrade,
		"a node that cannot be drained": undrainable, "forbidden is not absent": forbidden, "a change meanwhile": changeMeanwhile,
		"an earlier run's work": earlierWork, "a token for another cluster": foreignToken, "profiles": profiles,
		"a create that arrives twice": repeatedCreate,
	} {
		t.Run(name, func(t *testing.T) { test(t, cloudtest.NewBench(t, subject(), server)) })
	}
}

func settings(t *testing.T, b *cloudtest.Bench) {
	const project = "project: " + standin.Compartment
	const subnets = "pod_subnet: " + standin.PodSubnet + ", load_balancer_subnet: " + standin.LoadBalancerSubnet
	b.Up(project, with(subnets+", node_security_groups: ["+standin.SecurityGroup+"], api_security_groups: ["+standin.SecurityGroup+"]"))
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Equal(t, &standin.Cluster{Compartment: standin.Compartment, Type: "BASIC_CLUSTER", CNI: "OCI_VCN_IP_NATIVE",
			Endpoint:            standin.Endpoint{Subnet: standin.APISubnet, SecurityGroups: []string{standin.SecurityGroup}, Public: true},
			LoadBalancerSubnets: []string{standin.LoadBalancerSubnet}}, standin.Settings(c))
		network := standin.PoolSettings(c.Pools[0]).Network
		require.Equal(t, [][]string{{standin.PodSubnet}, {standin.SecurityGroup}}, [][]string{network.Pods.Subnets, network.SecurityGroups})
		require.Equal(t, "v1.33.1", c.Version, "the newest that is no preview")
	})

	b.Up(project, "tags: [Team=Web]", with("type: enhanced, private_api: true"), "pools: [{name: next}]")
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Equal(t, "ENHANCED_CLUSTER", standin.Settings(c).Type)
		require.Equal(t, standin.Endpoint{Subnet: standin.APISubnet, SecurityGroups: []string{standin.SecurityGroup}}, standin.Settings(c).Endpoint)
		require.Equal(t, []string{standin.NodeSubnet}, standin.PoolSettings(c.Pools[0]).Network.Pods.Subnets)
	})
	for _, fixed := range []string{with("type: basic"), with("load_balancer_subnet: " + standin.APISubnet), strings.Replace(with(""), ".api", ".other", 1)} {
		require.ErrorContains(t, b.Plan(project, fixed).Err, "needs a new cluster", fixed)
	}
	require.ErrorContains(t, b.Plan().Err, "now lead to compartment "+standin.Tenancy)
}

func shapesAndImages(t *testing.T, b *cloudtest.Bench) {
	b.Up(v131, "arm_pool: true", "node_size: L",
		"pools: [{name: flex, type: vm.standard.e5.flex-3OCPU-20GB}, {name: fixed, type: VM.Standard2.2}, {name: gpu, type: VM.GPU.A10.1}]")
	b.Cluster(func(c *cloudsim.Cluster) {
		for name, want := range map[string][]any{
			"arm":   {"Oracle-Linux-8.10-aarch64-2025.09.16-0-OKE-1.31.10-1330", &standin.Size{OCPUs: 2, Gigabytes: 8}, 2},
			"flex":  {"Oracle-Linux-8.10-2025.09.16-0-OKE-1.31.10-1330", &standin.Size{OCPUs: 3, Gigabytes: 20}, 3},
			"fixed": {"Oracle-Linux-8.10-2025.09.16-0-OKE-1.31.10-1330", (*standin.Size)(nil), 3},
			"gpu":   {"Oracle-Linux-8.10-Gen2-GPU-2025.09.16-0-OKE-1.31.10-1330", (*standin.Size)(nil), 1},
		} {
			got := standin.PoolSettings(c.PoolNamed(name))
			require.Equal(t, want, []any{got.Image.Name, got.Size, len(got.Network.Placements)}, name)
		}
	})
}

func refusedBeforeTheOrder(t *testing.T, b *cloudtest.Bench) {
	for keys, refusal := range map[string]string{
		"node_size: VM.Standard9.1":                                    "does not offer the shape",
		"node_size: BM.Standard.A1.160":                                "is not offered to you",
		"arm_pool: true\n" + with("availability_domains: [3]"):         "VM.Standard.A1.Flex is not offered to you in Stnd:EU-FRANKFURT-1-AD-3",
		"location: eu-amsterdam-1\n" + with("availability_domains: 2"): "has no availability domain 2",
		`kubernetes_version: "1.34"`:                                   "does not offer Kubernetes 1.34",
		with("load_balancer_subnet: ocid1.subnet.oc1.standin.none"):    "RelatedResourceNotAuthorizedOrNotFound",
	} {
		err := b.Apply(keys).Err
		require.ErrorContains(t, err, refusal, keys)
		require.NotEmpty(t, fail.HintOf(err), keys)
	}
	require.Zero(t, b.Account.Tally().Writes)
	b.Up("kubernetes_version: 1.34.0", "location: eu-amsterdam-1", with("availability_domains: [1]"))
}

func nodesOf(t *testing.T, b *cloudtest.Bench) []corev1.Node {
	nodes, err := kube.New(b.Hosted().RESTConfig).Nodes(t.Context())
	require.NoError(t, err)
	return nodes
}

func launched(b *cloudtest.Bench) (n int) {
	b.Cluster(func(c *cloudsim.Cluster) { n = standin.PoolSettings(c.Pools[0]).Launched })
	return n
}

func relabelling(t *testing.T, b *cloudtest.Bench) {
	b.Up("pools: [{name: db, min_nodes: 2, labels: {role: db, old: x}, taints: ['dedicated=db:NoSchedule', 'old:NoExecute']}]")
	theirs, edited := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}, nodesOf(t, b)[0]
	edited.Labels["theirs"], edited.Spec.Taints = "yes", append(edited.Spec.Taints, theirs)
	client, err := kube.New(b.Hosted().RESTConfig).Clientset(t.Context())
	require.NoError(t, err)
	_, err = client.CoreV1().Nodes().Update(t.Context(), &edited, metav1.UpdateOptions{})
	require.NoError(t, err)
	b.Cluster(func(c *cloudsim.Cluster) {
		metadata := standin.PoolSettings(c.Pools[0]).Metadata
		metadata["kubelet-extra-args"], metadata["user_data"] = metadata["kubelet-extra-args"]+" --v=4", "IyE="
	})

	b.Up("pools: [{name: db, min_nodes: 3, labels: {role: cache}, taints: ['dedicated=cache:NoSchedule']}]")
	nodes := nodesOf(t, b)
	require.Len(t, nodes, 3)
	for _, node := range nodes {
		require.Equal(t, []string{"cache", ""}, []string{node.Labels["role"], node.Labels["old"]})
		taints := slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady })
		want := []corev1.Taint{{Key: "dedicated", Value: "cache", Effect: corev1.TaintEffectNoSchedule}}
		if node.Name == edited.Name {
			want = append(want, theirs)
			require.Equal(t, "yes", node.Labels["theirs"])
		}
		require.ElementsMatch(t, want, taints)
	}
	require.Equal(t, 3, launched(b), "a node was replaced")
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Equal(t, map[string]string{"kubelet-extra-args": "--v=4 --register-with-taints=dedicated=cache:NoSchedule", "user_data": "IyE="},
			standin.PoolSettings(c.Pools[0]).Metadata)
	})
}

func requireKubelets(t *testing.T, b *cloudtest.Bench, want ...string) {
	t.Helper()
	var have []string
	for _, node := range nodesOf(t, b) {
		have = append(have, node.Status.NodeInfo.KubeletVersion)
	}
	require.ElementsMatch(t, want, have)
}

// applyOnce starts the next change, as a run does that is then killed.
func applyOnce(t *testing.T, b *cloudtest.Bench, keys ...string) error {
	provision := cloud.Provision{Hosted: b.Hosted(keys...)}
	seen, err := provision.Observe(t.Context())
	require.NoError(t, err)
	return provision.Apply(t.Context(), seen)
}

// basicUpgrade has more nodes than the runner allows applies without progress.
func basicUpgrade(t *testing.T, b *cloudtest.Bench) {
	const pool = "pools: [{name: arm, type: VM.Standard.A1.Flex-1ocpu-6gb, min_nodes: 8}]"
	b.Up(pool, v131)
	b.Cluster(func(c *cloudsim.Cluster) { standin.PoolSettings(c.Pools[0]).BootVolume = 200 })
	require.Len(t, b.Plan(pool, v132).Changes[1].Fields, 1+8)
	for range 3 { // the control plane, the pool, and one node
		require.NoError(t, applyOnce(t, b, pool, v132))
		b.Rest()
	}
	require.Len(t, b.Plan(pool, v132).Changes[0].Fields, 7)
	b.Up(pool, v132)
	requireKubelets(t, b, slices.Repeat([]string{"v1.32.10"}, 8)...)
	b.Cluster(func(c *cloudsim.Cluster) {
		got := standin.PoolSettings(c.Pools[0])
		require.Equal(t, []any{"Oracle-Linux-8.10-aarch64-2025.09.16-0-OKE-1.32.10-1330", 200, 16}, []any{got.Image.Name, got.BootVolume, got.Launched})
	})
}

func badImage(t *testing.T, b *cloudtest.Bench) {
	b.Up("min_nodes: 3", v131)
	b.Cluster(func(c *cloudsim.Cluster) { standin.Settings(c).BadImage = true })
	for range 3 {
		require.NoError(t, applyOnce(t, b, "min_nodes: 3", v132))
		b.Rest()
	}
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(nodesOf(t, b), func(node corev1.Node) bool { return !kube.NodeReady(node) })
	}, time.Minute, 20*time.Millisecond)
	require.ErrorContains(t, applyOnce(t, b, "min_nodes: 3", v132), "to be Ready before another is replaced")
	requireKubelets(t, b, "v1.31.10", "v1.31.10", "v1.32.10")
}

func enhancedUpgrade(t *testing.T, b *cloudtest.Bench) {
	keys := []string{with("type: enhanced"), "pools: [{name: main, min_nodes: 2}]", v131}
	b.Up(keys...)
	const platformImage = "Oracle-Linux-8.10-2025.09.16-0"
	b.Cluster(func(c *cloudsim.Cluster) {
		standin.Settings(c).Undrainable = true
		p := standin.PoolSettings(c.Pools[0])
		p.Image, p.Cycling = standin.Image{Name: platformImage}, &standin.Cycling{Surge: "50%"}
	})
	keys[2] = v132
	require.ErrorContains(t, b.Apply(keys...).Err, "PodEvictionFailureError")
	require.Equal(t, "nodes of pool main", b.Plan(keys...).Changes[0].Subject, "the pool has the new version, and its nodes do not")

	b.Cluster(func(c *cloudsim.Cluster) { standin.Settings(c).Undrainable = false })
	b.Up(keys...)
	requireKubelets(t, b, "v1.32.10", "v1.32.10")
	keys[1] = "pools: [{name: main, min_nodes: 2, labels: {new: label}}]"
	b.Up(keys...)
	b.Cluster(func(c *cloudsim.Cluster) {
		p := standin.PoolSettings(c.Pools[0])
		require.Equal(t, []any{platformImage, "50%", 4}, []any{p.Image.Name, p.Cycling.Surge, p.Launched}, "a new label must not cycle the nodes again")
	})
}

func undrainable(t *testing.T, b *cloudtest.Bench) {
	b.Up("min_nodes: 3")
	b.Cluster(func(c *cloudsim.Cluster) { standin.Settings(c).Undrainable = true })
	require.ErrorContains(t, b.Apply("min_nodes: 2").Err, "could not be evicted")
	require.Equal(t, []step.Field{{Path: "nodes", From: "3", To: "2"}}, b.Plan("min_nodes: 2").Changes[0].Fields)
	b.Cluster(func(c *cloudsim.Cluster) { standin.Settings(c).Undrainable = false })
	b.Up("min_nodes: 2")
	require.Eventually(t, func() bool { return len(nodesOf(t, b)) == 2 }, time.Minute, 20*time.Millisecond)
}

// intercept answers the requests that it picks, and lets the others through.
func intercept(b *cloudtest.Bench, answer func(*http.Request) (status int, body string)) cloudtest.Transport {
	next := b.Sim.Transport()
	return func(request *http.Request) (*http.Response, error) {
		if status, body := answer(request); status != 0 {
			return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
		}
		return next.RoundTrip(request)
	}
}

func forbidden(t *testing.T, b *cloudtest.Bench) {
	requireRefused := func(err error) {
		t.Helper()
		require.ErrorContains(t, err, "NotAuthorizedOrNotFound")
		require.Contains(t, fail.HintOf(err), "policies")
		require.False(t, fail.IsTransient(err))
	}
	requireRefused(b.Plan("project: ocid1.compartment.oc1..theirs").Err)
	b.Up()
	for _, path := range []string{"/clusters", "/workRequests", "/clusters/", "/nodePools", "/nodePools/"} {
		for _, status := range []int{http.StatusNotFound, http.StatusServiceUnavailable} {
			err := b.FindThrough(intercept(b, func(request *http.Request) (int, string) {
				if before, _, _ := strings.Cut(request.URL.Path, "ocid1"); strings.HasSuffix(before, path) {
					return status, `{"code": "NotAuthorizedOrNotFound"}`
				}
				return 0, ""
			}))
			if status == http.StatusNotFound {
				requireRefused(err)
			} else {
				require.True(t, fail.IsTransient(err), "%s: %v", path, err)
			}
		}
	}
	t.Setenv("OCI_CLI_USER", standin.Reader)
	require.Equal(t, step.Unchanged, b.Plan().Outcome)
	requireRefused(b.Destroy().Err)
}

// changeMeanwhile has someone add a tag between the read and the write of an update.
func changeMeanwhile(t *testing.T, b *cloudtest.Bench) {
	b.Up("tags: [a]")
	hosted, writes := b.Hosted("tags: [b]"), 0
	hosted.Client = &http.Client{Transport: intercept(b, func(request *http.Request) (int, string) {
		if request.Method == http.MethodPut {
			if writes++; writes == 1 {
				b.Account.Do(func() { b.Account.Clusters()[0].Tags = append(b.Account.Clusters()[0].Tags, "theirs=") })
			}
		}
		return 0, ""
	})}
	require.NoError(t, steptest.Apply(t, step.New(cloud.Provision{Hosted: hosted})).Err)
	b.Cluster(func(c *cloudsim.Cluster) {
		tags, _ := cloud.FromTagMap(cloudsim.TagMap(c.Tags))
		require.Equal(t, []string{"b", "theirs"}, tags)
	})
}

// repeatedCreate has each order arrive twice, as through a proxy that retries.
func repeatedCreate(t *testing.T, b *cloudtest.Bench) {
	hosted, next := b.Hosted(), b.Sim.Transport()
	hosted.Client = &http.Client{Transport: cloudtest.Transport(func(request *http.Request) (_ *http.Response, err error) {
		if request.Method == http.MethodPost {
			copied := request.Clone(request.Context())
			if copied.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
			first, err := next.RoundTrip(copied)
			if err != nil {
				return nil, err
			}
			_ = first.Body.Close()
		}
		return next.RoundTrip(request)
	})}
	require.NoError(t, steptest.Apply(t, step.New(cloud.Provision{Hosted: hosted})).Err)
	require.Equal(t, 2, b.Account.Tally().Writes, "one cluster and one pool")
}

// earlierWork leaves an update running, during which the pool is ACTIVE.
func earlierWork(t *testing.T, b *cloudtest.Bench) {
	b.Up()
	b.Account.Do(func() { b.Account.OperationTime = time.Hour })
	require.NoError(t, applyOnce(t, b, "min_nodes: 2"))
	planned := b.Plan("min_nodes: 2")
	require.Empty(t, planned.Changes)
	require.Contains(t, planned.Waiting, "NODEPOOL_UPDATE")
}

func foreignToken(t *testing.T, b *cloudtest.Bench) {
	b.Up()
	access, err := b.Hosted().Access(t.Context())
	require.NoError(t, err)
	b.Cluster(func(c *cloudsim.Cluster) {
		other := *c
		other.ID++
		require.True(t, b.Account.Dialect.Accepts(c, access.Token))
		require.False(t, b.Account.Dialect.Accepts(&other, access.Token))
	})
}

func TestRefusedOffline(t *testing.T) {
	for keys, refusal := range map[string]string{
		"location: fra":                                          "not a region",
		"location: eu-frankfurt-1.example.test":                  "not a region",
		"project: default":                                       "not the OCID of a compartment",
		"node_size: t3.small":                                    "not a shape",
		"node_size: VM.Standard.E4.Flex":                         "needs a size",
		"node_size: VM.Standard.E4.Flex-2ocpu":                   "not a shape",
		"node_size: VM.Standard.E4.Flex-4ocpu-2gb":               "too little memory",
		"node_size: VM.Standard2.2-2ocpu-8gb":                    "has a fixed size",
		"tags: [example.com/team=web]":                           "refuses the tag",
		"tags: [Team=a, team=b]":                                 "two values",
		"tags: [a, b, c, d, e, f, g, h, i, j]":                   "room for 9 tags",
		"pools: [{labels: {node-role.kubernetes.io/db: 'yes'}}]": "cannot give itself the label",
		"oracle: {vcn: " + standin.VCN + "}":                     "needs a VCN, a subnet",
		with("pod_subnet: " + standin.VCN):                       "not the OCID of a subnet",
		with("load_balancer_subnet: " + standin.NodeSubnet):      "no nodes into the load balancers' subnet",
		with("api_security_groups: [web]"):                       "not the OCID of a network security group",
		with("pod_subnet: ocid1.subnet.oc1.uk-london-1.aaaa"):    "a subnet in uk-london-1, and the cluster is in eu-frankfurt-1",
		with("pod_subnet: ocid1.subnet.oc1.iad.aaaa"):            "a subnet in us-ashburn-1",
		with("type: virtual"):                                    `"virtual"`,
		with("availability_domains: [1, 4]"):                     "no availability domain 4",
	} {
		for _, needed := range []string{"location: eu-frankfurt-1", with("")} {
			if key, _, _ := strings.Cut(needed, ":"); !strings.HasPrefix(keys, key) {
				keys += "\n" + needed
			}
		}
		_, err := cloudtest.Load(t, oracle.Provider(), "web", keys)
		require.ErrorContains(t, err, refusal, keys)
	}
}
