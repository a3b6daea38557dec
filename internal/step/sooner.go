package step

import (
	"context"
	"slices"
)

// A lead is what a task does ahead of its turn, once its Sooner has closed.
type lead struct {
	// turn is closed when the needs have ended, and done when the lead has. Only then may the rest be read.
	turn, done chan struct{}
	made       []Change
	succeeded  bool
}

func newLead() *lead { return &lead{turn: make(chan struct{}), done: make(chan struct{})} }

// prepare is the head start of an apply.
func prepare(ctx context.Context, r *taskRun) (stop func()) {
	if r.task.Sooner != nil {
		r.leads = true
		go r.runLead(ctx)
	}
	return startPrefetch(ctx, r)
}

func (r *taskRun) runLead(ctx context.Context) {
	defer close(r.lead.done)
	defer logPanic(ctx)
	select {
	case <-r.task.Sooner:
	case <-r.lead.turn:
		return
	}
	for _, need := range r.needs {
		if need.task.Sooner != r.task.Sooner {
			continue
		}
		if <-need.lead.done; !need.lead.succeeded {
			return
		}
	}
	r.lead.succeeded = r.applyAhead(ctx)
}

// applyAhead leaves every question, wait and error to the task's turn.
func (r *taskRun) applyAhead(ctx context.Context) (succeeded bool) {
	seen, err := observe(ctx, r.task.Step)
	if err != nil || seen.refusal != nil || slices.ContainsFunc(seen.Changes, func(c Change) bool { return c.Confirm != "" }) {
		return false
	} else if len(seen.Changes) == 0 {
		return seen.Empty()
	}
	r.start(ctx)
	r.lead.made = seen.Changes
	emit(ctx, Event{Type: EventApplying, Changes: seen.Changes})
	if err = seen.apply(ctx); err != nil {
		Logf(ctx, "left for its turn: %v", err)
	}
	Status(ctx, "waiting for the steps before it")
	return err == nil
}

// endLead lets an apply that has begun finish, and returns what it has changed.
func (r *taskRun) endLead() []Change {
	if !r.leads {
		return nil
	}
	close(r.lead.turn)
	<-r.lead.done
	return r.lead.made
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
