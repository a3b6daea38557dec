package rke

import (
	"context"
	"errors"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/docker"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Sources implements engine.Extender.
func (e *Engine) Sources(facts provider.Facts, tools []bundle.Source) (all []bundle.Source) {
	if given := e.Cluster.Docker; given.Source == config.DockerCE {
		all = append(all, bundle.Source{Step: "docker", By: "nodes", What: download.Redact(given.Repository),
			Expand: func(ctx context.Context, i *bundle.Inventory) error { return addPackages(ctx, i, e.dockerSpec(facts)) }})
	}
	all = slices.Concat(all, tools, engine.ToolSources(engine.ToolsStep, e.Cluster.Tools.RKE))
	for _, image := range facts.Images {
		all = append(all, bundle.Source{Step: provider.KubernetesStep, By: "nodes", What: image,
			Expand: func(_ context.Context, i *bundle.Inventory) error { return i.AddImage(bundle.Item{Name: image}) }})
	}
	return all
}

func addPackages(ctx context.Context, i *bundle.Inventory, spec docker.Spec) error {
	var errs []error
	for _, system := range i.Systems {
		release, err := docker.ParseRelease(system)
		if err != nil { // CheckSystem has passed all but SUSE, which is there for another cluster of the file
			continue
		}
		for _, arch := range i.Arches {
			packages, err := spec.Packages(ctx, i.Downloads, release, arch)
			for _, item := range packages {
				i.Add(item)
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// CheckSystem implements engine.Packager.
func (*Engine) CheckSystem(name string) error {
	_, err := docker.ParseRelease(name)
	return err
}

// NeedsSystems implements engine.Packager.
func (e *Engine) NeedsSystems() error {
	if e.Cluster.Docker.Source != config.DockerCE {
		return nil
	}
	return fail.Hint(errors.New("the packages of Docker depend on the nodes' distribution, and there is no --os"),
		"Add it, as in --os ubuntu/noble, or set docker.source: existing.")
}

// CheckBundle implements engine.Packager.
func (e *Engine) CheckBundle(ctx context.Context, c *engine.Cluster, with provider.Setup, node host.Node) (refusal, err error) {
	return wiring{e, c, with}.dockerStep(node).CheckBundle(ctx)
}
