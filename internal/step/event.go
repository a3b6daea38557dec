package step

import (
	"context"
	"fmt"
)

// An EventType says what an Event reports.
type EventType string

// The types of event. A task that runs has one Started and one Finished; a blocked one has only Finished, unless it went Sooner.
const (
	EventStarted  EventType = "started"
	EventApplying EventType = "applying"
	EventStatus   EventType = "status"
	EventProgress EventType = "progress"
	EventLog      EventType = "log"
	EventWarning  EventType = "warning"
	EventFinished EventType = "finished"
)

// An Event is the only way in which a step speaks. The terminal, the JSON stream and the log are views of events.
type Event struct {
	Type    EventType
	Key     Key
	Message string
	// Changes is set for EventApplying.
	Changes []Change
	// Done and Total are bytes, for EventProgress. Total is zero or less when unknown.
	Done, Total int64
	// Result is set for EventFinished.
	Result *Result
	// Count is set for EventStarted and EventFinished.
	Count Count
}

// A Sink receives events from many goroutines at once.
type Sink func(Event)

type sinkKey struct{}

// WithSink returns a context whose events go to sink.
func WithSink(ctx context.Context, sink Sink) context.Context {
	return context.WithValue(ctx, sinkKey{}, sink)
}

// withKey stamps the events of one task. They travel in the context so that code far below a step,
// such as a dial that waits for a booting VM, can say what it is doing.
func withKey(ctx context.Context, key Key) context.Context {
	return WithSink(ctx, func(e Event) {
		e.Key = key
		emit(ctx, e)
	})
}

func emit(ctx context.Context, e Event) {
	if sink, ok := ctx.Value(sinkKey{}).(Sink); ok {
		sink(e)
	}
}

// Status says what the step is doing or waiting for. It replaces the previous status.
func Status(ctx context.Context, format string, args ...any) {
	emit(ctx, Event{Type: EventStatus, Message: fmt.Sprintf(format, args...)})
}

// Progress reports the bytes of a transfer, such as "downloading kubectl". It is cheap enough to call for every write.
func Progress(ctx context.Context, what string, done, total int64) {
	emit(ctx, Event{Type: EventProgress, Message: what, Done: done, Total: total})
}

// Logf writes to the run's log, and to the terminal with --verbose.
func Logf(ctx context.Context, format string, args ...any) {
	emit(ctx, Event{Type: EventLog, Message: fmt.Sprintf(format, args...)})
}

// Warnf shows a warning. The same warning from the same task is shown once.
func Warnf(ctx context.Context, format string, args ...any) {
	emit(ctx, Event{Type: EventWarning, Message: fmt.Sprintf(format, args...)})
}

// Announce reports something that the running task has made besides its planned changes, such as a backup.
func Announce(ctx context.Context, change Change) {
	emit(ctx, Event{Type: EventApplying, Changes: []Change{change}})
}

// Quietly is for a graph that is a detail of other work. What its steps say gets through, and their progress does not.
func Quietly(ctx context.Context) context.Context {
	return WithSink(ctx, func(e Event) {
		if e.Type != EventStarted && e.Type != EventApplying && e.Type != EventFinished {
			emit(ctx, e)
		}
	})
}
