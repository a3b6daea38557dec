package step

import (
	"context"
	"slices"
)

// prepare is the head start of an apply.
func prepare(ctx context.Context, r *taskRun) (stop func()) {
	r.ahead = startSooner(ctx, r)
	return startPrefetch(ctx, r)
}

// startSooner makes a task's changes when its Sooner closes. The returned function ends the wait for that,
// lets an apply that has begun finish, and says what it has changed.
func startSooner(ctx context.Context, r *taskRun) (end func() []Change) {
	if r.task.Sooner == nil {
		return nil
	}
	turn, made := make(chan struct{}), make(chan []Change, 1)
	go func() {
		defer close(made)
		defer logPanic(ctx)
		select {
		case <-r.task.Sooner:
			made <- r.applyAhead(ctx)
		case <-turn:
		}
	}()
	return func() []Change {
		close(turn)
		return <-made
	}
}

// applyAhead leaves every question, wait and error to the task's turn.
func (r *taskRun) applyAhead(ctx context.Context) []Change {
	seen, err := observe(ctx, r.task.Step)
	if err != nil || seen.refusal != nil || len(seen.Changes) == 0 || slices.ContainsFunc(seen.Changes, func(c Change) bool { return c.Confirm != "" }) {
		return nil
	}
	r.start(ctx)
	emit(ctx, Event{Type: EventApplying, Changes: seen.Changes})
	if err := seen.apply(ctx); err != nil {
		Logf(ctx, "left for its turn: %v", err)
	}
	Status(ctx, "waiting for its turn")
	return seen.Changes
}

// after adds the changes that were made ahead of the task's turn.
func (r Result) after(ahead []Change) Result {
	if len(ahead) == 0 {
		return r
	}
	if r.Outcome == Unchanged {
		r.Outcome = Changed
	}
	r.Changes = slices.Concat(ahead, slices.DeleteFunc(r.Changes, func(c Change) bool {
		return slices.ContainsFunc(ahead, func(made Change) bool { return made.Subject == c.Subject })
	}))
	return r
}
