package engine

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A Discoverer is a Driver that can take over a running cluster by what its nodes hold.
type Discoverer interface {
	// Discover starts from the listed nodes, and gets the way to the other members from reach. It only reads, and it
	// refuses a cluster that it could not take over without a restart.
	Discover(ctx context.Context, reach func(config.Node) (host.Node, error)) (*Discovery, error)
}

// A Discovery is such a cluster.
type Discovery struct {
	// Nodes are all members, with their names, cluster addresses and roles.
	Nodes []config.Node
	// Version is the config.Cluster.EngineVersion.
	Version string
	// Settings go under the engine's key in the configuration. Secrets are those of their texts that must not.
	Settings map[string]any
	Secrets  []string
	// StateText is the driver's StateFile, and Identity the one in it.
	StateText, Identity []byte
	// KeptReleases says, by the name of a Helm release, what in the cluster would undo a change to it.
	KeptReleases map[string]string
	// Notes tell the user what the configuration does not hold.
	Notes []string
}
