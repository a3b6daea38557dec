package run

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/localfile"
)

// AdoptRunning writes the configuration and the state directory of the cluster that runs on the given nodes.
// The configuration comes last, so a run that is killed can be repeated.
func (r *Runner) AdoptRunning(ctx context.Context) error {
	path, err := r.newFilePath()
	if err != nil {
		return err
	}
	folder := filepath.Dir(path)
	name, _ := registry.EngineWith[engine.Discoverer]()
	given, err := r.givenAsFile(map[string][]string{"provider": {name}})
	if err != nil {
		return err
	}
	// The warnings about files that are only tried are of no use, and `plan` has those about the last.
	release := r.holdWarnings()
	listed, err := r.openText(given, folder, cluster.ReadPins)
	if release(false); err != nil {
		return err
	}
	defer listed.close()
	unlock, err := listed.Targets[0].State.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	ctx = r.Narrated(ctx, listed.Targets[0])
	running, err := lifecycle.Discover(ctx, listed.Targets[0].Target, path)
	if err != nil {
		return err
	}
	description, err := running.Describe(given)
	if err != nil {
		return err
	}
	release = r.holdWarnings()
	obstacle, err := r.completeRunning(ctx, running, description, folder)
	if release(false); err != nil {
		return err
	}
	text, err := description.YAML()
	if err == nil {
		err = WriteNew(path, text)
	}
	if err != nil {
		return err
	}
	r.Warn(running.Notes...)
	if obstacle != nil {
		r.Warn("cert-manager and Rancher are not in the file, and stay with whoever installed them: " + obstacle.Error())
	}
	var names []string
	for _, node := range running.Nodes {
		names = append(names, node.Name)
	}
	r.Out.Progress("Adopted %s on %s, and wrote %s. Next: `bootstrap plan`.\n", running.Version, engine.List(names), localfile.ShortPath(path))
	return nil
}

// completeRunning stores the state, and plans with the description as it will be read. The charts stay in it only if
// that plan leaves them running as they are. Otherwise obstacle says why not.
func (r *Runner) completeRunning(ctx context.Context, running *lifecycle.Running, d *lifecycle.Description, folder string) (obstacle, err error) {
	with := func(work func(*Selection) error) error {
		text, err := d.YAML()
		if err != nil {
			return err
		}
		s, err := r.openText(text, folder, d.Pins)
		if err != nil {
			return err
		}
		defer s.close()
		return work(s)
	}
	try := func(plan func(context.Context, *step.Graph) error) error {
		return with(func(s *Selection) error {
			graphs, err := r.graphs(ctx, s, "")
			if err != nil {
				return err
			}
			return plan(ctx, graphs[0])
		})
	}
	err = with(func(s *Selection) error {
		target := s.Targets[0].Target
		if _, err := r.graphs(ctx, s, ""); err != nil { // it refuses what it cannot build before anything is stored
			return err
		}
		if err := running.Store(ctx, target, d); err != nil {
			return err
		}
		obstacle, err = running.DescribeCharts(ctx, target, d)
		return err
	})
	if err != nil {
		return nil, err
	}
	if obstacle == nil {
		obstacle = try(lifecycle.TryCharts)
	}
	if fail.IsTransient(obstacle) || ctx.Err() != nil {
		return nil, errors.Join(obstacle, ctx.Err())
	} else if obstacle != nil {
		d.DropCharts()
	}
	return obstacle, try(lifecycle.TryKubernetes)
}
