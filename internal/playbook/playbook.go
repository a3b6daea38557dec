// Package playbook turns a cluster's configuration and the files in playbooks-equivalent into a graph of steps.
package playbook

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/addon/ownership"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

// A Playbook makes the graphs of one cluster.
type Playbook struct {
	*cluster.Target
	// ManagedBy is the cluster whose Rancher this one is imported into, or nil. The caller of For sets it.
	ManagedBy *Playbook
	// OtherRanchers returns the other clusters of the file that have Rancher, selected or not. The caller of For may set it.
	OtherRanchers func() []*Playbook
	// Owner says whose add-ons this folder's are. It is saved before a run's first change.
	Owner *ownership.Configuration

	// progress holds a Progress.
	progress *atomic.Int32
	// pins are the versions of the graph that was last built.
	pins config.Pins
	// kept is set for a FollowUp, and restored for the graphs of a restore.
	kept     *keptRancher
	restored *Restored
}

// For returns the playbook of a cluster.
func For(t *cluster.Target) *Playbook {
	built := func() bool {
		record, _ := cloud.ReadRecord(t.State) // the cloud's own step reports a damaged one
		return t.Engine != nil || record != nil && record.Adopted == ""
	}
	return &Playbook{Target: t, progress: &atomic.Int32{},
		Owner: &ownership.Configuration{Cluster: t.Name, Given: t.AddonsOwner, State: t.State, Built: built}}
}

// On returns the same playbook for another view of its cluster, such as one with other nodes.
func (t *Playbook) On(target *cluster.Target) *Playbook {
	other := *t
	other.Target = target
	return &other
}

// Setup is what the provider builds with.
func (t *Playbook) Setup() (provider.Setup, error) {
	facts, err := t.Provided.Facts()
	setup := provider.Setup{API: t.API, Proxy: t.nodeProxy(facts), Downloads: t.Downloads, Bundle: t.Bundle, KeepSettings: t.kept != nil,
		BackUp: func(ctx context.Context) error { return backups.TakeBefore(ctx, t.Target, "change") }}
	cert := t.Cluster.Certificate
	setup.APINames = provider.APINames{Endpoint: t.Endpoint.Names(), Follows: cert.OnAPI || cert.IngressOnly}
	if facts.ServesOurCertificate && !cert.IngressOnly {
		setup.APINames.Ingress = slices.Concat(cert.DNSNames, cert.IPAddresses)
	}
	if t.Engine != nil && err == nil {
		setup.Workloads = t.workloads(facts)
		err = t.Engine.CheckTaints(setup.Workloads)
	}
	if t.restored != nil {
		setup.Identity = t.restored.Identity
	}
	return setup, err
}

// nodeProxy is the cluster's proxy, with everything inside the cluster exempt from it.
func (t *Playbook) nodeProxy(facts provider.Facts) config.Proxy {
	// The ranges of someone else's cluster are not known, so these are the Rancher chart's own defaults.
	proxy, inside := t.Proxy, []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", ".cluster.local"}
	if t.Engine != nil {
		inside = []string{facts.PodCIDR, facts.ServiceCIDR, "." + facts.ClusterDomain}
	}
	proxy.NoProxy = host.NoProxy(proxy, t.Hosts, append(inside, t.Endpoint.Names()...)...)
	return proxy
}

// Check is `bootstrap check`.
func (t *Playbook) Check(ctx context.Context) (check.Report, error) {
	if err := t.State.Create(); err != nil {
		return provider.APIReport(nil), err
	}
	setup, _ := t.Setup() // the provider reports its own settings
	report, err := t.Provided.Preflight(ctx, setup)
	if err == nil {
		report.Findings = append(report.Findings, t.bundleFindings(ctx)...)
	}
	return report, err
}
