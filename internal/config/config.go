// Package config turns flags, Terraform output, tfvars and bootstrap.yaml into one typed, checked configuration.
//
// Every input is read into a tree with positions (package tree). Variables from flags, tfvars and
// Terraform output are laid over the file's tree (overlay.go). The outline (outline.go) says which clusters
// there are; the tree of each selected one is decoded into the types of this file (decode.go),
// and defaults and checks follow (resolve*.go). The doc and enum tags feed Schema. What holds for only one engine or
// cloud comes from that provider, as EngineRules or CloudRules.
package config

import (
	"cmp"
	"strings"
)

// Config is the resolved input: defaults are filled in, paths are absolute and secrets are looked up.
type Config struct {
	// Text is the file as it was read, in UTF-8, or empty without one. It may hold literal secrets.
	Text Secret
	// WorkingDir holds the kubeconfigs and the state directory.
	WorkingDir string
	// Clusters is in the order of the file.
	Clusters []*Cluster
	// Fleets are those of which anything is selected, even if they have no member left.
	Fleets []*Fleet
	// Names are those of all single clusters and fleet members in the file, selected or not.
	Names []string
	// LaptopProxy is for downloads on this machine. When empty, the environment's proxy variables count.
	LaptopProxy Proxy
	// State is nil unless the state is shared.
	State    *State
	Warnings []string
	// Leaks are the warnings that concern every command: a secret stands on its command line.
	Leaks []string

	vault *vault
	input *inputTrees
}

// Secrets returns every secret resolved so far, by Load and by later calls on its Settings, for redacting logs.
func (c *Config) Secrets() []string {
	if c.vault == nil {
		return nil
	}
	return c.vault.all()
}

// ProviderExisting is the provider that is neither an engine nor a cloud.
const ProviderExisting = "existing"

// Cluster is one Kubernetes cluster and what runs on it.
type Cluster struct {
	Name     string   `yaml:"-"`
	Provider string   `yaml:"provider" doc:"rke and rke2 build Kubernetes on the nodes; existing uses a cluster that is there; the others are clouds. Default: existing with kube_config; defaults.provider in an environment without nodes; else the engine that the cluster has, the one that its other keys need, or rke2."`
	Nodes    []Node   `yaml:"nodes" config:"split" doc:"The machines, each as [user@]host[:port], as public:private, or with keys."`
	SSH      SSH      `yaml:"ssh" doc:"How to reach the nodes."`
	Endpoint Endpoint `yaml:"endpoint" doc:"One address for the API and the ingress, which outlives any node."`
	// KubernetesVersion resolves to the form v1.32.6. In a cloud it has no v, and may be empty or latest.
	KubernetesVersion string `yaml:"kubernetes_version" doc:"As 1.32, v1.32.6, v1.32.6-rancher1-1 or v1.35.7+rke2r1. In a cloud also latest, or the cloud's own form. On an existing cluster it is optional, and picks and checks the versions of the charts."`
	// EngineVersion is the engine's name for that version, as v1.32.6-rancher1-1 or v1.35.7+rke2r1.
	EngineVersion string `yaml:"-"`
	// Open says which versions are the catalogue's, and may be chosen again.
	Open        OpenVersions `yaml:"-"`
	KubeConfig  *KubeConfig  `yaml:"kube_config" plan:"-" doc:"How to reach a cluster that exists."`
	Docker      Docker       `yaml:"docker" doc:"The Docker that the nodes get."`
	Tools       Tools        `yaml:"tools" doc:"The programs put on every node."`
	Certificate Certificate  `yaml:"certificate" doc:"The ingress's certificate: generated, from ACME, from your Issuer, or your own files."`
	RKE         Settings     `yaml:"rke" doc:"Further settings, using the keys of RKE's cluster.yml."`
	RKE2        Settings     `yaml:"rke2" doc:"Further settings, using the keys of RKE2's config.yaml."`
	// MaxUnavailableWorkers is zero unless given.
	MaxUnavailableWorkers int      `yaml:"max_unavailable_workers" plan:"-" doc:"With RKE2, how many agents are upgraded or restarted together. One worker always stays in service. Default: 1."`
	Registry              Registry `yaml:"registry" doc:"A mirror of every registry, from which the nodes pull images."`
	Proxy                 Proxy    `yaml:"proxy" doc:"The HTTP proxy of the nodes."`
	Backups               *Backups `yaml:"backups" doc:"Has the servers back the cluster up to an S3 bucket, on a schedule."`
	Tunnel                Tunnel   `yaml:"tunnel" doc:"The local ports of bootstrap tunnel."`
	CertManager           Chart    `yaml:"cert_manager" doc:"The cert-manager release, by default from https://charts.jetstack.io."`
	// Rancher is nil for a cluster without Rancher.
	Rancher *Rancher `yaml:"rancher" doc:"The Rancher server, by default from Rancher's stable repository. The key alone, or true, installs it with its defaults. Without the key the cluster gets none."`
	Addons  []Entry  `yaml:"addons" doc:"Add-ons, each as the name of a built-in or with keys."`
	// AddonsOwner is "" unless given.
	AddonsOwner string `yaml:"addons_owner" doc:"Tells this configuration's add-ons from those of another that gives the cluster the same name. Default: worked out from the state directory and the add-ons."`
	ImportTo    string `yaml:"import_to" doc:"The name of the cluster whose Rancher is to manage this one."`

	// Drill is nil unless this is the copy that a drill builds.
	Drill *Drill `yaml:"-" json:"-" plan:"-"`

	// EngineRules is nil unless OnNodes.
	EngineRules *EngineRules `yaml:"-" json:"-"`
	// EngineAssumed says that no engine is named and no cluster is known, so that the machines may yet hold another.
	EngineAssumed bool `yaml:"-"`
	// EnginePickedBy names the input that only the assumed engine can honour, if there is any.
	EnginePickedBy string `yaml:"-"`

	// Cloud is empty unless InCloud.
	Cloud `yaml:",inline"`
	// Fleet is nil and Number zero for a single cluster.
	Fleet  *Fleet `yaml:"-"`
	Number int    `yaml:"-"`
	// Environment is nil for a cluster under clusters.
	Environment *Environment `yaml:"-"`
	// Untouched is a cluster that is only listed: it has create: false and no kube_config.
	Untouched bool `yaml:"-"`
	// Manager is the cluster that import_to names, or nil. It is one of Config's clusters unless --only leaves it out.
	Manager *Cluster `yaml:"-"`
}

