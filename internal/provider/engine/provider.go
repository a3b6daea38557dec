package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
)

// A Provider is one engine.
type Provider struct {
	config.EngineRules
	// New also takes empty Machines, for what does not depend on a cluster.
	New func(Machines) Driver
}

func (p Provider) String() string { return p.Name }

// Plain returns a Driver for what does not depend on a cluster.
func (p Provider) Plain() Driver { return p.New(Machines{}) }

// On returns the engine of the cluster on these machines.
func (p Provider) On(machines Machines) *Engine { return &Engine{machines, p.New(machines)} }

// Open implements provider.Provider.
func (p Provider) Open(deps provider.Deps) provider.Cluster {
	e := p.On(Machines{Cluster: deps.Config, Nodes: deps.Nodes, State: deps.State, Hide: deps.Hide})
	facts := sync.OnceValues(func() (provider.Facts, error) { return e.Check(context.Background()) })
	return &Cluster{Engine: e, api: kube.New(e.RESTConfig), facts: facts}
}

// A Cluster is the provider.Cluster of an Engine.
type Cluster struct {
	*Engine
	// Joining names the nodes that a follow-up adds.
	Joining []string

	api   *kube.Cluster
	facts func() (provider.Facts, error)
}

// API implements provider.Cluster.
func (c *Cluster) API() *kube.Cluster { return c.api }

// Facts reads the settings once, and only for commands that need them.
func (c *Cluster) Facts() (provider.Facts, error) { return c.facts() }

// Platform is empty, since the configuration decides it.
func (*Cluster) Platform(context.Context) (config.Platform, error) { return config.Platform{}, nil }

// KubeconfigPath implements provider.Cluster.
func (c *Cluster) KubeconfigPath() string { return c.State.KubeconfigPath() }

// Lock is kept on the nodes, so that it holds while the API is down.
func (c *Cluster) Lock(ctx context.Context, holder host.Holder) (context.Context, func(), error) {
	held, err := host.Lock(ctx, c.Nodes, holder)
	if err != nil {
		return nil, nil, err
	}
	return held.Context(), held.Release, nil
}

// Preflight implements provider.Cluster.
func (c *Cluster) Preflight(ctx context.Context, with provider.Setup) (check.Report, error) {
	checks, err := c.NodeChecks(ctx, with)
	if err != nil {
		return provider.APIReport(nil), err
	}
	c.floatingChecks(ctx, with).AddTo(&checks)
	return checks.Observe(ctx)
}

// NodeChecks is the step of `bootstrap check` and of every run.
func (c *Cluster) NodeChecks(ctx context.Context, with provider.Setup) (check.Step, error) {
	facts, err := c.Facts()
	if err != nil {
		return check.Step{}, err
	}
	checks := check.Step{Nodes: c.Nodes, PodCIDR: facts.PodCIDR, ServiceCIDR: facts.ServiceCIDR, IngressPorts: []int{},
		InDrill: c.Cluster.Drill != nil}
	if facts.HasIngress {
		checks.IngressPorts = []int{facts.HTTPPort, facts.HTTPSPort}
	}
	if checks.Identity = with.Identity; checks.Identity == nil {
		checks.Identity, err = c.Identity(ctx)
	}
	own, settingsErr := c.Checks(facts, with)
	checks.Engine = own
	return checks, errors.Join(err, settingsErr)
}

// Sources implements provider.Cluster.
func (c *Cluster) Sources(provider.Setup) []bundle.Source {
	all := slices.Concat(ToolSources(ToolsStep, c.Cluster.Tools.Kubectl), ToolSources(ToolsStep, c.Cluster.Tools.Helm))
	if c.Cluster.Backups != nil {
		all = slices.Concat(all, ToolSources(ToolsStep, c.Cluster.Tools.Age), ToolSources(ToolsStep, c.Cluster.Tools.S5cmd))
	}
	if own, extends := c.Driver.(Extender); extends {
		facts, _ := c.Facts() // bad settings are refused with the graph
		all = own.Sources(facts, all)
	}
	if c.Cluster.Endpoint.FloatingIP != "" {
		all = append(all, floating.Source(provider.KubernetesStep))
	}
	return all
}

// ToolSources are a program that a step puts on the nodes, and its checksums.
func ToolSources(step string, tool config.Tool) []bundle.Source {
	program, checksums := tool.URLs("ARCH") // Redact would escape the braces of {arch}
	expand := func(ctx context.Context, i *bundle.Inventory) error { return i.AddTool(ctx, tool) }
	return []bundle.Source{
		{Step: step, By: "nodes", What: download.Redact(program), Expand: expand},
		{Step: step, By: "nodes", What: download.Redact(checksums)},
	}
}
