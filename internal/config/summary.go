package config

import "cmp"

// What SSH uses when neither the input nor ssh_config says otherwise.
const (
	DefaultSSHPort = 22
	DefaultSSHUser = "admin"
)

// Summary is what `validate --json` prints. Scripts depend on its keys; its lists are never null.
type Summary struct {
	Clusters []ClusterSummary `json:"clusters"`
}

// ClusterSummary is one cluster. Environment and Location are empty for the providers rke and existing.
type ClusterSummary struct {
	Name              string             `json:"name"`
	Environment       string             `json:"environment"`
	Provider          string             `json:"provider"`
	Location          string             `json:"location"`
	KubernetesVersion string             `json:"kubernetes_version"`
	Nodes             []NodeSummary      `json:"nodes"`
	Certificate       CertificateSummary `json:"certificate"`
}

// NodeSummary is one node. Port and User do not take ssh_config into account.
type NodeSummary struct {
	Name    string   `json:"name"`
	Address string   `json:"address"`
	Port    int      `json:"port"`
	User    string   `json:"user"`
	Roles   []string `json:"roles"`
}

// CertificateSummary holds the names of the certificate.
type CertificateSummary struct {
	DNSNames    []string `json:"dns_names"`
	IPAddresses []string `json:"ip_addresses"`
}

// Summary describes the clusters and their nodes in the order of Config, with no secret.
func (c *Config) Summary() Summary {
	summary := Summary{Clusters: make([]ClusterSummary, len(c.Clusters))}
	for i, cluster := range c.Clusters {
		nodes := make([]NodeSummary, len(cluster.Nodes))
		for j, node := range cluster.Nodes {
			nodes[j] = NodeSummary{
				Name:    node.Name,
				Address: node.Address,
				Port:    cluster.portOf(&node),
				User:    cmp.Or(node.User, cluster.SSH.User, DefaultSSHUser),
				Roles:   node.Roles,
			}
		}
		summary.Clusters[i] = ClusterSummary{
			Name:              cluster.Name,
			Provider:          cluster.Provider,
			KubernetesVersion: cluster.KubernetesVersion,
			Nodes:             nodes,
			Certificate: CertificateSummary{
				DNSNames:    append([]string{}, cluster.Certificate.DNSNames...),
				IPAddresses: append([]string{}, cluster.Certificate.IPAddresses...),
			},
		}
	}
	return summary
}