// InCloud reports whether a cloud provider runs the cluster.
func (c *Cluster) InCloud() bool { return !c.OnNodes() && c.Provider != ProviderExisting }

// OnNodes reports whether bootstrap builds the cluster on the user's machines.
func (c *Cluster) OnNodes() bool { return c.EngineRules != nil }

// Registry is a mirror of the public registries. Without Mirror, the credentials are Docker Hub's.
type Registry struct {
	// Mirror resolves to a URL with its scheme, and without a slash at the end.
	Mirror   string `yaml:"mirror" config:"short" doc:"As host[:port] or as a URL."`
	Username string `yaml:"username" doc:"The user name at the mirror, or without one at Docker Hub."`
	Password Secret `yaml:"password" doc:"Its password or token."`
	CAFile   Path   `yaml:"ca_file" doc:"The root CA that the mirror's certificate chains to, in PEM."`
}

// The roles of a node.
const (
	RoleEtcd         = "etcd"
	RoleControlPlane = "controlplane"
	RoleWorker       = "worker"
)

// Node is one machine. Port, User and KeyPath stay empty unless given, so that ssh_config can supply them.
type Node struct {
	Address         string   `yaml:"address" config:"short" doc:"As in the short form, or IPv6 as ::1 or [::1]:2222."`
	Port            int      `yaml:"port" doc:"The SSH port. Default: ssh.port."`
	User            string   `yaml:"user" doc:"The SSH user. Default: ssh.user."`
	KeyPath         Path     `yaml:"key_path" plan:"-" doc:"The SSH private key. Default: ssh.key_path."`
	HostKeys        []string `yaml:"host_keys" doc:"Pins the SSH host key: public key lines or SHA256 fingerprints."`
	InternalAddress string   `yaml:"internal_address" doc:"The IPv4 address for cluster traffic. Default: address. An IPv6 node needs one."`
	// Name is the Kubernetes node name. It resolves to the lower-case address.
	Name   string            `yaml:"name" doc:"The Kubernetes node name. Default: the address in lower case and with - for _, or for IPv6 internal_address."`
	Roles  []string          `yaml:"roles" config:"split" doc:"Some of etcd, controlplane and worker. Default: all three. The cluster needs each at least once. With RKE2, server means all three and agent means worker."`
	Labels map[string]string `yaml:"labels" doc:"Labels of its Kubernetes Node."`
	Taints []Taint           `yaml:"taints" doc:"Taints of its Node, each as KEY=VALUE:EFFECT or KEY:EFFECT, or with keys."`
}

