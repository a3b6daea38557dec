package config

import (
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/address"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// drillPortOffset keeps the two tunnels apart. Each kubeconfig would open the other's cluster, since the keys are the same.
const drillPortOffset = 1000

// A Drill turns production's input into that of a fenced copy.
type Drill struct {
	// Nodes are the spare machines, as --node-ips takes them.
	Nodes []string
	// Labels are those of production's nodes, so that a pod with a node selector finds a place.
	Labels map[string]string
	// ID marks the copy's machines, and Production has the addresses that they must not reach.
	ID         string
	Production []netip.Addr
}

// DrillFolder is the working directory of the copies of the clusters in workingDir.
func DrillFolder(workingDir string) string { return filepath.Join(workingDir, ".bootstrap", ".drill") }

// TakeNodes removes --node-ips from the input, and returns what it listed.
func (in *Input) TakeNodes() (nodes []string) {
	for _, value := range in.Variables[varNodes] {
		nodes = append(nodes, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	delete(in.Variables, varNodes)
	return nodes
}

// ForDrill has the input describe the copy from now on.
func (in *Input) ForDrill(drill *Drill) {
	if in.Variables == nil {
		in.Variables = map[string][]string{}
	}
	in.drill, in.Variables[varNodes] = drill, drill.Nodes
}

// apply takes from a resolved cluster whatever would reach out of the copy. The certificate and Rancher keep
// the names that they had from the endpoint. The add-ons' objects come back with the snapshot.
func (d *Drill) apply(c *Cluster) {
	c.Drill, c.Endpoint, c.Backups, c.ImportTo, c.Addons = d, Endpoint{}, nil, "", nil
	c.RKE = Settings{withoutKeys(c.RKE.root, func(key string) bool { return squash(key) == "s3backupconfig" })}
	c.RKE2 = Settings{withoutKeys(c.RKE2.root, func(key string) bool { return strings.HasPrefix(key, "etcd-s3") })}
	for _, port := range []*int{&c.Tunnel.APIPort, &c.Tunnel.RancherPort} {
		if *port += drillPortOffset; *port > address.MaxPort {
			*port -= 2 * drillPortOffset
		}
	}
	for i := range c.Nodes {
		c.Nodes[i].Labels = maps.Clone(d.Labels)
	}
}

// withoutKeys leaves the matching keys out of maps at any depth.
func withoutKeys(n *tree.Node, matches func(key string) bool) *tree.Node {
	if n == nil {
		return nil
	}
	rest := *n
	rest.Fields = slices.DeleteFunc(slices.Clone(n.Fields), func(f tree.Field) bool { return matches(f.Key) })
	for i, field := range rest.Fields {
		rest.Fields[i].Value = withoutKeys(field.Value, matches)
	}
	return &rest
}
