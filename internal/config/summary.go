package config

import (
	"cmp"
	"maps"
	"time"
)

// What SSH uses when neither the input nor ssh_config says otherwise.
const (
	DefaultSSHPort = 22
	DefaultSSHUser = "admin"
)

// Summary is what `validate --json` prints. Scripts depend on its keys; its lists are never null.
type Summary struct {
	Clusters []ClusterSummary `json:"clusters"`
}

// ClusterSummary is one cluster. Location is empty outside a cloud.
type ClusterSummary struct {
	Name              string             `json:"name"`
	Environment       string             `json:"environment"`
	Provider          string             `json:"provider"`
	Location          string             `json:"location"`
	KubernetesVersion string             `json:"kubernetes_version"`
	Nodes             []NodeSummary      `json:"nodes"`
	Certificate       CertificateSummary `json:"certificate"`

	// The rest is left out where it is empty.
	Endpoint  string          `json:"endpoint,omitempty"`
	Fleet     string          `json:"fleet,omitempty"`
	Untouched bool            `json:"untouched,omitempty"`
	ImportTo  string          `json:"import_to,omitempty"`
	Project   string          `json:"project,omitempty"`
	Pools     []PoolSummary   `json:"pools,omitempty"`
	Tags      []string        `json:"tags,omitempty"`
	Backups   *BackupsSummary `json:"backups,omitempty"`
}

// BackupsSummary is the schedule of backups.
type BackupsSummary struct {
	URL          string   `json:"url"`
	EverySeconds int      `json:"every_seconds"`
	Keep         int      `json:"keep"`
	Recipients   []string `json:"recipients"`
}

func (b *Backups) summary() *BackupsSummary {
	if b == nil {
		return nil
	}
	return &BackupsSummary{b.URL, int(time.Duration(b.Every).Seconds()), b.Keep, b.Recipients}
}

// PoolSummary is one pool. Its taints are in kubectl's form.
type PoolSummary struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	MinNodes int               `json:"min_nodes"`
	MaxNodes int               `json:"max_nodes"`
	Labels   map[string]string `json:"labels"`
	Taints   []string          `json:"taints"`
}

func (p Pool) summary() PoolSummary {
	labels := map[string]string{}
	maps.Copy(labels, p.Labels)
	return PoolSummary{p.Name, p.Type, p.MinNodes, p.MaxNodes, labels, mapSlice(p.Taints, Taint.String)}
}

// NodeSummary is one node. Port and User do not take ssh_config into account.
type NodeSummary struct {
	Name    string   `json:"name"`
	Address string   `json:"address"`
	Port    int      `json:"port"`
	User    string   `json:"user"`
	Roles   []string `json:"roles"`
	// Labels and Taints are left out where they are empty. The taints are in kubectl's form.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []string          `json:"taints,omitempty"`
}

// CertificateSummary holds the names of the certificate.
type CertificateSummary struct {
	DNSNames    []string `json:"dns_names"`
	IPAddresses []string `json:"ip_addresses"`
}

// Summary describes the clusters and their nodes in the order of Config, with no secret.
func (c *Config) Summary() Summary { return Summary{mapSlice(c.Clusters, (*Cluster).summary)} }

func (c *Cluster) summary() ClusterSummary {
	return ClusterSummary{
		Name:              c.Name,
		Environment:       cmp.Or(c.Environment, &Environment{}).Name,
		Provider:          c.Provider,
		Location:          c.Location,
		Fleet:             cmp.Or(c.Fleet, &Fleet{}).Name,
		Endpoint:          c.Endpoint.Host(),
		Untouched:         c.Untouched,
		ImportTo:          c.ImportTo,
		Project:           c.Project,
		Pools:             mapSlice(c.Pools, Pool.summary),
		Tags:              c.Tags,
		Backups:           c.Backups.summary(),
		KubernetesVersion: c.KubernetesVersion,
		Nodes: mapSlice(c.Nodes, func(node Node) NodeSummary {
			return NodeSummary{node.Name, node.Address, c.portOf(&node), cmp.Or(node.User, c.SSH.User, DefaultSSHUser), node.Roles,
				node.Labels, mapSlice(node.Taints, Taint.String)}
		}),
		Certificate: CertificateSummary{
			DNSNames:    append([]string{}, c.Certificate.DNSNames...),
			IPAddresses: append([]string{}, c.Certificate.IPAddresses...),
		},
	}
}
