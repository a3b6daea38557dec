package engine

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/schedule"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/tools"
)

// The interfaces in this file are those that a Driver may have besides.

// An Extender has step kinds of its own, or its own way with one of those that every engine has.
type Extender interface {
	Kinds(c *Cluster, with provider.Setup) map[string]provider.Kind
	// Sources lists what the engine downloads, in the order of its steps. tools are those of every engine.
	Sources(facts provider.Facts, tools []bundle.Source) []bundle.Source
}

// A ToolUser has programs of its own for the step tools.
type ToolUser interface {
	Tools() []tools.Tool
}

// A Packager installs packages that depend on the nodes' distribution.
type Packager interface {
	// CheckSystem refuses a value of --os.
	CheckSystem(name string) error
	// NeedsSystems says why a bundle cannot be made without --os, or is nil.
	NeedsSystems() error
	// CheckBundle says what a node needs and the bundle lacks. An error means that the node could not be asked.
	CheckBundle(ctx context.Context, c *Cluster, with provider.Setup, node host.Node) (refusal, err error)
}

// A PackageKeeper runs on packages that only `up` may move, whether or not they are held.
type PackageKeeper interface {
	KeptPackages() []string
}

// A LeaderFinder can tell whether a node's etcd member is the leader.
type LeaderFinder interface {
	LeadsEtcd(ctx context.Context, node host.Node) (bool, error)
}

// A NodeCertificateKeeper has a client certificate for the API on every node. Without one, a node asks anonymously.
type NodeCertificateKeeper interface {
	// NodeCertificate returns the paths on a node.
	NodeCertificate() (certificate, key string)
}

// A Scheduler has servers that can take a snapshot while nobody runs bootstrap.
type Scheduler interface {
	ScheduledSnapshot() schedule.Engine
}

// A Publisher has new releases between those of bootstrap.
type Publisher interface {
	// NewestRelease asks for that of the cluster's minor version.
	NewestRelease(ctx context.Context, downloads *download.Client) (string, error)
	// NewestReleases asks for that of each minor version.
	NewestReleases(ctx context.Context, downloads *download.Client) ([]string, error)
	ReleasesIn(*bundle.Bundle) []string
}

// A PathChecker refuses more upgrades than CheckVersionPath does.
type PathChecker interface {
	CheckPath(running, wanted string) error
}

// A Recognizer knows its engine by more than a state file or an identity.
type Recognizer interface {
	// IsOn reports whether the engine has been set up on a node, for whichever cluster.
	IsOn(ctx context.Context, node host.Node) (bool, error)
	// Recognizes reports whether stored versions, or the images of a bundle, are for this engine alone.
	Recognizes(config.Pins, []bundle.Image) bool
}

// A Prefetcher can give the workers of a new cluster further images while it is built.
type Prefetcher interface {
	PullOnWorkers(ctx context.Context, images func(context.Context) ([]string, error))
}

// A Resumer has a Kubernetes step that always finishes what a run that was cut off has begun.
type Resumer interface {
	Unfinished(ctx context.Context) ([]step.Change, error)
}

// An Adopter can take over a cluster that the engine's own command has built.
type Adopter interface {
	// Predecessors finds the states in a folder, newest first.
	Predecessors(ctx context.Context, dir string) ([]Predecessor, error)
	// AdoptedSettings returns our settings, and those that the stored cluster has.
	AdoptedSettings(ctx context.Context, from Predecessor) (ours, theirs map[string]any, err error)
}

// A Predecessor is what a state file from elsewhere says about its cluster.
type Predecessor struct {
	Path     string
	Identity []byte
	// Nodes have their SSH users and ports.
	Nodes []config.Node
	// Settings is the text of the file that the cluster was built from.
	Settings []byte
}
