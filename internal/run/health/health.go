// Package health reads how a cluster is doing from the things that run: its nodes, etcd, API servers, pods and
// certificates. No stored record counts as evidence, and neither does a release's own status.
package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
)

// A Report is what `bootstrap status` shows of one cluster.
type Report struct {
	Name string `json:"name"`
	// Healthy means that everything could be read, and that there are no Problems.
	Healthy    bool                `json:"healthy"`
	Problems   []string            `json:"problems"`
	Nodes      []Node              `json:"nodes"`
	Etcd       []engine.EtcdMember `json:"etcd,omitempty"`
	APIServers []APIServer         `json:"api_servers,omitempty"`
	FloatingIP *floating.Report    `json:"floating_ip,omitempty"`
	// Fenced names the nodes of a drill's copy whose fence is as it was proved.
	Fenced   []string  `json:"fenced,omitempty"`
	Backup   *Backup   `json:"backup,omitempty"`
	Releases []Release `json:"releases"`
	Expiry   Expiry    `json:"earliest_certificate_expiry,omitzero"`

	// boots has one for each of the target's Hosts.
	boots []host.Boot
	// silent has the error of each of them that cannot be logged in to.
	silent map[string]error
}

// Read returns what it has read so far with an error.
func Read(ctx context.Context, target *cluster.Target) (*Report, error) {
	r := Unread(target.Name)
	backupErr := r.readBackup(ctx, target) // first, since it matters most when the cluster is down
	err := errors.Join(r.readFences(ctx, target), r.read(ctx, target), backupErr)
	r.Healthy = err == nil && len(r.Problems) == 0
	return r, err
}

// Unread is the report of a cluster of which nothing is known.
func Unread(name string) *Report {
	return &Report{Name: name, Problems: []string{}, Nodes: []Node{}, Releases: []Release{}}
}

func (r *Report) read(ctx context.Context, target *cluster.Target) error {
	if target.Engine == nil {
		return r.readAPI(ctx, target.API, target)
	}
	if err := r.readMachines(ctx, target); err != nil {
		return err
	}
	server := serverToAsk(r.APIServers, r.Etcd)
	if server == nil {
		return r.readAPI(ctx, target.API, target)
	}
	machines := *r
	return kube.Retry(ctx, engine.ElectionTime, func() error {
		*r = machines
		return r.readAPI(ctx, server.api, target)
	})
}

func (r *Report) readAPI(ctx context.Context, api *kube.Cluster, target *cluster.Target) error {
	if err := r.readNodes(ctx, api, target); err != nil {
		return err
	}
	if err := r.readWorkloads(ctx, api, target); err != nil {
		return err
	}
	return r.readIngressCertificate(ctx, api, target)
}

// readMachines asks what needs no API. The questions run side by side, since each waits for a dead node.
func (r *Report) readMachines(ctx context.Context, target *cluster.Target) error {
	credentials, err := target.Engine.Credentials(ctx)
	if err != nil {
		return err
	}
	var group parallel.Group
	var etcdErr error
	group.Go(func() { r.Etcd, etcdErr = target.Engine.Etcd(ctx) })
	group.Go(func() { r.APIServers = askAPIServers(ctx, target.Engine.Machines, credentials) })
	group.Go(func() { r.readBoots(ctx, target.Hosts) })
	if spec := target.Engine.Floating(); spec.Address != "" {
		group.Go(func() { r.FloatingIP = new(spec.Read(ctx)) })
	}
	err = r.readEngineCertificates(ctx, target)
	group.Wait(ctx)
	r.judgeServices(ctx)
	if r.FloatingIP != nil {
		r.Problems = append(r.Problems, r.FloatingIP.Problems()...)
	}
	return errors.Join(etcdErr, err)
}

// judgeServices says once that a machine is silent, in place of each of its services' errors.
// A worker's Node says more than its SSH does, so there it is only a warning.
func (r *Report) judgeServices(ctx context.Context) {
	var lost []string
	for _, member := range r.Etcd {
		if r.silent[member.Node] != nil {
			lost = append(lost, member.Node)
		} else if !member.Healthy {
			r.problem("etcd on %s is unhealthy: %s", member.Node, member.Problem)
		}
	}
	for _, server := range r.APIServers {
		if r.silent[server.Node] != nil {
			lost = append(lost, server.Node)
		} else if !server.Ready {
			r.problem("the API server on %s is not ready: %s", server.Node, server.Problem)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.silent)) {
		if slices.Contains(lost, name) {
			r.problem("node %s is down, or takes no SSH login: %v", name, r.silent[name])
		} else {
			step.Warnf(ctx, "node %s is down, or takes no SSH login: %v", name, r.silent[name])
		}
	}
}

func (r *Report) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

// Clean passes what quotes a node or a server through a filter for secrets.
func (r *Report) Clean(clean func(string) string) {
	for i := range r.Problems {
		r.Problems[i] = clean(r.Problems[i])
	}
	for i := range r.Etcd {
		r.Etcd[i].Problem = clean(r.Etcd[i].Problem)
	}
	for i := range r.APIServers {
		r.APIServers[i].Problem = clean(r.APIServers[i].Problem)
	}
	if f := r.FloatingIP; f != nil {
		f.Unreachable = clean(f.Unreachable)
		for i := range f.Unfit {
			f.Unfit[i].Problem = clean(f.Unfit[i].Problem)
		}
	}
}
