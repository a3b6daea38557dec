package rke2

import (
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// Name is the value of provider.
const Name = "rke2"

// Rules returns what holds for RKE2's clusters offline.
func Rules() config.EngineRules {
	return config.EngineRules{
		Name:   Name,
		Family: "RKE",
		Versions: func() config.EngineVersions {
			all := catalogue()
			return config.EngineVersions{Default: all.Default, Releases: all.Releases, Tool: all.Tool}
		},
		Preference:    2,
		Keys:          []string{"rke2", "tools.rke2", "max_unavailable_workers"},
		Tool:          func(tools *config.Tools) *config.Tool { return &tools.RKE2 },
		NestsImageTag: true,
		Release:       releaseOf,
		IsRelease:     isRelease,
		Newest:        newestPublic,
		Mirrored: func(c *config.Cluster) bool {
			return c.Tools.RKE2.URL != catalogue().Tool.URL || !c.RKE2.Get("system-default-registry").IsZero()
		},
		RoleAliases: map[string][]string{"server": rolesOf(true, false), "agent": rolesOf(false, false)},
		UnfitNode:   unfitNode,
		Check:       checkCluster,
		Resolve:     refuseSubscription,
	}
}

func unfitNode(roles []string) string {
	if slices.Contains(roles, config.RoleEtcd) != slices.Contains(roles, config.RoleControlPlane) {
		return "a node with only one of etcd and controlplane"
	}
	return ""
}

func checkCluster(c *config.Cluster, object *config.EngineObjections) {
	object.Refuse("docker", "Remove it. RKE2 brings its own containerd; a mirror goes under registry.")
	object.Refuse("rke", "Remove it, or put the same under rke2, using the keys of RKE2's config.yaml.")
	object.Refuse("tools.rke", "Remove it. The nodes of an RKE2 cluster get no rke program.")
	if tool := &c.Tools.RKE2; tool.Version != "" {
		object.Reject(&tool.Version, "Set kubernetes_version instead.", "RKE2's version is that of Kubernetes")
	}
	if n := &c.MaxUnavailableWorkers; *n < 0 {
		object.Reject(n, "Give 1 or more.", "%d is not a number of workers", *n)
	}
	object.Nodes()
	for i := range c.Nodes {
		if roles := &c.Nodes[i].Roles; unfitNode(*roles) != "" {
			object.Reject(roles, "Give the node both for a server, or worker alone for an agent.",
				"with RKE2 the roles etcd and controlplane go together")
		}
		// It is how a server that is no worker is recognized.
		for j, taint := range c.Nodes[i].Taints {
			if sameTaint(taint.String(), serverTaint) && slices.Contains(c.Nodes[i].Roles, config.RoleEtcd) {
				object.Reject(&c.Nodes[i].Taints[j].Key, "Remove it. A node with roles: [etcd, controlplane] gets it by itself.",
					"the taint %s follows from a server's roles", taint)
			}
		}
	}
	object.Registry()
	_, err := c.RKE2.Values() // a missing secret stops the run before any change
	object.Add(err)
}

// refuseSubscription lets through a subscriber, who has a URL of their own, and a cluster that runs the release.
func refuseSubscription(c *config.Cluster, object *config.EngineObjections) {
	object.Tools()
	all, wanted := catalogue(), c.EngineVersion
	if slices.Contains(all.Subscription, wanted) && c.Tools.RKE2.URL == all.Tool.URL && object.Pins().Kubernetes != wanted {
		minor, _ := config.ParseVersion(config.KnownVersion(wanted).MajorMinor())
		public, _ := releaseOf(minor) // each has a public one
		object.Reject(&c.KubernetesVersion, "Use "+public+", or give the subscription's URL as tools.rke2.url.",
			"%s needs a subscription to Rancher Prime", wanted)
	}
}
