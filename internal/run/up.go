package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
)

// Plan shows what Up would change, and reports whether there is anything.
func (r *Runner) Plan(ctx context.Context, until string) (changes bool, err error) {
	r.rollCall = &rollCall{briefWait}
	err = r.converging(ctx, until, func(b *batch) (err error) {
		changes, err = b.planAll(ctx)
		return err
	})
	return changes, err
}

// planAll plans the clusters and the shared state.
func (b *batch) planAll(ctx context.Context) (changes bool, _ error) {
	changes, err := b.plan(ctx)
	unshared, stateErr := b.planState()
	return changes || unshared, errors.Join(err, stateErr)
}

// Up brings the clusters to their configuration, leaving out the steps after until.
func (r *Runner) Up(ctx context.Context, until string) error {
	return r.converging(ctx, until, func(b *batch) error { return b.up(ctx) })
}

// SavePlan is Plan, and writes what it has shown to path. A plan that fails leaves no file there.
func (r *Runner) SavePlan(ctx context.Context, path string, given planfile.Invocation) (changes bool, err error) {
	if err := planfile.Clear(path); err != nil {
		return false, err
	}
	file := planfile.New(given)
	r.rollCall = &rollCall{briefWait}
	err = r.converging(ctx, given.Until, func(b *batch) (err error) {
		b.saved = file
		changes, err = b.planAll(ctx)
		return cmp.Or(err, context.Cause(ctx), r.Out.Unwritten())
	})
	if err != nil {
		return changes, err
	}
	if err = file.Write(path); err == nil {
		r.Out.Progress("Saved the plan as %s. `bootstrap up --plan` applies it, given the same input.\n", path)
	}
	return changes, err
}

// UpReviewed is Up for what the plan at path holds, and nothing else.
func (r *Runner) UpReviewed(ctx context.Context, path string, given planfile.Invocation) error {
	file, err := planfile.Read(path)
	if err != nil {
		return err
	}
	if err := file.CheckInvocation(given); err != nil {
		return err
	}
	r.session.reviewed = file
	return r.converging(ctx, given.Until, func(b *batch) error {
		if err := file.CheckState(planfile.StateOf(r.session.settings, nil)); err != nil {
			return err
		}
		return b.upReviewed(ctx, file)
	})
}

// Validate checks all that Up checks before its first connection.
func (r *Runner) Validate(ctx context.Context, s *Selection) error {
	_, err := r.convergence(ctx, s, "")
	return err
}

func (r *Runner) converging(ctx context.Context, until string, work func(*batch) error) error {
	r.rollCall = cmp.Or(r.rollCall, &rollCall{})
	var b *batch
	s, err := r.openCurrent(ctx, waitForBoot, func(s *Selection) (err error) {
		b, err = r.convergence(ctx, s, until)
		return err
	})
	if err != nil {
		return err
	}
	defer s.close()
	return work(b)
}
