package config

// Cloud is what a cluster at a cloud provider has besides the keys of every cluster.
type Cloud struct {
	Project  string `yaml:"project" doc:"The project, subscription or compartment, where the cloud has them. Default: that of the credentials."`
	Location string `yaml:"location" doc:"The region or zone. Default: the provider's."`
	NodeSize string `yaml:"node_size" doc:"S, M, L or a machine type, for a cluster without pools. Default: M."`
	MinNodes int    `yaml:"min_nodes" doc:"The nodes of each pool that does not say. Default: 1, or in an environment 2."`
	MaxNodes int    `yaml:"max_nodes" doc:"Turns on autoscaling if it is above min_nodes."`
	ArmPool  bool   `yaml:"arm_pool" doc:"Adds a pool named arm, of the same size, where the cloud has arm machines."`
	// Pools resolves to at least one pool, each with a machine type and both bounds.
	Pools []Pool `yaml:"pools" doc:"Named pools of nodes. Default: one, named x86. A pool may start at 0 nodes if another has one."`
	// Tags resolves to a sorted list, in the cloud's own spelling.
	Tags         []string `yaml:"tags" doc:"Each as KEY or KEY=VALUE. Given tags, even [], replace the defaults: created-by-bootstrap, created-for-FLEET and the environment's name."`
	ReadyTimeout Duration `yaml:"ready_timeout" doc:"How long to wait for the nodes to be Ready. Default: 10m."`

	// File is the configuration file that lists the cluster, as Input.Path gives it.
	File string `yaml:"-"`
	// Options is what the file has under the provider's name, such as gke.
	Options Settings `yaml:"-"`
	// PoolsGiven and TagsGiven are false where those come from built-in defaults alone. An adopted cluster then keeps its own.
	PoolsGiven, TagsGiven bool `yaml:"-"`
}

// Pool is a group of equal nodes.
type Pool struct {
	Name     string `yaml:"name" doc:"The pool's name."`
	Type     string `yaml:"type" doc:"S, M, L or a machine type. Default: node_size."`
	MinNodes int    `yaml:"min_nodes" doc:"Default: the cluster's."`
	// MaxNodes resolves to MinNodes or more.
	MaxNodes int               `yaml:"max_nodes" doc:"Turns on autoscaling if it is above min_nodes."`
	Labels   map[string]string `yaml:"labels" doc:"Kubernetes labels for the nodes."`
	Taints   []Taint           `yaml:"taints" doc:"Each as KEY=VALUE:EFFECT or KEY:EFFECT, or with keys."`
	// LocalSSDs is zero if the file does not say.
	LocalSSDs int `yaml:"local_ssd_count" doc:"On gke: the local SSDs of each node, 375 GB each. Only a new pool can have another number."`
}

// Autoscales reports whether the cloud picks the number of nodes.
func (p Pool) Autoscales() bool { return p.MaxNodes > p.MinNodes }

// Taint is a Kubernetes taint on a node, or on those of a pool.
type Taint struct {
	Key    string `yaml:"key" config:"short" doc:"The taint's key."`
	Value  string `yaml:"value" doc:"Its value."`
	Effect string `yaml:"effect" enum:"NoSchedule,PreferNoSchedule,NoExecute" doc:"Default: NoSchedule."`
}

// String is kubectl's form.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// A Fleet is the clusters that one entry with a count stands for. Its members share it.
type Fleet struct {
	Name string
	// Size is the count. It may be zero.
	Size int
	// Selected is true unless --only picks single members. Only then are those beyond Size removed.
	Selected bool
	// OutputDir is absolute. Template is the file that main.tf is made from, or "" for the built-in one.
	OutputDir, Template Path
	// Environment is nil for a fleet under clusters.
	Environment *Environment
	// Manager is the cluster that the fleet is imported into, or nil.
	Manager *Cluster
	// Members are all of them, selected or not.
	Members []FleetMember
	// Next is the member that a higher count would add. Its Location is "" if the file gives none.
	Next FleetMember
}

// FirstMember is the number of a fleet's first cluster.
const FirstMember = 101

// A FleetMember is what a fleet's files say about one of its clusters.
type FleetMember struct {
	Number         int
	Name, Location string
}

// An Environment is one of the file's environments. Its clusters share it.
type Environment struct {
	ID, Name string
	// Wave counts from 0, in promotion order. Environments of one wave roll out together.
	Wave int
	// Held is true if continuous_delivery is false and --only names neither the environment nor a cluster of it.
	Held bool
}

// CloudRules is what this package needs to know of a cloud provider, to fill in and check its clusters offline.
type CloudRules struct {
	// Name is the value of provider, and the key of the provider's own settings.
	Name string
	// Title is the name for people, such as "Google Kubernetes Engine".
	Title string
	// Location is the default. Without one, a cluster must name its own.
	Location string
	// ArmSizes is empty if the cloud has no arm machines.
	Sizes, ArmSizes Sizes
	// MinNodes is the default, if the cloud needs more than one.
	MinNodes int
	// InEnvironment overrides the default location and node_size for the clusters of an environment.
	InEnvironment struct{ Location, NodeSize string }
	// HasProjects says whether the key project applies.
	HasProjects bool
	// HasLocalSSDs says whether a pool's local_ssd_count applies.
	HasLocalSSDs bool
	// Options is the zero value of the struct that the provider's own settings decode into, or nil.
	Options any
	// Resolve comes after the defaults. It puts the cluster's Tags and Pools into the cloud's own terms,
	// and reports whatever the cloud would refuse.
	Resolve func(*Cluster, Objections)
}

// Sizes are the machine types that S, M and L stand for.
type Sizes struct{ S, M, L string }

// Objections takes what a provider has against a cluster. at is the address of the value at fault, such as
// &cluster.Name or &cluster.Pools[0].Type, by which its place in the file is found.
type Objections interface {
	Reject(at any, hint, format string, args ...any)
	Warn(at any, format string, args ...any)
	// Decode fills a struct from the provider's own settings. Its fields can then be named in Reject.
	Decode(options any)
}
