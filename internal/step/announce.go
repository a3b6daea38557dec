package step

import "context"

// Announce reports something that the running task has made besides its planned changes, such as a backup.
func Announce(ctx context.Context, change Change) {
	emit(ctx, Event{Type: EventApplying, Changes: []Change{change}})
}
