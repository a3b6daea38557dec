package cli

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func (a *app) planCommand() *cobra.Command {
	return a.graphCommand(&cobra.Command{
		Use:     "plan",
		Short:   "Show what up would change; exit 2 if there is anything",
		Example: "  bootstrap plan\n  bootstrap plan --until kubernetes --json",
	}, (*run).plan)
}

func (a *app) upCommand() *cobra.Command {
	return a.graphCommand(&cobra.Command{
		Use:   "up",
		Short: "Install, resume, repair or change the clusters",
		Long: `Bring every cluster to the state that the input describes.

A first install, a resume and a repair just run. Restarts, upgrades and removals ask first, or need --yes.
A run can be interrupted or killed at any moment: the next one finishes the job.`,
		Example: "  bootstrap up --node-ips 10.0.1.5,10.0.1.6,10.0.1.7 --ssh-proxy-host bastion.example.com --cert-dnsnames rancher.example.com\n" +
			"  terraform output -json | bootstrap up --terraform-output -",
	}, (*run).up)
}

// A run is one command's work on one cluster.
type run struct {
	*app
	target *playbook.Target
	graph  *step.Graph
	log    io.Writer
	start  time.Time
	// differs is set when a plan has found something to do in any cluster.
	differs *atomic.Bool
}

func (a *app) graphCommand(command *cobra.Command, do func(*run, context.Context) error) *cobra.Command {
	until := command.Flags().String("until", "", "leave out the steps listed after `STEP`")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		a.streaming = true
		f, err := a.open(waitForBoot)
		if err != nil {
			return err
		}
		defer f.close()
		graphs, err := a.graphs(command.Context(), f, *until)
		if err != nil {
			return err
		}
		var differs atomic.Bool
		err = f.each(func(i int, target *playbook.Target) error {
			r := &run{app: a, target: target, graph: graphs[i], differs: &differs}
			return r.logged(command.Name(), func() error { return do(r, command.Context()) })
		})
		if differs.Load() {
			a.exitCode = exitChanges
		}
		return err
	}
	return command
}

// graphs builds every cluster's graph before any runs, so that bad input for one changes none.
func (a *app) graphs(ctx context.Context, f *fleet, until string) ([]*step.Graph, error) {
	graphs := make([]*step.Graph, len(f.targets))
	return graphs, f.each(func(i int, target *playbook.Target) (err error) {
		var warnings []string
		graphs[i], warnings, err = target.Graph(ctx, until)
		for _, warning := range warnings {
			a.out.Progress("warning: %s: %s\n", target.Name, warning)
		}
		return err
	})
}

func (r *run) logged(command string, work func() error) error {
	log, err := r.target.State.NewLog(command)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	r.log, r.start = log, time.Now()
	if err := work(); err != nil {
		_, _ = log.WriteString(r.out.ErrorText(err))
		return &report.ClusterError{Cluster: r.target.Name, Log: shortPath(log.Name()), Err: err}
	}
	return nil
}

func (r *run) in(ctx context.Context, phase report.Phase) context.Context {
	return step.WithSink(ctx, r.out.Sink(r.target.Name, phase, r.log))
}

func (r *run) plan(ctx context.Context) error {
	results := step.Plan(r.in(ctx, report.Planning), r.graph)
	if err := failure(ctx, results); err != nil {
		return err
	}
	r.out.Plan(r.target.Name, results)
	if !results.Converged() {
		r.differs.Store(true)
	}
	return nil
}

func (r *run) up(ctx context.Context) error {
	unlock, err := r.target.State.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return r.finish(ctx)
}

// finish converges and reports. The caller holds the state directory's lock.
func (r *run) finish(ctx context.Context) error {
	results, err := r.converge(ctx)
	if err == nil {
		r.out.Done(r.target.Name, results, time.Since(r.start), r.access(r.target))
	}
	return err
}

// converge plans first, so that every refusal and every question that can be foreseen comes before the first change.
func (r *run) converge(ctx context.Context) (step.Results, error) {
	results := step.Plan(r.in(ctx, report.Planning), r.graph)
	if err := failure(ctx, results); err != nil {
		return nil, err
	}
	needing := results.NeedingConfirmation()
	if err := r.confirm(ctx, needing); err != nil {
		return nil, err
	}
	if err := r.target.SavePins(); err != nil || results.Converged() {
		return results, err
	}
	return r.apply(r.in(ctx, report.Applying), needing)
}

func (r *run) apply(ctx context.Context, needing step.Results) (step.Results, error) {
	ctx, unlock, err := r.target.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	results := step.Apply(ctx, r.graph, func(ctx context.Context, key step.Key, changes []step.Change) error {
		unforeseen := slices.DeleteFunc(changes, func(change step.Change) bool { return agreed(needing, key, change) })
		return r.confirm(ctx, step.Results{{Key: key, Changes: unforeseen}}.NeedingConfirmation())
	})
	return results, failure(ctx, results)
}

func agreed(confirmed step.Results, key step.Key, change step.Change) bool {
	return slices.ContainsFunc(confirmed, func(result step.Result) bool {
		return result.Key == key && slices.ContainsFunc(result.Changes, func(c step.Change) bool {
			return c.Subject == change.Subject && c.Action == change.Action
		})
	})
}

func (r *run) confirm(ctx context.Context, needing step.Results) error {
	if len(needing) == 0 || r.yes {
		return nil
	}
	return r.out.Confirm(ctx, r.target.Name, needing)
}

// failure prefers the reason why the run was cut off, such as a lost lock, to what each step made of it.
func failure(ctx context.Context, results step.Results) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return results.Err()
}
