package run

import (
	"context"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Rekey replaces the cluster's keys, or finishes a rekey that was cut off.
func (r *Runner) Rekey(ctx context.Context) error {
	r.endsRekey = true
	return r.operating(ctx, "rekey", func(ctx context.Context, j *job) error {
		rekey, err := lifecycle.PlanRekey(ctx, j.target)
		if err != nil {
			return err
		}
		if readers := r.readersOfKeys(j.target); len(readers) > 0 {
			step.Warnf(ctx, "the holders of these recipients can read the new keys: %s", strings.Join(readers, ", "))
		}
		if err := j.perform(ctx, rekey.Operation); err != nil {
			return err
		}
		for _, kept := range rekey.Kept {
			step.Warnf(ctx, "not replaced: %s", kept)
		}
		j.Out.Progress("Run `bootstrap backup` now, so that the latest backup has the new keys.\n")
		return rekey.End(ctx)
	})
}

func (r *Runner) readersOfKeys(target *playbook.Playbook) (recipients []string) {
	if r.session.settings != nil {
		recipients = append(recipients, r.session.settings.Recipients...)
	}
	if target.Backups != nil {
		recipients = append(recipients, target.Backups.Recipients...)
	}
	return slices.Compact(slices.Sorted(slices.Values(recipients)))
}

func (r *Runner) requireNoRekey(ctx context.Context, target *playbook.Playbook) error {
	if r.endsRekey {
		return nil
	}
	return lifecycle.RequireNoRekey(ctx, target.Target)
}
