package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lease"
	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

// recorded puts work into the history, unless it fails before it has begun. first runs once, before any write.
func (r *Runner) recorded(ctx context.Context, entry history.Entry, work, first func() error) error {
	var run *history.Run
	entry.Started = time.Now()
	r.session.begin = sync.OnceValue(func() error {
		entry.Clusters = append([]string{}, r.session.clusters...)
		begun, err := history.Begin(ctx, r.session.history, entry)
		if err != nil {
			return err
		}
		run = begun
		return first()
	})
	err := work()
	if err == nil {
		err = r.session.begin()
	}
	if run == nil {
		return err
	}
	outcome := outcomeOf(ctx, errors.Join(err, r.Out.Unwritten()))
	if outcome == history.Succeeded && r.session.incomplete.Load() {
		outcome = history.Incomplete
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease.ReleaseTimeout)
	defer cancel()
	if unrecorded := run.End(ctx, outcome); unrecorded != nil {
		r.Warn(fmt.Sprintf("the history shows this run as unfinished: %v", unrecorded))
	}
	return err
}

// outcomeOf takes all that makes the program exit with an error.
func outcomeOf(ctx context.Context, err error) history.Outcome {
	switch {
	case err == nil:
		return history.Succeeded
	case ctx.Err() != nil:
		return history.Interrupted
	case onlyDeclined(err):
		return history.Declined
	}
	return history.Failed
}

// onlyDeclined is false if another cluster or step has failed beside the one that asked.
func onlyDeclined(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(one error) bool { return !onlyDeclined(one) })
	}
	if inner := errors.Unwrap(err); inner != nil {
		return onlyDeclined(inner)
	}
	return errors.As(err, new(report.Declined))
}

// History returns the last runs, the oldest first.
func (r *Runner) History(ctx context.Context, count int) ([]history.Entry, error) {
	if r.Input.Only != nil {
		return nil, fail.Hint(errors.New("the history is of the whole working directory or bucket"), "Leave --only out. Each entry names its clusters.")
	}
	cfg, err := r.outline()
	if err != nil {
		return nil, err
	}
	if err := r.connect(ctx, cfg); err != nil {
		return nil, err
	}
	entries, unreadable, err := history.Latest(ctx, r.session.history, count)
	slices.Reverse(entries)
	return entries, errors.Join(append(unreadable, err)...)
}
