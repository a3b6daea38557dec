package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

const (
	// formatVersion is the newest version of the file that this program reads.
	formatVersion = 1
	maxClusters   = 200
)

// document is the top level of the file.
type document struct {
	Version     string `yaml:"version" doc:"The version of this file's format: 1."`
	WorkingDir  Path   `yaml:"working_dir" doc:"The folder for kubeconfigs and state. Default: this file's folder."`
	LaptopProxy Proxy  `yaml:"laptop_proxy" doc:"The HTTP proxy for downloads on this machine. Default: the environment's."`
	// Clusters are decoded one by one, since their order counts and --only skips some.
	Clusters Settings `yaml:"clusters" doc:"The clusters, by name."`
}

// A cluster's name becomes a folder's, also where the file system ignores case.
var clusterName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// checkFormat comes first, because the keys of a newer format would all look unknown.
func (l *loader) checkFormat(root *tree.Node) bool {
	if root.Kind != tree.Map {
		l.Add(root.At.Errorf("Start the file with `version: 1` and `clusters:`, or write one with `bootstrap init`.",
			"expected %s, found %s", tree.Map, root.Kind))
		return false
	}
	n := root.Get("version")
	if n.IsNull() {
		return true
	}
	switch number, err := wholeNumber(strings.TrimPrefix(strings.TrimSpace(n.Text), "v"), strconv.IntSize); {
	case err != nil || number < 1:
		l.Add(n.At.Errorf("Write `version: 1`. The version of Kubernetes is a cluster's kubernetes_version.", "version: %q is not a version of this file's format", n.Text))
	case number > formatVersion:
		l.Add(n.At.Errorf("Install a newer bootstrap.", "the file has format version %d, and this bootstrap reads up to %d", number, formatVersion))
		return false
	}
	return true
}

// dropUnsupported refuses keys that the format reserves for features this program lacks.
func (l *loader) dropUnsupported(n *tree.Node, keys ...string) *tree.Node {
	for _, field := range n.Fields {
		if slices.Contains(keys, field.Key) {
			l.Add(field.At.Errorf("Remove the key. This version has the providers rke and existing, with each cluster listed under clusters.",
				"%s is not supported by this version of bootstrap", field.Key))
		}
	}
	return n.Without(keys...)
}

func (l *loader) loadClusters(root *tree.Node) []*Cluster {
	all := root.Get("clusters")
	if !l.checkClusterList(root, all) {
		return nil
	}
	selected := func(f tree.Field) bool { return len(l.in.Only) == 0 || slices.Contains(l.in.Only, f.Key) }
	first := slices.IndexFunc(all.Fields, selected)
	if variable := l.given.clusterVariable(); variable != nil && slices.ContainsFunc(all.Fields[first+1:], selected) {
		l.Add(variable.At.Errorf("Pick one with --only CLUSTER.", "this sets a value of one cluster, but there are several: %s", strings.Join(all.Keys(), ", ")))
		return nil
	}
	var clusters []*Cluster
	for position, field := range all.Fields {
		if !selected(field) || l.Full() {
			continue
		}
		if c := l.loadCluster(field, position); c != nil {
			clusters = append(clusters, c)
		}
	}
	l.checkAcrossClusters(clusters)
	return clusters
}

func (l *loader) checkClusterList(root, all *tree.Node) bool {
	const hint = "Under clusters, write each cluster's name and a colon, and indent its keys below that."
	switch {
	case all.IsNull() || all.Kind == tree.Map && len(all.Fields) == 0:
		if root.Get("environments") == nil {
			l.Add(root.At.Errorf(hint, "no clusters"))
		}
	case all.Kind != tree.Map:
		l.Add(all.At.Errorf(hint, "clusters: expected %s, found %s", tree.Map, all.Kind))
	case len(all.Fields) > maxClusters:
		l.Add(all.At.Errorf("Split the file.", "more than the limit of %d clusters", maxClusters))
	default:
		i := slices.IndexFunc(l.in.Only, func(name string) bool { return all.Get(name) == nil })
		if i >= 0 {
			l.Add(l.flagPosition("--only").Errorf(suggest(l.in.Only[i], all.Keys()), "no cluster is named %q", l.in.Only[i]))
		}
		return i < 0
	}
	return false
}

// loadCluster returns nil for a cluster that cannot be checked any further.
func (l *loader) loadCluster(field tree.Field, position int) *Cluster {
	if !clusterName.MatchString(field.Key) {
		l.Add(field.At.Errorf("Use up to 63 lower-case letters and digits, with - _ or . between them.", "%+q cannot be the name of a cluster", field.Key))
	}
	n := field.Value
	if n.Kind != tree.Map {
		l.Add(field.At.Errorf("Indent the cluster's keys, such as nodes, below its name.", "cluster %s: expected %s, found %s", field.Key, tree.Map, n.Kind))
		return nil
	}
	reserved := []string{"rke2", "gke", "ack", "eks", "aks", "digitalocean", "linode", "scaleway"}
	if provider := n.Get("provider"); provider != nil && slices.Contains(reserved, strings.ToLower(provider.Text)) {
		l.Add(provider.At.Errorf("Use rke, or create the cluster another way and reach it with kube_config.",
			"provider %s is not supported by this version of bootstrap", provider.Text))
		return nil
	}
	n = l.dropUnsupported(n, "count", "registry", "rke2", "project", "location", "locations", "node_size", "min_nodes", "max_nodes", "pools", "import_to")
	n = l.applyVariables(switchRancher(n))

	c := &Cluster{Name: field.Key}
	l.enclosing = origin{field.At, "cluster " + field.Key}
	l.into(c, n, "")
	l.trees = append(l.trees, n)
	(&resolver{loader: l, c: c, tree: n}).resolve(position)
	return c
}

// switchRancher reads a rancher key with no value, or with true, as Rancher with its defaults, and false as none.
func switchRancher(cluster *tree.Node) *tree.Node {
	n := cluster.Get("rancher")
	if n == nil {
		return cluster
	}
	switch on, isBoolean := yamlBoolean(strings.ToLower(n.Text)); {
	case on || n.Kind == tree.Null && n.Text == "":
		return tree.Merge(cluster, tree.Nest(&tree.Node{At: n.At, Kind: tree.Map}, "rancher"))
	case isBoolean || n.Kind == tree.Null:
		return cluster.Without("rancher")
	}
	return cluster
}