// SSH holds what the nodes have in common. Empty values fall to ssh_config, then to the defaults.
type SSH struct {
	User       string   `yaml:"user" doc:"The SSH user. Default: from ssh_config, else admin."`
	Port       int      `yaml:"port" doc:"The port. Default: from ssh_config, else 22."`
	KeyPath    Path     `yaml:"key_path" plan:"-" doc:"The private key. Default: from ssh_config."`
	ConfigFile Path     `yaml:"config_file" plan:"-" doc:"Read in place of ~/.ssh/config."`
	ProxyJump  []Hop    `yaml:"proxy_jump" config:"split" doc:"Jump hosts, nearest first, each as [user@]host[:port] or with keys. Default: from ssh_config."`
	Timeout    Duration `yaml:"timeout" doc:"The limit for one connection attempt. Default: 20s."`
	BootWait   Duration `yaml:"boot_wait" doc:"How long plan and up wait for a machine that is still booting. Default: 2m."`
}

// Hop is a jump host.
type Hop struct {
	Address  string   `yaml:"address" config:"short" doc:"[user@]host[:port]."`
	Port     int      `yaml:"port" doc:"The SSH port."`
	User     string   `yaml:"user" doc:"The SSH user."`
	KeyPath  Path     `yaml:"key_path" plan:"-" doc:"The SSH private key."`
	HostKeys []string `yaml:"host_keys" doc:"Pins the SSH host key: public key lines or SHA256 fingerprints."`
}

// KubeConfig reaches a cluster that exists already: by file and context, or by host, token and CA.
type KubeConfig struct {
	Path          Path   `yaml:"path" config:"short" doc:"A kubeconfig file."`
	Context       string `yaml:"context" doc:"The context in that file."`
	Host          Secret `yaml:"host" config:"public" doc:"The URL of the API server, in place of a file."`
	Token         Secret `yaml:"token" doc:"A bearer token for host."`
	CACertificate Secret `yaml:"ca_certificate" config:"public" doc:"The CA of host."`
}

// The sources of Docker.
const (
	DockerCE       = "docker-ce"
	DockerDistro   = "distro"
	DockerExisting = "existing"
)

// Docker says which Docker the nodes get.
type Docker struct {
	Source string `yaml:"source" enum:"docker-ce,distro,existing" doc:"Docker's own packages, the distribution's, or what is installed. Default: docker-ce."`
	// Version is for docker-ce, as 28.1.1 or 28.1. Empty means the newest that RKE accepts.
	Version string `yaml:"version" doc:"For docker-ce, as 28.1.1 or 28.1. Default: the newest that RKE accepts."`
	// Repository resolves to https://download.docker.com/linux.
	Repository string `yaml:"repository" doc:"For docker-ce, a mirror of https://download.docker.com/linux."`
	// KeyFingerprints resolve to upper-case digits. None means Docker's own.
	KeyFingerprints []string `yaml:"key_fingerprints" config:"split" doc:"For a mirror that signs with its own keys, their fingerprints. Default: $BOOTSTRAP_DOCKER_KEY_FINGERPRINTS, else Docker's."`
	Daemon          Settings `yaml:"daemon_json" doc:"Further keys for daemon.json."`
}

// Tools are the programs put on every node.
type Tools struct {
	Kubectl Tool `yaml:"kubectl" doc:"A version, or keys. Default: the version of Kubernetes."`
	Helm    Tool `yaml:"helm" doc:"A version, or keys."`
	RKE     Tool `yaml:"rke" doc:"A version, or keys. The nodes of an RKE2 cluster get no rke."`
	// RKE2 has the version EngineVersion, whose + goes into a URL as %2B.
	RKE2 Tool `yaml:"rke2" doc:"Where RKE2's tarball is. Default: on GitHub. Its version is kubernetes_version, with %2B for the + in a URL."`
	// Age and S5cmd are resolved only with Backups.
	Age   Tool `yaml:"age" doc:"A version, or keys. The servers get it with backups, to encrypt them."`
	S5cmd Tool `yaml:"s5cmd" doc:"A version, or keys. The servers get it with backups, to reach the bucket."`
}

// Tool is one program. Both URLs may hold {version} and {arch}, and resolve to the publisher's.
type Tool struct {
	Version     string    `yaml:"version" config:"short" doc:"As v1.2.3."`
	URL         string    `yaml:"url" doc:"Where to download it. May hold {version}, {number} for the version without its v, and {arch}."`
	ChecksumURL string    `yaml:"checksum_url" doc:"Where its SHA-256 is published. Default: beside url, under the publisher's name for it."`
	Packaging   Packaging `yaml:"-" json:"-"`
}

