// Package cloud creates, adopts, changes and destroys clusters at cloud providers. The rules are here, once:
// what is ours, what is refused, and in which order things change. Each folder below speaks one cloud's API.
package cloud

import (
	"context"
	"net/http"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// A Provider is one cloud.
type Provider struct {
	config.CloudRules
	// Credentials says, as a sentence, where the provider looks for them.
	Credentials string
	// TakesVolumes is for a cloud at which Delete cannot spare the volumes.
	TakesVolumes bool
	// Connect finds the credentials. All requests, those for tokens too, go through client, which already
	// repeats what is safe to repeat. So the SDK's own retries must be off: they could repeat a create.
	Connect func(ctx context.Context, spec Spec, client *http.Client) (API, error)
}

// A Place is where a cluster is. It is enough to find, reach and delete one.
type Place struct {
	Provider string `json:"provider"`
	// Project may be empty.
	Project  string `json:"project,omitempty"`
	Location string `json:"location"`
	Name     string `json:"name"`
}

// A Spec is the cluster that the configuration describes. To reach or delete a cluster, only its Place is set.
type Spec struct {
	Place
	// Version is "", "latest", a minor such as 1.32, or the start of one of the cloud's own versions. It has no v.
	Version string
	Pools   []config.Pool
	Tags    []string
	// Options are the provider's own settings.
	Options config.Settings
}

// An API is a cloud, opened for one Spec. Methods that change something only start the change. One that needs
// several operations starts the first that is outstanding, and is called again when the cluster is at rest.
// Errors come from Failure or Busy.
type API interface {
	// Account names who pays, such as "project acme". It stays the same when credentials are rotated.
	Account(ctx context.Context) (string, error)
	// Find returns the clusters at the Spec's location that have exactly its name, from every page of the answer.
	// One may be there twice. A partial answer is an error.
	Find(ctx context.Context) ([]Cluster, error)
	// Create orders the cluster, with config.OwnerTag set to owner in the same request, and the pools if the cloud takes them there.
	Create(ctx context.Context, owner string, pools []config.Pool) error
	// Update sets the tags, leaving the owner's alone, and removes the Drift that is not Fixed.
	Update(ctx context.Context, cluster Cluster, tags []string) error
	// Versions lists those that the cloud has for the Spec's cluster, which exists. They may be older than its own.
	Versions(ctx context.Context) ([]string, error)
	// Upgrade takes the control plane to the Spec's version.
	Upgrade(ctx context.Context, cluster Cluster) error
	CreatePool(ctx context.Context, cluster Cluster, pool config.Pool) error
	// UpdatePool sets the bounds, labels and taints. It keeps the number of nodes if that lies within the bounds.
	UpdatePool(ctx context.Context, cluster Cluster, have Pool, want config.Pool) error
	// UpgradePool takes a pool to the control plane's version. It is called only for one that has a Version.
	UpgradePool(ctx context.Context, cluster Cluster, pool Pool) error
	DeletePool(ctx context.Context, cluster Cluster, pool Pool) error
	// Delete removes the cluster with its nodes.
	// Where the cloud can, it spares the volumes and load balancers that workloads made.
	Delete(ctx context.Context, cluster Cluster) error
	// Access returns an administrator's way in.
	Access(ctx context.Context, cluster Cluster) (Access, error)
}

// An InProject is an API that may have found the project itself, in the credentials or the environment.
type InProject interface{ Project() string }

// A Sweeper is an API whose Create makes things beside the cluster, such as a network or a role, or has the cloud make them.
type Sweeper interface {
	// Extras names what Create would make, for the plan.
	Extras() []string
	// Leftovers lists what Create made for this cluster and owner, and still exists.
	Leftovers(ctx context.Context, owner string) ([]Leftover, error)
}

// A Leftover is deleted after its cluster is gone.
type Leftover struct {
	Name   string
	Status Status
	Delete func(ctx context.Context) error
}

// A Cluster is what a cloud reports.
type Cluster struct {
	// ID is for the provider's own use.
	ID string
	// UID is for a cloud that makes the ID of the name. It tells the cluster from an earlier one with that ID.
	UID    string
	Status Status
	// Version starts like 1.32, without a v.
	Version string
	// Owner is the value of config.OwnerTag, or "". Tags are the others, spelled as CloudRules.Resolve spells them.
	Owner string
	Tags  []string
	Pools []Pool
	// NodesOnDemand is set if the cloud starts nodes only for pods, so that a sound cluster may have none.
	NodesOnDemand bool
	// Drift is where the cluster differs from what the provider's own settings say in so many words.
	Drift []Drift
}

// A Pool is what a cloud reports of one. Without autoscaling, both bounds are the number of nodes.
// Labels and taints that the cloud adds by itself are left out.
type Pool struct {
	config.Pool
	ID     string
	Status Status
	// Nodes is how many the cloud aims at now, over all zones.
	Nodes int
	// Version is "" where the cloud upgrades nodes together with the control plane.
	Version string
	// NodeVersions has that of each node, by name, where UpgradePool replaces one node at a time.
	NodeVersions map[string]string
}

// A Status is the state of a cluster or pool.
type Status struct {
	Phase Phase
	// Detail is the cloud's own word for it, and its reason for a failure.
	Detail string
}

// A Phase says what can be done with a cluster or pool now.
type Phase int

// The phases. A state that a provider does not know is Changing.
const (
	// Changing is any work in progress, creation too.
	Changing Phase = iota
	// AtRest takes changes.
	AtRest
	Deleting
	// Broken does not pass by itself.
	Broken
)

// A Drift is one of the provider's own settings that differs.
type Drift struct {
	Key, Have, Want string
	// Fixed means that only a new cluster can have another value.
	Fixed bool
}

// Access is the way into a cluster's API: a token, or a certificate and its key.
type Access struct {
	Server string
	// CA, Certificate and Key are PEM.
	CA, Certificate, Key []byte
	Token                string
	// Expires is zero for credentials that last for months, and are the same every time they are asked for.
	// Only those are written into a kubeconfig.
	Expires time.Time
}
