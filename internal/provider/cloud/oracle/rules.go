package oracle

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

const (
	// maxTags leaves one of ten for the owner.
	maxTags           = 9
	maxSecurityGroups = 5
	regionName        = `[a-z]{2,}(-[a-z]+)+-\d+`
)

func resolve(c *config.Cluster, report config.Objections) {
	cloud.RequireIfSet(report, &c.Location, regionName,
		"Name a region in full, such as eu-frankfurt-1.", "%q is not a region of Oracle Cloud")
	cloud.RequireIfSet(report, &c.Project, ocid("(compartment|tenancy)"),
		"Take it from `oci iam compartment list`. It starts with ocid1.compartment.", "the project %q is not the OCID of a compartment")
	for i, tag := range c.Tags {
		if key, value, _ := strings.Cut(tag, "="); !cloud.Matches(`[!-\-/-~]{1,100}`, key) || utf8.RuneCountInString(value) > 256 {
			report.Reject(&c.Tags[i], "Use a key of up to 100 ASCII characters without dots or spaces, and a value of up to 256 characters.",
				"Oracle Cloud refuses the tag %q", tag)
		}
	}
	cloud.TagLimits{Cloud: "Oracle Cloud", Max: maxTags, IgnoresCase: true}.Resolve(c, report)
	for i := range c.Pools {
		checkPool(&c.Pools[i], report)
	}
	var options Options
	report.Decode(&options)
	options.check(c, report)
}

// ocid is the pattern of an ID of that kind: ocid1.KIND.REALM.[REGION].UNIQUE.
func ocid(kind string) string { return `ocid1\.` + kind + `\.[a-z0-9]+(\.[a-z0-9-]*){1,2}\.[a-z0-9]+` }

// regionOf returns the region in an OCID, or "" if that is not known. The two oldest regions go by their airports there.
func regionOf(id string) string {
	parts := strings.Split(id, ".")
	if len(parts) < 5 {
		return ""
	} else if cloud.Matches(regionName, parts[3]) {
		return parts[3]
	}
	return map[string]string{"iad": "us-ashburn-1", "phx": "us-phoenix-1"}[parts[3]]
}

func checkPool(pool *config.Pool, report config.Objections) {
	switch m, ok := parseMachine(pool.Type); {
	case !ok:
		report.Reject(&pool.Type, "Use S, M, L, a shape such as VM.Standard2.2, or a flexible one such as VM.Standard.E5.Flex-2ocpu-16gb.",
			"%q is not a shape of Oracle Cloud", pool.Type)
	case m.isFlexible() && m.ocpus == 0:
		report.Reject(&pool.Type, "Add its OCPUs and memory, as in "+m.shape+"-2ocpu-16gb.", "the flexible shape %s needs a size", m.shape)
	case !m.isFlexible() && m.ocpus != 0:
		report.Reject(&pool.Type, "Write just "+m.shape+".", "the shape %s has a fixed size", m.shape)
	case m.gigabytes < m.ocpus:
		report.Reject(&pool.Type, "Give it at least 1 GB for each OCPU.", "%s has too little memory", pool.Type)
	}
	if pool.Autoscales() {
		report.Warn(&pool.MaxNodes, "pool %s will not grow by itself: on OKE, max_nodes only bounds a Cluster Autoscaler that you install", pool.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
		// The kubelet sets a pool's labels itself, and does not start with one of these.
		if cloud.Matches(`(.*\.)?(kubernetes|k8s)\.io/.*`, key) && !cloud.Matches(`(.*\.)?(node|kubelet)\.kubernetes\.io/.*`, key) {
			report.Reject(&pool.Labels, "Use a key outside kubernetes.io and k8s.io, or one under node.kubernetes.io.",
				"a node of OKE cannot give itself the label %s", key)
		}
	}
}

func (o *Options) check(c *config.Cluster, report config.Objections) {
	if o.VCN == "" || o.APISubnet == "" || o.NodeSubnet == "" {
		report.Reject(&c.Provider, "Set vcn, api_subnet and node_subnet under oracle. `oci network subnet list` shows their OCIDs.",
			"OKE needs a VCN, a subnet for its API and one for its nodes")
	}
	require := func(id *string, kind, what string) {
		cloud.Require(report, id, ocid(kind), "Give its OCID, which starts with ocid1."+kind+".", "%q is not the OCID of "+what)
		if region := regionOf(*id); region != "" && c.Location != "" && region != c.Location {
			report.Reject(id, "Use a network of that region, or change location.", "this is %s in %s, and the cluster is in %s", what, region, c.Location)
		}
	}
	if o.VCN != "" {
		require(&o.VCN, "vcn", "a VCN")
	}
	for _, subnet := range []*string{&o.APISubnet, &o.NodeSubnet, &o.LoadBalancerSubnet, &o.PodSubnet} {
		if *subnet != "" {
			require(subnet, "subnet", "a subnet")
		}
	}
	if o.NodeSubnet != "" && o.NodeSubnet == o.LoadBalancerSubnet {
		report.Reject(&o.LoadBalancerSubnet, "Give the load balancers a subnet of their own.", "OKE puts no nodes into the load balancers' subnet")
	}
	for _, groups := range []*[]string{&o.APISecurityGroups, &o.NodeSecurityGroups} {
		for i := range *groups {
			require(&(*groups)[i], "networksecuritygroup", "a network security group")
		}
		if n := len(cloud.SortedSet(*groups)); n > maxSecurityGroups {
			report.Reject(groups, "Remove some.", "Oracle Cloud takes %d network security groups, not %d", maxSecurityGroups, n)
		}
	}
	cloud.RequireIfSet(report, &o.Type, basic+"|"+enhanced, "Use basic or enhanced.", "%q is not a type of OKE cluster")
	for i, number := range o.AvailabilityDomains {
		if number < 1 || number > 3 {
			report.Reject(&o.AvailabilityDomains[i], "Use 1, 2 or 3.", "a region has no availability domain %d", number)
		}
	}
}
