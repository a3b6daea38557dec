package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/images"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/tools"
)

// The steps of cluster.yaml that every engine has.
const (
	ChecksStep  = "checks"
	PrepareStep = "prepare"
	ToolsStep   = "tools"
)

// Kinds implements provider.Cluster. The kind that builds Kubernetes has the engine's name.
func (c *Cluster) Kinds(with provider.Setup) map[string]provider.Kind {
	var address *floating.Checks
	kinds := map[string]provider.Kind{
		ChecksStep: func(ctx context.Context, id string) ([]step.Task, error) {
			checks, err := c.NodeChecks(ctx, with)
			address = c.floatingChecks(ctx, with)
			address.AddTo(&checks)
			return []step.Task{{Key: step.Key{Step: id}, Step: step.New(checks)}}, err
		},
		PrepareStep: func(_ context.Context, id string) ([]step.Task, error) { return c.Prepare(id), nil },
		FenceStep: func(_ context.Context, id string) ([]step.Task, error) {
			if c.Cluster.Drill == nil {
				return nil, nil
			}
			return step.Independently(c.OnNodes(id, "", func(node host.Node) step.Step { return step.New(c.Fence(node, with)) })), nil
		},
		ToolsStep: func(_ context.Context, id string) ([]step.Task, error) {
			wanted := tools.Common(c.Cluster.Tools)
			if own, has := c.Driver.(ToolUser); has {
				wanted = append(wanted, own.Tools()...)
			}
			return step.Independently(c.OnNodes(id, "", func(node host.Node) step.Step {
				wanted := wanted
				if c.Cluster.Backups != nil && node.Has(config.RoleEtcd) {
					wanted = slices.Concat(wanted, tools.ForBackups(c.Cluster.Tools))
				}
				return step.New(tools.Step{Node: node, Tools: wanted, Proxy: with.Proxy, Downloads: with.Downloads})
			})), nil
		},
		c.Cluster.Provider: func(_ context.Context, id string) ([]step.Task, error) {
			return c.WithKubeconfigs(with, step.Task{Key: step.Key{Step: id}, Step: c.Kubernetes(with)}), nil
		},
	}
	if own, extends := c.Driver.(Extender); extends {
		maps.Copy(kinds, own.Kinds(c, with))
	}
	c.addFloating(kinds, with, func() *floating.Checks { return address })
	return kinds
}

// OnNodes returns a task for each node.
func (s Machines) OnNodes(id, part string, stepFor func(host.Node) step.Step) []step.Task {
	tasks := make([]step.Task, len(s.Nodes))
	for i, node := range s.Nodes {
		tasks[i] = step.Task{Key: step.Key{Step: id, Part: part, Node: node.Name}, Step: stepFor(node)}
	}
	return tasks
}

// Prepare gives the nodes the kernel settings of Kubernetes.
func (s Machines) Prepare(id string) []step.Task {
	return step.Independently(s.OnNodes(id, "", func(node host.Node) step.Step { return step.New(host.Prepare{Node: node}) }))
}

// LoadImages follows the step's own task on each node, in a run with a bundle.
func (s Machines) LoadImages(id string, with provider.Setup, storeOf func(host.Node) images.Store) []step.Task {
	if with.Bundle == nil {
		return nil
	}
	tasks := s.OnNodes(id, "images", func(node host.Node) step.Step {
		wanted := func(ctx context.Context) (images.Wanted, error) { return with.Images(ctx, node) }
		return step.New(images.Step{Bundle: with.Bundle, Store: storeOf(node), Wanted: wanted})
	})
	for i := range tasks {
		tasks[i].Needs = []step.Key{{Step: id, Node: tasks[i].Key.Node}}
	}
	return tasks
}
