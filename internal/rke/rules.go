package rke

import (
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// Name is the value of provider.
const Name = "rke"

// Rules returns what holds for RKE's clusters offline.
func Rules() config.EngineRules {
	return config.EngineRules{
		Name:       Name,
		Family:     "RKE",
		Versions:   engineVersions,
		Preference: 1,
		Keys:       []string{"docker", "rke", "tools.rke"},
		Tool:       func(tools *config.Tools) *config.Tool { return &tools.RKE },
		Release:    buildOf,
		Advises: func(v config.Version) bool {
			_, known := minorOf(v)
			return known && v.Metadata() == ""
		},
		Mirrored:  func(c *config.Cluster) bool { return !c.RKE.Get("private_registries").IsZero() },
		Translate: translateVersion,
		Check:     checkCluster,
		Resolve:   resolveDocker,
	}
}

func checkCluster(c *config.Cluster, object *config.EngineObjections) {
	object.Refuse("rke2", "Remove it, or set provider to rke2.")
	object.Refuse("max_unavailable_workers", "Set rke.upgrade_strategy.max_unavailable_worker instead.")
	object.Registry()
	if c.Registry.Mirror != "" && !dockerPrefix().MatchString(c.Registry.Prefix()) {
		object.Reject(&c.Registry.Mirror, "Give a host with a dot or a port, and any path in lower case.",
			"Docker cannot name images at this mirror")
	}
	object.Nodes()
	for i := range c.Nodes {
		refuseRoleMarks(&c.Nodes[i], object)
	}
}

// refuseRoleMarks leaves RKE the label and the taints that it sets again in each of its runs.
func refuseRoleMarks(node *config.Node, object *config.EngineObjections) {
	const prefix, hint = "node-role.kubernetes.io/", "Remove it, and use the node's roles."
	if _, given := node.Labels[prefix+config.RoleWorker]; given {
		object.Reject(&node.Labels, hint, "RKE sets the label %s itself", prefix+config.RoleWorker)
	}
	for i, taint := range node.Taints {
		if taint.Key == prefix+config.RoleEtcd || taint.Key == prefix+config.RoleControlPlane {
			object.Reject(&node.Taints[i].Key, hint, "RKE sets the taint %s itself", taint.Key)
		}
	}
}

// translateVersion keeps the meaning that rke_version has in ranchhand, where that release builds the cluster.
func translateVersion(keys *tree.Node, variables map[string]*tree.Node, object *config.EngineObjections) *tree.Node {
	const key = "kubernetes_version"
	n := variables["rke_version"]
	if n == nil {
		return keys
	}
	v, err := config.ParseVersion(strings.TrimSpace(n.Text))
	if err != nil {
		return keys
	}
	kubernetes, known := catalogue().ToolReleases["v"+v.String()]
	switch given := keys.Get(key); {
	case given.IsNull() && known:
		return tree.Merge(keys, tree.Nest(tree.Text(n.At, kubernetes), key))
	case given.IsNull():
		object.Add(n.At.Errorf("Add --kubernetes-version, with the version that the cluster runs or should run.",
			"cannot tell which Kubernetes RKE v%s builds", v))
	case known && variables[key] == nil && !strings.HasPrefix(kubernetes, "v"+strings.TrimPrefix(given.Text, "v")):
		object.WarnAt(n.At, "sets only the rke on the nodes: Kubernetes stays at the kubernetes_version of %s, "+
			"and not at this release's %s", given.At, kubernetes)
	}
	return keys
}
