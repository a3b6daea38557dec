package run

import (
	"context"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
)

// Pull rebuilds the state directories from the clusters.
func (r *Runner) Pull(ctx context.Context) error {
	const command = "state-pull"
	pull := func(ctx context.Context, j *job) error {
		if err := r.requireNoRekey(ctx, j.target); err != nil {
			return err // the state has keys that the cluster could not give back
		}
		operation, err := lifecycle.Pull(j.target.Target)
		if err == nil {
			_, err = j.apply(ctx, operation.Graph, nil)
		}
		return err
	}
	return r.WithCurrent(ctx, func(s *Selection) error {
		if slices.ContainsFunc(s.Targets, func(t *playbook.Playbook) bool { return t.Hosted == nil }) {
			return r.operateOn(ctx, s, command, pull)
		}
		return s.Each(func(_ int, target *playbook.Playbook) error { return r.locked(ctx, target, command, pull) })
	})
}
