package step

import (
	"context"
	"time"
)

// Do runs a one-off operation, such as a backup, and reports it as a task. It has no desired state to observe.
func Do(ctx context.Context, key Key, operation func(context.Context) error) error {
	ctx, start := withKey(ctx, key), time.Now()
	emit(ctx, Event{Type: EventStarted})
	result := Result{Key: key, Outcome: Changed}
	if result.Err = operation(ctx); result.Err != nil {
		result.Outcome = Failed
	}
	result.Elapsed = time.Since(start)
	emit(ctx, Event{Type: EventFinished, Result: &result})
	return Results{result}.Err()
}
