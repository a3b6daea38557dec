package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// openCurrent is open for a command that goes by the state directory. It first brings each one up to date with its cluster,
// and resolves the input again if that has changed anything. prepare sees every selection, so that bad input is refused
// before the first connection.
func (r *Runner) openCurrent(ctx context.Context, wait bootWait, prepare func(*Selection) error) (*Selection, error) {
	var unpinned bool
	s, otherEngine, err := r.openAsBuilt(ctx, wait, func() (s *Selection, err error) {
		s, unpinned, err = r.openPrepared(wait, prepare)
		return s, err
	})
	if err != nil {
		return nil, err
	}
	if r.refreshAll(ctx, s) || unpinned || otherEngine {
		if err = s.reload(cluster.ReadPins); err == nil {
			err = prepare(s)
		}
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// openPrepared reports whether it had to do without the stored versions, and so without prepare.
func (r *Runner) openPrepared(wait bootWait, prepare func(*Selection) error) (s *Selection, unpinned bool, err error) {
	pinned := false
	s, err = r.openPinned(wait, func(workingDir, name string) (config.Pins, error) {
		pins, err := cluster.ReadPins(workingDir, name)
		pinned = pinned || err == nil && pins.Kubernetes+pins.Rancher != ""
		return pins, err
	})
	if err == nil {
		return s, false, prepare(s)
	}
	if pinned {
		// What does not fit the input may be a stored version that the cluster has left behind.
		if s, again := r.openPinned(wait, nil); again == nil {
			return s, true, nil
		}
	}
	return nil, false, err
}

// WithCurrent is WithSelection with each state directory brought up to date first.
func (r *Runner) WithCurrent(ctx context.Context, work func(*Selection) error) error {
	s, err := r.openCurrent(ctx, answerNow, func(*Selection) error { return nil })
	if err != nil {
		return err
	}
	defer s.close()
	return work(s)
}

// refreshAll keeps each refusal for when its cluster is worked on, so that the others go ahead.
func (r *Runner) refreshAll(ctx context.Context, s *Selection) (stale bool) {
	stales, refusals := make([]bool, len(s.Targets)), make([]error, len(s.Targets))
	_ = s.Each(func(i int, target *playbook.Playbook) error {
		stales[i], refusals[i] = r.refresh(r.Narrated(ctx, target), target)
		return nil
	})
	r.refused = map[string]error{}
	for i, target := range s.Targets {
		r.refused[target.Name] = refusals[i]
	}
	return slices.Contains(stales, true)
}

func (r *Runner) refresh(ctx context.Context, target *playbook.Playbook) (stale bool, err error) {
	if err := r.callRoll(ctx, target); err != nil {
		return false, err
	}
	refresh, err := target.Refresh(ctx)
	if err != nil || refresh.Empty() {
		return false, err
	}
	unlock, err := target.State.Lock()
	if errors.Is(err, state.ErrLocked) {
		return false, nil // the run that holds it keeps the directory current
	} else if err != nil {
		return false, err
	}
	defer unlock()
	if err := refresh.Save(ctx); err != nil {
		return false, err
	}
	if refresh.Current != nil {
		// The API may have refused the credentials in the older state.
		if err := target.RefreshNow(ctx); err != nil {
			return false, err
		}
	}
	if refresh.Changed {
		r.Out.Note(target.Name, "the state directory was behind the cluster, and has been brought up to date")
	}
	return refresh.Stale(), nil
}

// RequireCluster is for a command that means nothing without the cluster's own, current state.
func (r *Runner) RequireCluster(ctx context.Context, target *playbook.Playbook) error {
	if err := r.Refusal(target); err != nil {
		return err
	}
	return cmp.Or(target.RequireState(ctx), r.requireNoRekey(ctx, target))
}

// Refusal is why a cluster's state directory could not be brought up to date, or nil.
func (r *Runner) Refusal(target *playbook.Playbook) error { return r.refused[target.Name] }

// lock takes a cluster's lock. A colleague may have changed the cluster since it was planned, so it is compared once more.
func (j *job) lock(ctx context.Context, target *cluster.Target) (locked context.Context, unlock func(), err error) {
	waited, err := j.await(ctx, func() (err error) {
		locked, unlock, err = target.Lock(ctx)
		return err
	})
	switch {
	case err != nil:
		return nil, nil, err
	case waited:
		err = errStalePlan
	case target.Engine != nil && !j.restores:
		err = checkUnchanged(locked, target)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return locked, unlock, nil
}

func checkUnchanged(ctx context.Context, target *cluster.Target) error {
	refresh, err := target.Refresh(ctx)
	if err == nil && (refresh.Changed || refresh.NewVersions) {
		return cmp.Or(refresh.Save(ctx), errStalePlan)
	}
	return err
}

// record stores the versions that a run has been seen to bring about.
func (j *job) record(ctx context.Context, results step.Results) error {
	if ctx.Err() != nil {
		return nil // the next run reads them
	}
	if results.Changes() > 0 {
		if err := j.target.RefreshNow(ctx); err != nil {
			return err
		}
	}
	return j.target.RecordPins(results)
}
