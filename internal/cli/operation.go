package cli

import (
	"context"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/operate"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// operating runs a day-2 command on one cluster on the user's machines, with a log and under the state directory's lock.
func (a *app) operating(ctx context.Context, command string, work func(context.Context, *run) error) error {
	a.streaming = true
	return a.withSelection(func(s *selection) error { return a.operateOn(ctx, s, command, work) })
}

func (a *app) operateOn(ctx context.Context, s *selection, command string, work func(context.Context, *run) error) error {
	target, err := s.one()
	switch {
	case err != nil:
		return err
	case target.Hosted != nil:
		return inCluster(target, fail.Hint(errors.New("this command is for clusters on your own machines"),
			"The cloud looks after this one's control plane. To change its nodes or version, edit the file and run `bootstrap up`."))
	case target.Engine == nil:
		return inCluster(target, fail.Hint(errors.New("this command is for clusters that bootstrap has built"),
			"Use the tools of whatever built this one. Its add-ons go when you take them out of the file and run `bootstrap up`."))
	}
	return inCluster(target, a.locked(ctx, target, command, work))
}

func (a *app) locked(ctx context.Context, target *playbook.Target, command string, work func(context.Context, *run) error) error {
	r := &run{app: a, target: target}
	if err := r.openLog(command); err != nil {
		return err
	}
	unlock, err := target.State.Lock()
	if err == nil {
		defer unlock()
		err = work(r.in(ctx, report.Applying), r)
	}
	return r.closeLog(err)
}

func changesOf(operation *operate.Operation) step.Results {
	return step.Results{{Key: step.Key{Step: operation.Name}, Changes: operation.Changes}}
}

// perform shows an operation's changes, asks, and makes them.
func (r *run) perform(ctx context.Context, operation *operate.Operation) error {
	if err := r.confirm(ctx, changesOf(operation).NeedingConfirmation()); err != nil {
		return err
	}
	return r.performAgreed(ctx, operation)
}

func (r *run) performAgreed(ctx context.Context, operation *operate.Operation) error {
	ctx, unlock, err := operation.On.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return step.Do(ctx, step.Key{Step: operation.Name}, operation.Changes, operation.Run)
}

// on returns a run of the playbook on target, up to the step until, or all of it.
func (r *run) on(ctx context.Context, target *playbook.Target, until string) (*run, error) {
	next := *r
	var err error
	next.target = target
	next.graph, _, err = target.Graph(ctx, until)
	return &next, err
}

// thenUp performs an operation and brings target to its configuration. The graph is built first, so that bad input changes nothing.
func (r *run) thenUp(ctx context.Context, operation *operate.Operation, target *playbook.Target) error {
	up, err := r.on(ctx, target, "")
	if err == nil {
		err = target.RequireWholeBundle(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.perform(ctx, operation); err != nil {
		return err
	}
	return up.finish(ctx)
}
