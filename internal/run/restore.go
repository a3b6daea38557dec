package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Restore rebuilds the cluster from a backup. noBackup leaves out that of the cluster which is replaced.
func (r *Runner) Restore(ctx context.Context, path, identity string, noBackup bool) error {
	r.engines.inBackup = true
	return r.repairing(ctx, "restore", func(ctx context.Context, s *Selection, j *job) (err error) {
		owner := j.target // of the backups, and of the keys that open them
		if r.production != nil {
			owner, noBackup = playbook.For(r.production.Target), true
		}
		from, err := backups.Find(ctx, owner.Target, path)
		if err != nil {
			return err
		} else if from.Name != path {
			j.Out.Progress("The latest backup is %s\n", from.Name)
		}
		restore := lifecycle.Restore{Path: from.Name, NoBackup: noBackup, Beside: r.production}
		j.restores = true
		defer func() { _ = j.target.State.Remove(lifecycle.UnpackedSnapshot) }()
		if restore.From, err = j.ReadBackup(ctx, owner, from, identity, j.target.State.Path(lifecycle.UnpackedSnapshot)); err != nil {
			return err
		}
		present, err := r.withEngine(s, j.target, restore.From.Provider)
		if err != nil {
			return err
		}
		restore.Present = present.Target
		if restore.Target, err = s.withPins(j.target, restore.From.Pins()); err != nil {
			return err
		}
		return j.restore(ctx, &restore)
	})
}

// withEngine returns the selection's one target, under the backup's engine unless its own is settled.
func (r *Runner) withEngine(s *Selection, target *playbook.Playbook, engine string) (*playbook.Playbook, error) {
	if !target.EngineAssumed {
		return target, nil
	}
	if r.engines.learn(target.Name, engine); engine == target.Provider {
		return target, nil
	}
	if err := s.reload(cluster.ReadPins); err != nil {
		return nil, err
	}
	return s.one()
}

// withPins returns the selection's one target, with other versions in place of the stored ones.
func (s *Selection) withPins(target *playbook.Playbook, pins config.Pins) (*playbook.Playbook, error) {
	err := s.reload(func(workingDir, name string) (config.Pins, error) {
		if name == target.Name {
			return pins, nil
		}
		return cluster.ReadPins(workingDir, name)
	})
	if err != nil {
		return nil, err
	}
	return s.one()
}

// restore prepares the machines, rebuilds the cluster, and brings the rest of the playbook back, all under one lock.
func (j *job) restore(ctx context.Context, restore *lifecycle.Restore) error {
	operation, err := restore.Plan(ctx)
	if err != nil {
		return err
	}
	j.target, ctx = restore.Target, engine.ForRestore(ctx)
	if j.graph, err = j.target.Preparation(ctx); err != nil {
		return err
	}
	preparation, err := j.plan(ctx)
	if err != nil {
		return err
	}
	planned := operation.Plan(ctx)
	afterwards := step.Results{{Key: step.Key{Step: "afterwards"}, Changes: []step.Change{{Action: step.Update, Subject: "the certificate, cert-manager, Rancher and the add-ons",
		Detail: "bring them to the configuration; no add-on is removed, and one whose change needs a confirmation is skipped"},
		revokingRestored}}}
	if j.target.Drill != nil {
		afterwards[0].Changes[0].Subject, afterwards[0].Changes[0].Detail = "the copy's cert-manager and Rancher", "fit them to its nodes"
	}
	if err := j.confirm(ctx, slices.Concat(preparation.NeedingConfirmation(), planned, afterwards)); err != nil {
		return err
	}
	if j.target.Drill != nil {
		if err := j.target.RecordDrill(); err != nil {
			return err
		}
	}
	ctx, unlock, err := j.lock(ctx, j.target.Target)
	if err != nil {
		return err
	}
	defer unlock()
	prepared, err := j.apply(ctx, j.graph, preparation)
	if err != nil {
		return err
	}
	restored, err := j.apply(ctx, operation.Graph, planned)
	if err != nil {
		return err
	}
	completed, err := j.completeRestore(ctx, restored)
	if err != nil {
		return err
	}
	for _, change := range restore.LeftOut {
		step.Warnf(ctx, "%s is left out: %s", change.Subject, change.Confirm)
	}
	j.done(slices.Concat(prepared, restored, completed))
	return backups.Unpin(j.target.Target)
}

func (j *job) completeRestore(ctx context.Context, restored step.Results) (step.Results, error) {
	if err := j.record(ctx, restored); err != nil {
		return nil, err
	}
	j.target = j.target.On(j.target.With(j.target.Hosts)) // the administrator's certificate may be new
	unrevoked := revokeRestored(ctx, j.target.API, j.target.Drill != nil)
	completion, err := j.target.Completion(ctx, func(graph *step.Graph) step.Results {
		return step.Plan(step.WithSink(ctx, func(step.Event) {}), graph)
	})
	if err != nil {
		return nil, errors.Join(err, unrevoked)
	}
	results := step.Apply(ctx, completion.Graph, func(_ context.Context, key step.Key, changes []step.Change) error {
		if !j.target.IsAddon(key.Step) && key.Part != provider.KubeconfigPart {
			return nil
		}
		return fail.Hint(fmt.Errorf("the cluster is back, and a change to %s needs a confirmation of its own", changes[0].Subject), "Run `bootstrap up`.")
	})
	for _, skipped := range completion.Skipped {
		step.Warnf(ctx, "%s. What the backup has of it is back, and `bootstrap up` does the rest", skipped)
	}
	return results, errors.Join(cmp.Or(failure(ctx, results), j.record(ctx, results)), unrevoked)
}
