// Package provider is the contract between the playbook and whatever brings a cluster about.
//
// Every provider opens a Cluster. Two families add a capability to it: package engine has machines that bootstrap
// reaches, and package cloud has a cluster that someone bills for. Package registry lists them all.
package provider

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/images"
)

// The names that every provider's tasks share.
const (
	// KubernetesStep ends every provider, and every add-on needs it.
	KubernetesStep = "kubernetes"
	// KubeconfigPart writes a kubeconfig, and leaves the cluster as it is.
	KubeconfigPart = "kubeconfig"
	// EndpointAddressPart tries endpoint.address, and changes nothing.
	EndpointAddressPart = "endpoint address"
	// IngressControllerPart only waits for the ingress, so that a step with no use for it need not.
	IngressControllerPart = "ingress controller"
)

// AnswerTime is how long a request to the API may take before the API counts as down.
const AnswerTime = 15 * time.Second

// A Provider is one way of getting a cluster. Its String is the value of the key provider.
type Provider interface {
	fmt.Stringer
	// Open makes no connection and writes nothing.
	Open(Deps) Cluster
}

// Deps is what a provider gets for one cluster.
type Deps struct {
	Config *config.Cluster
	State  *state.Dir
	Nodes  []host.Node
	// Dial goes through the jump hosts of a cluster without nodes. It is nil if there are none.
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	Downloads *download.Client
	// Listed names all the clusters of the configuration file.
	Listed []string
	// Hide keeps a secret out of all output.
	Hide func(string)
}

// A Cluster is what every provider offers.
type Cluster interface {
	// API connects on first use.
	API() *kube.Cluster
	// Facts checks the provider's own settings, without a connection.
	Facts() (Facts, error)
	// Kinds are the step kinds that the provider's lines in cluster.yaml use. One with the name of a
	// kind of the playbook's own adds its tasks to that kind's.
	Kinds(Setup) map[string]Kind
	// Preflight is `bootstrap check`.
	Preflight(context.Context, Setup) (check.Report, error)
	// Sources lists what those kinds download.
	Sources(Setup) []bundle.Source
	// Platform asks the cluster what it runs on, where the configuration does not decide that.
	Platform(context.Context) (config.Platform, error)
	// Lock keeps other runs away. The context ends if the lock is lost.
	Lock(context.Context, host.Holder) (locked context.Context, release func(), err error)
	// KubeconfigPath is "" if the provider writes none.
	KubeconfigPath() string
}

// A Kind returns the tasks of the playbook's line with that id, or none if the cluster has no use for it.
type Kind func(ctx context.Context, id string) ([]step.Task, error)

// Facts are the settings of a cluster that other steps depend on. Only an engine knows any.
type Facts struct {
	PodCIDR, ServiceCIDR string
	ClusterDomain        string
	IgnoreDockerVersion  bool
	// Images are those that the nodes pull, as far as that is known without a download.
	Images []string
	// SystemRegistry is the host that the engine's own images come from, if not their publishers'.
	SystemRegistry string
	// HasIngress is false when the user has turned the ingress off. The ports are the ingress's, on each worker.
	HasIngress bool
	// IngressClass is nginx or traefik.
	IngressClass string
	// TakesEveryIngress says that the controller needs no class, and that Rancher's chart brings timeouts for it.
	TakesEveryIngress bool
	// ServesOurCertificate is also false when the ingress has another default certificate, or none.
	ServesOurCertificate bool
	HTTPPort, HTTPSPort  int
	// HasNetwork is false when an add-on brings the network plugin, before which no pod starts.
	HasNetwork bool
	// Ingress is the controller's pods, and Workloads are the engine's others that need not run on every node, such as DNS.
	Ingress   Workload
	Workloads []Workload
}

// Setup is what the playbook gives a provider for building.
type Setup struct {
	API      *kube.Cluster
	APINames APINames
	// Workloads are the pods that taints must leave a node for.
	Workloads []Workload
	// Proxy is the nodes', with everything inside the cluster exempt from it.
	Proxy     config.Proxy
	Downloads *download.Client
	// Bundle is nil unless the run is to make no outbound request. Images then says which of its images a node gets.
	Bundle *bundle.Bundle
	Images func(context.Context, host.Node) (images.Wanted, error)
	// Identity is set while the cluster is rebuilt from a backup, and is the backup's.
	Identity []byte
	// BackUp is called before an upgrade begins, and before a lone etcd member gets company.
	BackUp func(ctx context.Context) error
	// Founded and Joined, if set, may be called while a new cluster is built: when its API first answers, and when all of
	// its nodes have joined.
	Founded, Joined func()
	// KeepSettings has the Kubernetes step take only its nodes from the configuration, and all else from the cluster.
	KeepSettings bool
}
