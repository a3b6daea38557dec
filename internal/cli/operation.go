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

// operating runs a day-2 command on one RKE cluster, with a log and under the state directory's lock.
func (a *app) operating(ctx context.Context, command string, work func(context.Context, *run) error) error {
	a.streaming = true
	return a.withOne(ctx, func(ctx context.Context, target *playbook.Target) error {
		if target.Engine == nil {
			return fail.Hint(errors.New("this command is for clusters that bootstrap has built"),
				"Use the tools of whatever built this one. Its add-ons go when you take them out of the file and run `bootstrap up`.")
		}
		r := &run{app: a, target: target}
		return r.logged(command, func() error {
			unlock, err := target.State.Lock()
			if err != nil {
				return err
			}
			defer unlock()
			return work(r.in(ctx, report.Applying), r)
		})
	})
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
	if err != nil {
		return err
	}
	if err := r.perform(ctx, operation); err != nil {
		return err
	}
	return up.finish(ctx)
}
