// Package config turns flags, Terraform output, tfvars and bootstrap.yaml into one typed, checked configuration.
package config

// Config is the resolved input: defaults are filled in, paths are absolute and secrets are looked up.
type Config struct {
	// WorkingDir holds the kubeconfigs and the state directory.
	WorkingDir string
	// Clusters is in the order of the file.
	Clusters []*Cluster
	// LaptopProxy is for downloads on the laptop. When empty, the environment's proxy variables count.
	LaptopProxy Proxy
	Warnings    []string
}

// The providers.
const (
	ProviderRKE      = "rke"
	ProviderExisting = "existing"
)

// Cluster is one Kubernetes cluster and what runs on it.
type Cluster struct {
	Name     string `yaml:"-"`
	Provider string `yaml:"provider"`
	Nodes    []Node `yaml:"nodes"`
	SSH      SSH    `yaml:"ssh"`
	// KubernetesVersion resolves to the form v1.32.6.
	KubernetesVersion string      `yaml:"kubernetes_version"`
	KubeConfig        *KubeConfig `yaml:"kube_config"`
	Docker            Docker      `yaml:"docker"`
	Tools             Tools       `yaml:"tools"`
	Certificate       Certificate `yaml:"certificate"`
	// RKE holds further settings in the words of RKE's cluster.yml.
	RKE         Settings `yaml:"rke"`
	Proxy       Proxy    `yaml:"proxy"`
	Tunnel      Tunnel   `yaml:"tunnel"`
	CertManager Chart    `yaml:"cert_manager"`
	// Rancher is nil for a cluster without Rancher.
	Rancher *Rancher `yaml:"rancher"`
	Addons  []Entry  `yaml:"addons"`
}

// The roles of a node.
const (
	RoleEtcd         = "etcd"
	RoleControlPlane = "controlplane"
	RoleWorker       = "worker"
)

// Node is one machine. Port, User and KeyPath stay empty unless given, so that ssh_config can supply them.
type Node struct {
	Address string `yaml:"address"`
	Port    int    `yaml:"port"`
	User    string `yaml:"user"`
	KeyPath Path   `yaml:"key_path"`
	// HostKeys pins the SSH host key: public key lines or SHA256 fingerprints.
	HostKeys []string `yaml:"host_keys"`
	// InternalAddress is the IPv4 address for cluster traffic, when it is not Address.
	InternalAddress string `yaml:"internal_address"`
	// Name is the Kubernetes node name. It resolves to the lower-case address.
	Name  string   `yaml:"name"`
	Roles []string `yaml:"roles"`
}

// SSH holds what the nodes have in common. Empty values fall to ssh_config, then to the defaults.
type SSH struct {
	User       string `yaml:"user"`
	Port       int    `yaml:"port"`
	KeyPath    Path   `yaml:"key_path"`
	ConfigFile Path   `yaml:"config_file"`
	ProxyJump  []Hop  `yaml:"proxy_jump"`
	// Timeout bounds one connection attempt, and BootWait the wait for a VM that is still booting.
	Timeout  Duration `yaml:"timeout"`
	BootWait Duration `yaml:"boot_wait"`
}

// Hop is a jump host.
type Hop struct {
	Address  string   `yaml:"address"`
	Port     int      `yaml:"port"`
	User     string   `yaml:"user"`
	KeyPath  Path     `yaml:"key_path"`
	HostKeys []string `yaml:"host_keys"`
}

// KubeConfig reaches a cluster that exists already: by file and context, or by host, token and CA.
type KubeConfig struct {
	Path          Path   `yaml:"path"`
	Context       string `yaml:"context"`
	Host          Secret `yaml:"host"`
	Token         Secret `yaml:"token"`
	CACertificate Secret `yaml:"ca_certificate"`
}

// The sources of Docker.
const (
	DockerCE       = "docker-ce"
	DockerDistro   = "distro"
	DockerExisting = "existing"
)

// Docker says which Docker the nodes get.
type Docker struct {
	Source string `yaml:"source"`
	// Version is for docker-ce, as 28.1.1 or 28.1. Empty means the newest that RKE accepts.
	Version string `yaml:"version"`
	// Repository resolves to https://download.docker.com/linux.
	Repository string `yaml:"repository"`
	// Daemon holds further keys for daemon.json.
	Daemon Settings `yaml:"daemon_json"`
}

// Tools are the programs put on every node.
type Tools struct {
	Kubectl Tool `yaml:"kubectl"`
	Helm    Tool `yaml:"helm"`
	RKE     Tool `yaml:"rke"`
}

// Tool is one program. Both URLs may hold {version} and {arch}, and resolve to the publisher's.
type Tool struct {
	Version     string `yaml:"version"`
	URL         string `yaml:"url"`
	ChecksumURL string `yaml:"checksum_url"`
}

// Certificate is the ingress certificate: generated for the names, or the user's own files.
type Certificate struct {
	DNSNames    []string `yaml:"dns_names"`
	IPAddresses []string `yaml:"ip_addresses"`
	CertFile    Path     `yaml:"cert_file"`
	KeyFile     Path     `yaml:"key_file"`
	CAFile      Path     `yaml:"ca_file"`
}

// Proxy is an HTTP proxy. Its URLs may hold a password.
type Proxy struct {
	HTTP    Secret   `yaml:"http"`
	HTTPS   Secret   `yaml:"https"`
	NoProxy []string `yaml:"no_proxy"`
}

// Tunnel holds the local ports of `bootstrap tunnel`. They resolve to 16443 and 8443, plus the cluster's position in the file.
type Tunnel struct {
	APIPort     int `yaml:"api_port"`
	RancherPort int `yaml:"rancher_port"`
}

// Chart is a built-in Helm release.
type Chart struct {
	Version    string   `yaml:"version"`
	Repository string   `yaml:"repository"`
	Values     Settings `yaml:"values"`
}

// The places where TLS ends.
const (
	TLSAtIngress  = "ingress"
	TLSAtBalancer = "balancer"
)

// Rancher is the Rancher server.
type Rancher struct {
	Chart `yaml:",inline"`
	// AdminPassword is empty when one is to be generated.
	AdminPassword Secret `yaml:"admin_password"`
	// URL is the server URL. With a generated certificate it resolves to the first DNS name that is no wildcard, else the first IP.
	URL            string `yaml:"url"`
	TLSTermination string `yaml:"tls_termination"`
	// Hostname and IngressClass are needed on an existing cluster.
	Hostname     string `yaml:"hostname"`
	IngressClass string `yaml:"ingress_class"`
}
