package config

import (
	"bytes"
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// Init returns a short file that means what the variables mean, with versions pinned and references
// in place of secrets. Its paths suit the folder of in.File, which Init neither reads nor writes.
func Init(in *Input, process Process) (text []byte, warnings []string, err error) {
	l := newLoader(in, process)
	l.readVariables()
	config, err := l.load(l.flagDocument())
	if err != nil {
		return nil, nil, err
	}
	file, err := resolvePath(cmp.Or(in.File, DefaultFile), process.Dir)
	if err != nil {
		return nil, nil, err
	}
	cluster := l.trees[0]
	if process.PinHostKeys != nil {
		if err := process.PinHostKeys(config, config.Clusters[0]); err != nil {
			return nil, nil, err
		}
		cluster = withHostKeys(cluster, config.Clusters[0])
	}
	if process.Choose != nil {
		process.Choose(config, config.Clusters[0])
	}
	at := l.flagPosition("flags")
	root := tree.Nest(&tree.Node{At: at, Kind: tree.Scalar, Bare: true, Text: strconv.Itoa(formatVersion)}, "version")
	if dir := l.given[varWorkingDir]; dir != nil {
		root = tree.Merge(root, tree.Nest(dir, varWorkingDir))
	}
	root = tree.Merge(root, tree.Nest(pinned(cluster, config.Clusters[0], at), "clusters", DefaultClusterName))

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	document := fileWriter{filepath.Dir(string(file))}.node("", root)
	document.HeadComment = "Holds no secret. `bootstrap validate` checks it, and `bootstrap schema` describes every key."
	if err := encoder.Encode(document); err != nil {
		return nil, nil, err
	}
	return out.Bytes(), append(config.Leaks, config.Warnings...), encoder.Close()
}

// pinned adds what a later release of this program might default differently.
func pinned(n *tree.Node, c *Cluster, at tree.Position) *tree.Node {
	engine, kubernetes := c.EngineRules, c.EngineVersion
	// The plain version will do where no later release can come to stand for it.
	if newest, _ := engine.release(KnownVersion(c.KubernetesVersion)); newest == kubernetes && engine.retirement() != nil {
		kubernetes = c.KubernetesVersion
	}
	pin := func(text string, path ...string) { n = tree.Merge(n, tree.Nest(tree.Text(at, text), path...)) }
	pin(kubernetes, "kubernetes_version")
	pin(c.Tools.Helm.Version, "tools", "helm")
	pin(c.Provider, "provider")
	if engine.Tool != nil && engine.Versions().Tool.Version != "" {
		pin(engine.Tool(&c.Tools).Version, "tools", engine.Name)
	}
	if n.Get("tools", "kubectl") != nil {
		pin(c.Tools.Kubectl.Version, "tools", "kubectl")
	}
	pin(c.CertManager.Version, "cert_manager", "version")
	pin(c.Rancher.Version, "rancher", "version")
	if !c.Rancher.AdminPassword.IsZero() && n.Get("rancher", "admin_password") == nil {
		pin("", "rancher", "admin_password")
	}
	if n.Get("certificate", "dns_names") == nil {
		n = tree.Merge(n, tree.Nest(asList(tree.Text(at, defaultDNSName)), "certificate", "dns_names"))
	}
	keys := keysOf(reflect.TypeFor[Cluster]())
	rank := func(f tree.Field) int { return slices.IndexFunc(keys, func(k key) bool { return k.name == f.Key }) }
	slices.SortFunc(n.Fields, func(a, b tree.Field) int { return rank(a) - rank(b) })
	return n
}

// withHostKeys writes the cluster's host keys into the entries that its nodes and jump hosts were read from.
func withHostKeys(n *tree.Node, c *Cluster) *tree.Node {
	put := func(keys [][]string, path ...string) {
		if len(keys) == 0 {
			return
		}
		given := n.Get(path...)
		list := &tree.Node{At: given.At, Kind: tree.List}
		for i, item := range listItems(given, true) {
			if item.Kind == tree.Scalar {
				item = tree.Nest(item, "address")
			}
			pins := mapSlice(keys[i], func(key string) *tree.Node { return tree.Text(item.At, key) })
			hostKeys := tree.Nest(&tree.Node{At: item.At, Kind: tree.List, Items: pins}, "host_keys")
			list.Items = append(list.Items, tree.Merge(item, hostKeys))
		}
		n = tree.Merge(n, tree.Nest(list, path...))
	}
	put(mapSlice(c.Nodes, func(node Node) []string { return node.HostKeys }), "nodes")
	put(mapSlice(c.SSH.ProxyJump, func(hop Hop) []string { return hop.HostKeys }), "ssh", "proxy_jump")
	return n
}

// fileWriter turns a tree into the YAML of a file in dir.
type fileWriter struct{ dir string }

func (w fileWriter) node(name string, n *tree.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.MappingNode}
	switch n.Kind {
	case tree.Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	case tree.Scalar:
		return w.scalar(name, n)
	case tree.List:
		out.Kind = yaml.SequenceNode
	}
	for _, item := range n.Items {
		out.Content = append(out.Content, w.node("", item))
	}
	for _, field := range n.Fields {
		out.Content = append(out.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: field.Key}, w.node(field.Key, field.Value))
	}
	if !slices.Contains([]string{"", "nodes", "ssh", "certificate", "rancher", "addons", "with", "clusters", DefaultClusterName}, name) {
		out.Style = yaml.FlowStyle
	}
	return out
}

func (w fileWriter) scalar(name string, n *tree.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.Text}
	variable, isSecret := map[string]string{
		"admin_password": passwordVariable,
		"license_key":    "NEWRELIC_LICENSE_KEY",
		"password":       "NEWRELIC_REGISTRY_PASSWORD",
	}[name]
	file, isFile := strings.CutPrefix(n.Text, "file::")
	switch {
	case isSecret && !isReference(n):
		if out.Value = "env::" + variable; name == "password" {
			out.LineComment = "the password itself, not its base64"
		}
	case isSecret && isFile:
		out.Value = "file::" + w.path(file, n.At.Source.Dir)
	case name == "key_path" || name == "config_file" || name == varWorkingDir:
		out.Value = w.path(strings.TrimSpace(n.Text), n.At.Source.Dir)
	case n.Bare && (strings.Trim(n.Text, "0123456789") == "" || n.Text == "true"):
		out.Tag = ""
	}
	return out
}

// path keeps the file portable: relative to its own folder or to the home folder, where it can be.
func (w fileWriter) path(text, dir string) string {
	absolute, err := resolvePath(text, dir)
	if err != nil || strings.HasPrefix(text, "~") {
		return text
	}
	if relative, err := filepath.Rel(w.dir, string(absolute)); err == nil && filepath.IsLocal(relative) && !strings.HasPrefix(relative, "~") {
		return relative
	}
	home, _ := homeOf("")
	if relative, err := filepath.Rel(home, string(absolute)); err == nil && filepath.IsLocal(relative) {
		return "~/" + filepath.ToSlash(relative)
	}
	return string(absolute)
}