// URLs returns where the program and its checksum are for one CPU type.
func (t Tool) URLs(arch string) (program, checksums string) {
	// RKE2's versions hold a plus sign, which some servers read as a space.
	version := strings.ReplaceAll(t.Version, "+", "%2B")
	if arch == "amd64" {
		arch = cmp.Or(t.Packaging.AMD64, arch)
	}
	fill := strings.NewReplacer("{version}", version, "{number}", strings.TrimPrefix(version, "v"), "{arch}", arch)
	return fill.Replace(t.URL), fill.Replace(t.ChecksumURL)
}

// Proxy is an HTTP proxy. Its URLs may hold a password.
type Proxy struct {
	HTTP    Secret   `yaml:"http" config:"public" doc:"The proxy URL for HTTP."`
	HTTPS   Secret   `yaml:"https" config:"public" doc:"The proxy URL for HTTPS."`
	NoProxy []string `yaml:"no_proxy" config:"split" doc:"Hosts, domains and ranges that are reached directly."`
}

// Tunnel holds the local ports of `bootstrap tunnel`. They resolve to 16443 and 8443, plus the cluster's position in the file.
type Tunnel struct {
	APIPort     int `yaml:"api_port" doc:"Default: 16443 plus the cluster's position in the file. Fleet members count last, and a fleet's port is that of its first member."`
	RancherPort int `yaml:"rancher_port" doc:"Default: 8443, counted likewise."`
}

// Chart is a built-in Helm release.
type Chart struct {
	Version          string   `yaml:"version" doc:"The chart version."`
	Repository       string   `yaml:"repository" doc:"The chart repository."`
	RepositoryCAFile Path     `yaml:"repository_ca_file" doc:"The root CA that the repository's certificate chains to, in PEM."`
	Values           Settings `yaml:"values" doc:"Further chart values."`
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
	AdminPassword Secret `yaml:"admin_password" doc:"One line of at most 72 bytes. Default: RANCHER_PASSWORD, else generated."`
	// URL is the server URL. With a generated certificate it resolves to the first DNS name that is no wildcard, else the first IP.
	URL            string   `yaml:"url" doc:"Rancher's server URL. Default: hostname, else the certificate's first DNS name that is no wildcard, else its first IP. keep leaves it as it is, set or not."`
	ImagesURL      string   `yaml:"images_url" doc:"Where the release's rancher-images.txt is, for a bundle. May hold {version}. Default: on GitHub."`
	TLSTermination string   `yaml:"tls_termination" enum:"ingress,balancer" doc:"Where TLS ends. Default: ingress."`
	BalancerCAFile Path     `yaml:"balancer_ca_file" doc:"The root CA of the certificate on a load balancer that ends TLS, if that is from a private CA. In PEM."`
	Hostname       string   `yaml:"hostname" doc:"The host of the Ingress. Needed unless the provider is rke or rke2."`
	IngressClass   string   `yaml:"ingress_class" doc:"The class of the Ingress. Needed unless the provider is rke or rke2."`
	Timeout        Duration `yaml:"timeout" doc:"How long to wait for Rancher without any progress. Default: 10m."`
}

// Pins are the versions that a cluster was last seen to have. They take the place of the defaults,
// so that a newer bootstrap, whose defaults have moved, upgrades nothing by itself.
type Pins struct {
	Kubernetes  string `json:"kubernetes,omitempty"`
	Rancher     string `json:"rancher,omitempty"`
	CertManager string `json:"cert_manager,omitempty"`
	Helm        string `json:"helm,omitempty"`
	// EngineTool is the version of the program that the engine puts on the nodes beside helm.
	EngineTool string `json:"rke,omitempty"`
	// Addons holds the built-in add-ons' versions, by id.
	Addons map[string]string `json:"addons,omitempty"`
	// Chosen is for what is not installed yet.
	Chosen Choice `json:"chosen,omitzero"`
}

// Pins returns the versions that the cluster has resolved to.
func (c *Cluster) Pins() Pins {
	return Pins{Kubernetes: c.EngineVersion, Rancher: cmp.Or(c.Rancher, &Rancher{}).Version, CertManager: c.CertManager.Version,
		Helm: c.Tools.Helm.Version, EngineTool: c.Tools.RKE.Version}
}
