package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/localfile"
)

// A job is one command's work on one cluster.
type job struct {
	*Runner
	target *playbook.Playbook
	graph  *step.Graph
	// until is the graph's last step, or "". choice is set for plan and up, which choose the versions that are open.
	until  string
	choice *versions.Choice
	// removes says that the graph takes the cluster away.
	removes bool
	// restores says that the cluster is about to be replaced, so that it need not match the state directory.
	restores bool
	// isHop is set for the `up` that is one hop of `upgrade`.
	isHop bool
	// gate is set for `up --plan`, and takes the place of every question.
	gate *planfile.Gate
	// shortfall is set if the graph does without some members.
	shortfall *shortfall
	log       *os.File
	start     time.Time
}

func (j *job) openLog(command string) (err error) {
	j.log, err = j.target.State.NewLog(command)
	j.start = time.Now()
	if err != nil || j.session.begin == nil {
		return err
	}
	return j.session.begin()
}

// closeLog ends the log with err, and returns err with the cluster and the log's place.
func (j *job) closeLog(err error) error {
	if j.log == nil {
		return inCluster(j.target, err)
	}
	defer func() { _ = j.log.Close() }()
	if err == nil {
		return nil
	}
	_, _ = j.log.WriteString(j.Out.ErrorText(err))
	return &report.ClusterError{Cluster: j.target.Name, Log: localfile.ShortPath(j.log.Name()), Err: err}
}

func (j *job) in(ctx context.Context, phase report.Phase) context.Context {
	return step.WithSink(ctx, j.Out.Sink(j.target.Name, phase, j.log))
}

func (j *job) plan(ctx context.Context) (step.Results, error) {
	if !j.restores {
		if err := cmp.Or(j.Refusal(j.target), j.requireNoRekey(ctx, j.target)); err != nil {
			return nil, err
		}
	}
	if j.removes && j.target.Hosted != nil && j.target.ManagedBy != nil {
		// A plan would put the cloud's error off until after the cluster has left its Rancher.
		if _, err := j.target.Hosted.Check(j.in(ctx, report.Planning)); err != nil {
			return nil, err
		}
	}
	results := step.Plan(j.in(ctx, report.Planning), j.graph)
	if j.removes {
		return results, removalFailure(ctx, results)
	}
	return results, failure(ctx, results)
}

func removalFailure(ctx context.Context, planned step.Results) error {
	for i, result := range planned {
		if result.Key.Step == playbook.ImportStep {
			planned[i].Err = fail.Hint(result.Err, "If that Rancher is gone for good, take import_to out of the file and run this again.")
		}
	}
	return failure(ctx, planned)
}

// carryOut applies a plan that the user has agreed to. The caller holds the state directory's lock.
func (j *job) carryOut(ctx context.Context, planned step.Results) (step.Results, error) {
	ctx = j.in(ctx, report.Applying)
	if !j.removes {
		if err := j.target.Owner.Save(); err != nil {
			return nil, err
		}
	}
	switch {
	case j.removes && planned.Converged():
		return planned, nil
	case j.removes:
		return j.apply(ctx, j.graph, planned) // a cluster that is going cannot hold a lock
	case planned.Converged():
		return planned, cmp.Or(j.record(ctx, planned), j.unpin())
	}
	provisioned, err := j.provision(ctx, planned)
	if err != nil {
		return provisioned, err
	}
	if j.choice.AwaitsCluster {
		if err := j.chooseVersions(ctx); err != nil {
			return provisioned, err
		}
	}
	ctx, unlock, err := j.lock(ctx, j.reachable())
	if err != nil {
		return provisioned, err
	}
	defer unlock()
	if err := cmp.Or(j.target.RecordListed(ctx, j.reachable().Hosts), j.choice.Record()); err != nil {
		return provisioned, err
	}
	results, err := j.apply(ctx, j.graph, planned)
	for _, first := range provisioned {
		if i := slices.IndexFunc(results, func(again step.Result) bool { return again.Key == first.Key }); i >= 0 {
			results[i] = first
		}
	}
	if err := cmp.Or(err, j.record(ctx, results), j.choice.End(ctx, err != nil && ctx.Err() == nil)); err != nil {
		return results, err
	}
	return results, j.unpin()
}

// unpin keeps the backup from before an upgrade that a run without some members may have left unfinished.
func (j *job) unpin() error {
	if j.shortfall != nil {
		return nil
	}
	return backups.Unpin(j.target.Target)
}

func (j *job) provision(ctx context.Context, planned step.Results) (step.Results, error) {
	if j.target.Hosted == nil {
		return nil, nil
	}
	graph, err := j.target.Hosted.BeforeLock(ctx, j.graph)
	if graph == nil {
		return nil, err
	}
	return j.apply(ctx, graph, planned)
}

func (j *job) apply(ctx context.Context, graph *step.Graph, planned step.Results) (step.Results, error) {
	if j.gate != nil {
		return j.applyReviewed(ctx, graph)
	}
	results := step.Apply(ctx, graph, func(ctx context.Context, key step.Key, changes []step.Change) error {
		return j.confirmUnforeseen(ctx, planned, key, changes)
	})
	return results, failure(ctx, results)
}

// confirmUnforeseen asks about a change that needs a confirmation and was not in the plan.
func (j *job) confirmUnforeseen(ctx context.Context, planned step.Results, key step.Key, changes []step.Change) error {
	agreed := planned.NeedingConfirmation()
	unforeseen := slices.DeleteFunc(changes, func(change step.Change) bool { return among(agreed, key, change) })
	if err := checkForeseen(planned, key, unforeseen); err != nil && j.Yes {
		return err
	}
	return j.confirm(ctx, step.Results{{Key: key, Changes: unforeseen}}.NeedingConfirmation())
}

func among(confirmed step.Results, key step.Key, change step.Change) bool {
	return slices.ContainsFunc(confirmed, func(result step.Result) bool { return result.Key == key && change.Among(result.Changes) })
}

// checkForeseen keeps --yes from covering a removal by a step that the plan showed to have nothing to do.
// What it would remove has come since, as from a colleague's run.
func checkForeseen(planned step.Results, key step.Key, unforeseen []step.Change) error {
	i := slices.IndexFunc(unforeseen, func(change step.Change) bool { return change.Action == step.Delete })
	if i < 0 || !slices.ContainsFunc(planned, func(result step.Result) bool { return result.Key == key && result.Outcome == step.Unchanged }) {
		return nil
	}
	return fail.Hint(fmt.Errorf("deleting %s was not in the plan that --yes agreed to", unforeseen[i].Subject),
		"The cluster has changed since. Look at `bootstrap plan`, and run this again.")
}

func (j *job) confirm(ctx context.Context, needing step.Results) error {
	return j.confirmFor(ctx, j.target.Name, needing)
}

func (r *Runner) confirmFor(ctx context.Context, name string, needing step.Results) error {
	if len(needing) == 0 || r.Yes {
		return nil
	}
	return r.Out.Confirm(ctx, report.Proposal{Cluster: name, Changes: needing})
}

// failure prefers the reason why the run was cut off, such as a lost lock, to what each step made of it.
func failure(ctx context.Context, results step.Results) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return results.Err()
}
