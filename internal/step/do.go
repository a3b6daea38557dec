package step

import (
	"context"
	"errors"
	"time"
)

// Do runs a one-off operation, such as a backup, and reports it as a task. It has no desired state to observe.
func Do(ctx context.Context, key Key, changes []Change, operation func(context.Context) error) error {
	ctx, start := withKey(ctx, key), time.Now()
	emit(ctx, Event{Type: EventStarted})
	if len(changes) > 0 {
		emit(ctx, Event{Type: EventApplying, Changes: changes})
	}
	result := Result{Key: key, Outcome: Changed, Changes: changes}
	if result.Err = attempt(ctx, operation); result.Err != nil {
		result.Outcome = Failed
	}
	result.Elapsed = time.Since(start)
	emit(ctx, Event{Type: EventFinished, Result: &result})
	return Results{result}.Err()
}

// attempt prefers the reason why the operation was cut off, such as a lost lock, to what it made of that.
func attempt(ctx context.Context, operation func(context.Context) error) (err error) {
	defer Recover(ctx, &err)
	if err := CheckFence(ctx); err != nil {
		return err
	}
	if err = operation(ctx); err != nil && ctx.Err() != nil && !errors.Is(context.Cause(ctx), context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}
