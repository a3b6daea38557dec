// Package cluster opens one cluster through its provider, and keeps its state directory in step with it.
//
// The folders below hold the rest of what is recorded about a cluster: its versions, its air gap and its backups.
package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A Target is one cluster with the ways to reach it. Steps get the parts that they need, never the whole.
type Target struct {
	*config.Cluster
	Deps
	State       *state.Dir
	Hosts       []host.Node
	Certificate *certs.Source

	// Provided is the provider's side of the cluster, and API the way into it.
	Provided provider.Cluster
	API      *kube.Cluster
	// Engine and Hosted are the capabilities that it may have: machines that bootstrap reaches, and a cloud that bills.
	Engine *engine.Cluster
	Hosted *cloud.Hosted

	pool *ssh.Pool
	// jump is the last jump host on the way to a cluster without nodes, or nil.
	jump *ssh.Host
}

// Deps is what a Target needs from the process.
type Deps struct {
	WorkingDir  string
	Downloads   *download.Client
	LaptopProxy config.Proxy
	// Bundle is nil unless the run is to make no outbound request. Downloads reads from it too.
	Bundle *bundle.Bundle
	// SSHOptions holds the secrets and the prompt. The rest comes from the cluster's configuration.
	SSHOptions ssh.Options
	// Configuration is the text of the configuration file, for backups. It is empty without one.
	Configuration []byte
	// Listed names all the clusters of that file.
	Listed []string
	// Hide keeps a secret out of all output.
	Hide func(string)
	// Mirror is nil unless the run holds the lock of a shared state.
	Mirror state.Mirror
}

// Open makes no connection and writes nothing. earlier may be the same cluster from before its state
// was refreshed, and then hands its connections over.
func Open(settings *config.Cluster, deps Deps, earlier *Target) (*Target, error) {
	dir, err := state.Open(deps.WorkingDir, settings.Name)
	if err != nil {
		return nil, err
	}
	dir = dir.Mirrored(deps.Mirror)
	cert := settings.Certificate
	t := &Target{Cluster: settings, Deps: deps, State: dir, Certificate: &certs.Source{
		Cluster: settings.Name, State: dir,
		Names:   certs.Names{DNS: cert.DNSNames, IPs: cert.IPAddresses},
		Own:     certs.OwnFiles{Cert: string(cert.CertFile), Key: string(cert.KeyFile), CA: string(cert.CAFile)},
		Ordered: cert.ACME != nil || cert.Issuer != nil,
	}}
	if err := errors.Join(t.checkDrill(), t.checkEngine()); err != nil {
		return nil, err
	}
	if err := t.openSSH(earlier); err != nil {
		return nil, err
	}
	t.Reopen()
	return t, nil
}

// Reopen has the provider read the configuration again. It is the one place where a provider is chosen.
func (t *Target) Reopen() {
	t.Provided = registry.Named(t.Provider).Open(provider.Deps{Config: t.Cluster, State: t.State, Nodes: t.Hosts,
		Dial: t.jumpDialer(), Downloads: t.Downloads, Listed: t.Listed, Hide: t.Hide})
	t.API = t.Provided.API()
	t.Engine, _ = t.Provided.(*engine.Cluster)
	t.Hosted, _ = t.Provided.(*cloud.Hosted)
}

// With returns the same cluster on other nodes, over the same connections.
func (t *Target) With(hosts []host.Node) *Target {
	other, settings := *t, *t.Cluster
	other.Cluster, other.Hosts, settings.Nodes = &settings, hosts, nil
	for _, node := range hosts {
		settings.Nodes = append(settings.Nodes, node.Node)
	}
	other.Reopen()
	return &other
}

// Retiring returns a cloud cluster where its record has it, whatever the file says by now.
func (t *Target) Retiring() (*Target, error) {
	record, err := cloud.ReadRecord(t.State)
	if err = errors.Join(err, t.CheckStateKind()); err != nil || record == nil || t.Hosted == nil {
		return t, err
	}
	if _, known := registry.Find(registry.Clouds(), record.Provider); !known {
		return nil, fail.Hint(fmt.Errorf("%s names the provider %s, which this bootstrap does not have", t.State.Path(state.Cloud), record.Provider), "Use the bootstrap that wrote it.")
	}
	other, settings := *t, *t.Cluster
	settings.Provider, settings.KubernetesVersion, settings.Cloud = record.Provider, "", config.Cloud{Project: record.Project, Location: record.Location}
	other.Cluster = &settings
	other.Reopen()
	return &other, nil
}

// Close ends the SSH connections.
func (t *Target) Close() { t.pool.Close() }

// Lock keeps runs from other folders and computers away from the cluster. The caller holds the state directory's
// lock, which is what makes it safe to take over a remote lock of this directory's. The context ends if the lock is lost.
func (t *Target) Lock(ctx context.Context) (locked context.Context, release func(), err error) {
	id, err := t.State.HolderID()
	if err != nil {
		return nil, nil, err
	}
	return t.Provided.Lock(ctx, host.Holder{ID: id, Name: history.Who()})
}

// MayMigrate reports whether the cluster can have a part in a migration. A drill's copy cannot: it is fenced in, and has production's record.
func (t *Target) MayMigrate() bool { return t.Engine != nil && t.Drill == nil }
