package run

import (
	"context"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// PatchNodes updates the packages of the named nodes, or of all if there are no names, and reboots those that need it.
func (r *Runner) PatchNodes(ctx context.Context, names []string) error {
	return r.maintaining(host.ForReboots(ctx), "node-patch", lifecycle.Patch, names)
}

// RebootNodes reboots the named nodes, or all.
func (r *Runner) RebootNodes(ctx context.Context, names []string) error {
	return r.maintaining(host.ForReboots(ctx), "node-reboot", lifecycle.Reboot, names)
}

// DrainNodes empties and cordons the named nodes, or all.
func (r *Runner) DrainNodes(ctx context.Context, names []string) error {
	return r.maintaining(ctx, "node-drain", lifecycle.Drain, names)
}

// UncordonNodes opens those of the named nodes, or of all, that bootstrap has cordoned.
func (r *Runner) UncordonNodes(ctx context.Context, names []string) error {
	return r.maintaining(ctx, "node-uncordon", lifecycle.Uncordon, names)
}

type nodePlanner = func(context.Context, *playbook.Playbook, []string) (*lifecycle.Operation, error)

// maintaining is performing for an operation that may have nothing to do, or nothing to ask.
func (r *Runner) maintaining(ctx context.Context, command string, plan nodePlanner, names []string) error {
	return r.operating(ctx, command, func(ctx context.Context, j *job) error {
		operation, err := plan(ctx, j.target, names)
		if err != nil {
			return err
		}
		results := operation.Plan(ctx)
		if err := failure(ctx, results); err != nil {
			return err
		}
		if err := j.confirm(ctx, results.NeedingConfirmation()); err != nil {
			return err
		}
		if !results.Converged() {
			results, err = j.applyLocked(ctx, operation, results)
		}
		if err == nil {
			j.Out.Done(j.target.Name, results, time.Since(j.start), report.Access{})
		}
		return err
	})
}
