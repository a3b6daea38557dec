// Package engine makes a provider of a Driver, which builds Kubernetes on the user's machines. It holds what
// all engines have in common: the tasks that prepare a node, and the rules for quorum, version paths and draining.
package engine

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

// An Engine is one cluster on the user's machines.
type Engine struct {
	Machines
	Driver
}

// A Driver is what differs between engines. It keeps all that it stores in one file of the state directory.
type Driver interface {
	Traits() Traits
	// Check validates the settings without a connection.
	Check(ctx context.Context) (provider.Facts, error)
	// Checks is the engine's part of the checks of the nodes.
	Checks(facts provider.Facts, with provider.Setup) (check.Engine, error)
	// Kubernetes is the step that builds, repairs, grows and upgrades the cluster.
	Kubernetes(with provider.Setup) step.Step

	// Identity is what this cluster's nodes hold and no others, such as its first CA's fingerprint. It is stored
	// before any node is touched, is nil until then, and outlasts a rekey.
	Identity(ctx context.Context) ([]byte, error)
	// IdentityIn reads it from the text of a StateFile, after checking that the text is whole.
	IdentityIn(ctx context.Context, stateText []byte) ([]byte, error)
	// IdentityOn reads it from a node. It is empty only if the node has nothing of this engine's, whoever put it there.
	IdentityOn(ctx context.Context, node host.Node) ([]byte, error)
	// Credentials are the administrator's, from the stored state. Without them the error is Machines.NoCluster.
	Credentials(ctx context.Context) (rest.TLSClientConfig, error)
	// Version is the stored config.Cluster.EngineVersion. It fails unless a first build has finished.
	Version(ctx context.Context) (string, error)
	// HasData reports whether etcd has data on a node, whether or not it runs.
	HasData(ctx context.Context, node host.Node) (bool, error)
	// Known returns the nodes that the cluster has, whatever the configuration lists, with Name, Address, InternalAddress and Roles.
	Known(ctx context.Context) ([]config.Node, error)
	// Pull replaces the stored state with the cluster's, and only reads there.
	Pull(ctx context.Context) error
	// Compare reads the cluster and says how the stored state lags behind it. It writes nothing. The nodes are
	// members that have just answered, and the API may be down.
	Compare(ctx context.Context, api *kube.Cluster) (Comparison, error)

	// Etcd asks the nodes with that role, in their order, over SSH. A member that cannot be reached is unhealthy.
	Etcd(ctx context.Context) ([]EtcdMember, error)
	// Certificates returns the stored CAs and client certificates by name, or nothing if there is no cluster.
	Certificates(ctx context.Context) (map[string]*x509.Certificate, error)
	// Renew has every certificate issued again under the same CAs. The Kubernetes step follows, and may do the work.
	Renew(ctx context.Context) error
	// Snapshot takes one of etcd.
	Snapshot(ctx context.Context) (*Snapshot, error)
	// Restoration rebuilds the cluster from a backup, on the configured nodes.
	Restoration(with provider.Setup, from Backup) Restoration

	// LeaveEtcd takes a member out, if it is still in. The healthy members are among those that stay.
	// It tries once, and marks as transient what an election may have caused. See Removal.
	LeaveEtcd(ctx context.Context, api *kube.Cluster, leaving host.Node, healthy []host.Node) error
	// Wipe takes the cluster off a node, with its snapshots, and leaves one on which `up` works again.
	Wipe(ctx context.Context, node host.Node) error
	// Forget drops a node that has left from the stored state, and from the copies that Pull reads.
	Forget(ctx context.Context, api *kube.Cluster, node host.Node) error
}

// Traits are what holds for all of an engine's clusters.
type Traits struct {
	// StateFile is the driver's file in the state directory, and in a backup.
	StateFile state.File
	// TransferFolder is where a snapshot lies on a node, on its way to or from a backup.
	TransferFolder string
	// IngressNamespace and IngressSecret name the TLS Secret that the ingress serves for every name.
	IngressNamespace, IngressSecret string
	// LeavingEffect and RenewalEffect tell the user what the cluster goes through in LeaveEtcd and after Renew.
	LeavingEffect, RenewalEffect string
	// RotateCA is the engine's own command that replaces a CA.
	RotateCA string
	// NodeAnnotation is on each of its Nodes, if a chart has to know the engine of a cluster that someone else has built.
	NodeAnnotation string
	// Traces are for the support bundle.
	Traces host.Traces
	// NamesMirror says that images must be named at the mirror, since the runtime does not go there by itself.
	NamesMirror bool
	// UpgradedByRancher says that a Rancher which imports the cluster would upgrade its nodes, unless told not to.
	UpgradedByRancher bool
}

// A Comparison is what a cluster has that its stored state lacks.
type Comparison struct {
	// Current is the text that the StateFile should have, or nil if it has it.
	Current []byte
	// Changed says that the difference is one that a plan depends on, such as members, versions or settings.
	Changed bool
	// Version is the newest config.Cluster.EngineVersion that a node has got, or "".
	Version string
}

// A Backup is a verified one, unpacked.
type Backup struct {
	// StateText is the driver's StateFile, and Snapshot the path of etcd's data on this machine.
	StateText []byte
	Snapshot  string
	// Raw is Snapshot.Raw.
	Raw bool
	// Begin is called when everything lies ready, before the state or any node changes. It calls Machines.BeginRestore.
	Begin func() error
}

// A Restoration rebuilds a cluster on nodes that are clean or its own, whatever their addresses.
type Restoration interface {
	// Check refuses settings that the restored data cannot live under, and names the backup's nodes that are not listed.
	Check(ctx context.Context) (left []string, err error)
	// Run can be cut off and repeated. While Machines.Restoring, the Kubernetes step refuses with ErrRestoring.
	Run(ctx context.Context) error
}

// RESTConfig reaches the API as its administrator, through SSH.
func (e *Engine) RESTConfig(ctx context.Context) (*rest.Config, error) {
	credentials, err := e.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	return e.RESTConfigWith(credentials), nil
}

// Owns reports whether a node is of this cluster.
func (e *Engine) Owns(ctx context.Context, node host.Node) (bool, error) {
	ours, err := e.Identity(ctx)
	if err != nil {
		return false, err
	}
	found, err := e.IdentityOn(ctx, node)
	return len(found) > 0 && bytes.Equal(bytes.TrimSpace(found), bytes.TrimSpace(ours)), err
}

// Expect refuses a state directory that holds the keys of a cluster with another identity. A damaged state holds none.
func (e *Engine) Expect(ctx context.Context, identity []byte) error {
	if ours, _ := e.Identity(ctx); ours != nil && !bytes.Equal(ours, identity) {
		return fail.Hint(fmt.Errorf("%s holds the keys of another cluster", e.State.Root()),
			"Use another --working-dir, or move that folder away. If that cluster is not needed, `bootstrap destroy` removes it.")
	}
	return nil
}
