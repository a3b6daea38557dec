package report

import (
	"io"
	"maps"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// maxSilence is how long a running task may go without a line, where there are no live ones. A reader of a CI log
// cannot tell a slow step from a hung one, and some CI systems end a job that says nothing.
const maxSilence = 20 * time.Second

// observing is what a task does until it says otherwise.
const observing = "reading the current state"

// A runningTask is one that has started and not finished.
type runningTask struct {
	started record
	log     io.Writer
	// doing is the last thing that it said, whether or not that was shown.
	doing   string
	shownAt time.Time
}

// track follows every event, also those that no view shows.
func (r *Reporter) track(rec record, log io.Writer) {
	switch task := r.running[rec.title()]; {
	case rec.Type == step.EventStarted:
		r.running[rec.title()] = &runningTask{started: rec, log: log, doing: observing, shownAt: rec.Time}
	case rec.Type == step.EventFinished:
		delete(r.running, rec.title())
	case task != nil && rec.activity() != "":
		task.doing = rec.activity()
	}
}

// shown notes that the user has been told what a task is doing.
func (r *Reporter) shown(rec record) {
	if task := r.running[rec.title()]; task != nil && rec.activity() != "" {
		task.shownAt = rec.Time
	}
}

// heartbeat repeats what each silent task is doing. It does not depend on the task, which may be stuck in one call.
func (r *Reporter) heartbeat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held != nil {
		return // the run waits for the answer to a question
	}
	now := time.Now().UTC()
	for _, title := range slices.Sorted(maps.Keys(r.running)) {
		task := r.running[title]
		if now.Sub(task.shownAt) < maxSilence {
			continue
		}
		rec := task.started
		rec.Type, rec.Message, rec.Seconds = step.EventStatus, task.doing, now.Sub(rec.Time).Round(time.Second).Seconds()
		rec.Time, task.shownAt = now, now
		rec.writeTo(task.log)
		if r.JSON && rec.Phase != "" {
			r.emit(rec)
		} else if r.board == nil {
			r.progress(r.errStyle.lines(r.briefly(rec)))
		}
	}
}
