package step

import (
	"context"
	"sync"
)

// A Count says how far a pass over a graph has come: it is at step N of Of. All tasks of one name are one step, unless
// they are CountedApart. Steps run side by side, so N is one more than the number that have ended, and not a place in the graph.
type Count struct{ N, Of int }

type counter struct {
	mu    sync.Mutex
	steps int
	// open has, for each step that has not ended, how many of its tasks have not.
	open map[Key]int
}

func (t Task) countedAs() Key {
	if t.CountedApart {
		return Key{Step: t.Key.Step, Part: t.Key.Part}
	}
	return Key{Step: t.Key.Step}
}

func newCounter(tasks []Task) *counter {
	c := &counter{open: map[Key]int{}}
	for _, task := range tasks {
		c.open[task.countedAs()]++
	}
	c.steps = len(c.open)
	return c
}

// emit sends the start or the end of a task of the named step. It does so under the lock, so that no count goes back.
func (c *counter) emit(ctx context.Context, name Key, e Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Count = Count{N: c.steps - len(c.open) + 1, Of: c.steps}
	if e.Type == EventFinished {
		if c.open[name]--; c.open[name] == 0 {
			delete(c.open, name)
		}
	}
	emit(ctx, e)
}
