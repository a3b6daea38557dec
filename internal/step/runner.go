package step

import (
	"context"
	"sync"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
)

// planAttempts lets a plan ride out a dropped connection without hanging on a dead one.
const planAttempts = 3

// Plan observes and diffs every task, and changes nothing.
func Plan(ctx context.Context, g *Graph) Results {
	return g.run(ctx, observeEarly, plan)
}

// Confirm asks whether a task may make changes that need the user's agreement. An error declines.
type Confirm func(ctx context.Context, key Key, changes []Change) error

// Agree is the Confirm of a graph whose changes need no question.
func Agree(context.Context, Key, []Change) error { return nil }

// Apply brings every task to its desired state. A task starts as soon as its needs are met.
// A failure blocks the tasks that need it, and the other branches finish.
func Apply(ctx context.Context, g *Graph, confirm Confirm) Results {
	return g.run(ctx, prepare, func(ctx context.Context, run *taskRun) Result {
		return run.position.converge(ctx, run.task, confirm)
	})
}

// A visit handles one task whose needs have ended.
type visit func(ctx context.Context, run *taskRun) Result

// A headStart begins what a task can do before its needs have ended.
type headStart func(ctx context.Context, run *taskRun) (stop func())

type taskRun struct {
	task   Task
	needs  []*taskRun
	done   chan struct{}
	result Result
	// pending is this task or one before it, when a plan found work there.
	pending *Key
	// local says that the work is Local, and so holds up only the other parts of its own step.
	local    bool
	position position
	counter  *counter
	// early has what a plan saw before the needs had ended, if that can be used, and is then closed.
	early chan observation
	// leads is set in an apply of a task that has a Sooner.
	leads   bool
	lead    *lead
	started sync.Once
}

func (g *Graph) run(ctx context.Context, early headStart, visit visit) Results {
	runs, counter := make([]*taskRun, len(g.tasks)), newCounter(g.tasks)
	for i := range runs {
		runs[i] = &taskRun{task: g.tasks[i], done: make(chan struct{}), counter: counter, lead: newLead()}
	}
	assignPositions(ctx, runs)
	for _, run := range runs {
		for _, need := range run.task.Needs {
			run.needs = append(run.needs, runs[g.index[need]])
		}
		go run.run(withKey(ctx, run.task.Key), early, visit)
	}
	results := make(Results, len(runs))
	for i, run := range runs {
		<-run.done
		results[i] = run.result
	}
	return results
}

func (r *taskRun) run(ctx context.Context, early headStart, visit visit) {
	defer close(r.done)
	stop := early(ctx, r)
	blocker, blocked := r.await()
	ahead := r.endLead()
	if blocked || ctx.Err() != nil {
		r.result = Result{Outcome: Blocked, After: blocker}
	} else {
		r.start(ctx)
		r.result = timed(ctx, func(ctx context.Context) Result { return guarded(ctx, r, visit) })
	}
	stop()
	r.result = r.result.after(ahead)
	r.result.Key, r.result.Needs = r.task.Key, r.task.Needs
	defer logPanic(ctx)
	r.counter.emit(ctx, r.task.countedAs(), Event{Type: EventFinished, Result: &r.result})
}

func (r *taskRun) start(ctx context.Context) {
	r.started.Do(func() { r.counter.emit(ctx, r.task.countedAs(), Event{Type: EventStarted}) })
}

// await waits for the needs, and returns the failed task that blocks this one.
func (r *taskRun) await() (blocker Key, blocked bool) {
	for _, need := range r.needs {
		<-need.done
		switch {
		case need.result.Outcome == Failed:
			return need.result.Key, true
		case need.result.Outcome == Blocked:
			return need.result.After, true
		case need.pending == nil, need.local && need.pending.Step != r.task.Key.Step:
		case r.pending == nil, r.local && !need.local:
			r.pending, r.local = need.pending, need.local
		}
	}
	return Key{}, false
}

// guarded turns a panic in a step or its library into that task's failure, so that locks are released
// and other branches finish.
func guarded(ctx context.Context, run *taskRun, visit visit) (result Result) {
	result.Outcome = Failed // unless visit returns
	defer Recover(ctx, &result.Err)
	return visit(ctx, run)
}

// plan observes a task even when a prerequisite is pending: a stopped Docker on one node must not hide
// a deleted Deployment.
func plan(ctx context.Context, run *taskRun) Result {
	pause, pending := newPause(run.task), run.pending
	for attempt := 1; ; attempt++ {
		seen, err := run.observe(ctx)
		switch {
		case err == nil && seen.refusal != nil:
			return failed(seen.refusal)
		case err == nil && seen.Empty():
			return Result{Outcome: Unchanged}
		case err == nil:
			if !seen.Local || pending == nil {
				run.pending, run.local = &run.task.Key, seen.Local
			}
			return Result{Outcome: Pending, Changes: seen.Changes, Waiting: seen.Waiting, Local: seen.Local}
		case pending != nil && ctx.Err() == nil:
			Logf(ctx, "known after %s: %v", pending, err)
			run.local = false
			return Result{Outcome: Deferred, After: *pending}
		case !fail.IsTransient(err) || attempt == planAttempts || retry.Sleep(ctx, pause()) != nil:
			return failed(err)
		}
	}
}

func observe(ctx context.Context, s Step) (observation, error) {
	seen, err := s.observation(ctx)
	for _, warning := range seen.Warnings {
		Warnf(ctx, "%s", warning)
	}
	return seen, err
}

func failed(err error) Result { return Result{Outcome: Failed, Err: err} }
