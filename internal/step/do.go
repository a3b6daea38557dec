package step

import (
	"context"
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
	if result.Err = operation(ctx); result.Err != nil {
		result.Outcome = Failed
	}
	result.Elapsed = time.Since(start)
	emit(ctx, Event{Type: EventFinished, Result: &result})
	return Results{result}.Err()
}
