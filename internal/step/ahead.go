package step

import (
	"context"
	"sync"
)

// workAhead starts a task's Ahead. The returned function ends it and waits.
func workAhead(ctx context.Context, task Task, needs []*taskRun) (stop func()) {
	if task.Ahead == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	met := make(chan Key, len(needs))
	var watchers, work sync.WaitGroup
	for _, need := range needs {
		watchers.Go(func() {
			select {
			case <-need.done:
				if (Results{need.result}).Converged() {
					met <- need.result.Key
				}
			case <-ctx.Done():
			}
		})
	}
	work.Go(func() { watchers.Wait(); close(met) })
	work.Go(func() {
		defer logPanic(ctx)
		task.Ahead(ctx, met)
	})
	return func() { cancel(); work.Wait() }
}

// A glance is an observation that a plan makes without waiting for the task's needs.
type glance struct {
	done    chan struct{}
	settled bool
	seen    look
}

// glanceAt starts a glance if the task allows one. The returned function ends it and waits.
func (r *taskRun) glanceAt(ctx context.Context, task Task) (stop func()) {
	if !task.Independent {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	g := &glance{done: make(chan struct{})}
	r.glance = g
	go func() {
		defer close(g.done)
		defer logPanic(ctx)
		seen, err := task.Step.look(ctx)
		g.seen, g.settled = seen, err == nil && seen.refusal == nil && seen.Waiting == ""
	}()
	return func() { cancel(); <-g.done }
}

// observe takes the glance, unless it failed or found something not ready: it may have timed out on a login that the needs have since made.
func (r *taskRun) observe(ctx context.Context, s Step) (look, error) {
	if g := r.glance; g != nil {
		if <-g.done; g.settled {
			s.look = func(context.Context) (look, error) { return g.seen, nil }
		}
	}
	return observe(ctx, s)
}
