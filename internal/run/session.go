package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lease"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/shared"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A session is what surrounds one command: the shared state, its lock, and the entry in the history.
type session struct {
	// incomplete is set by any cluster that has left steps out.
	incomplete atomic.Bool
	// store is nil for a state that is only in the working directory.
	store   *shared.Store
	history history.Place
	// settings are the key state, or nil.
	settings *config.State
	// reviewed is set for `up --plan`, and takes the place of the question.
	reviewed *planfile.File
	// begin is called before the first write, so that bad input leaves no trace. It is nil if the command only reads.
	begin func() error
	// mirror is set while the bucket's lock is held.
	mirror state.Mirror
	// clusters names the selected ones, for the history.
	clusters []string
}

// stateSubject stands for the shared state where a plan names a cluster.
const stateSubject = "shared state"

// outline reads as much of the input as tells where the state is.
func (r *Runner) outline() (*config.Config, error) {
	process, err := r.Process()
	if err != nil {
		return nil, err
	}
	process.Memory = &r.memory
	cfg, err := config.Outline(&r.Input, process)
	if err == nil {
		r.Out.HideAll(cfg.Secrets)
	}
	return cfg, err
}

// connect makes no request.
func (r *Runner) connect(ctx context.Context, cfg *config.Config) error {
	r.session = session{history: history.InFolder(cfg.WorkingDir)}
	if cfg.State == nil {
		return shared.CheckLocal(cfg.WorkingDir, cfg.Names)
	}
	b, err := bucket.Open(ctx, cfg.State.Bucket, cfg.LaptopProxy)
	if err != nil {
		return err
	}
	identity, err := r.stateIdentity(ctx)
	r.session = session{history: history.InBucket(b), settings: cfg.State, store: &shared.Store{
		Bucket: b, WorkingDir: cfg.WorkingDir, Listed: cfg.Names, Recipients: cfg.State.Recipients, Identity: identity, Warn: r.warnNow,
	}}
	return err
}

// Reading runs a command that goes by the state and changes no cluster. It needs no right to write to the bucket.
func (r *Runner) Reading(ctx context.Context, work func(context.Context) error) error {
	cfg, err := r.outline()
	if err != nil {
		return work(ctx) // it reads the input too, and names every mistake
	}
	if err := r.connect(ctx, cfg); err != nil {
		return err
	}
	if store := r.session.store; store != nil {
		if err := store.Pull(ctx); err != nil {
			return err
		}
	}
	return work(ctx)
}

// Recording is Reading with an entry in the history, for a change that must not wait for a lock.
func (r *Runner) Recording(ctx context.Context, entry history.Entry, work func(context.Context) error) error {
	return r.Reading(ctx, func(ctx context.Context) error {
		if r.session.history == nil {
			return work(ctx)
		}
		return r.recorded(ctx, entry, func() error { return work(ctx) }, func() error { return nil })
	})
}

// Urgently is Recording for a command that must also work while the bucket does not. It then goes by the working copy.
func (r *Runner) Urgently(ctx context.Context, entry history.Entry, work func(context.Context) error) error {
	begun := false
	err := r.Recording(ctx, entry, func(ctx context.Context) error {
		begun = true
		return work(ctx)
	})
	if begun || ctx.Err() != nil {
		return err
	}
	r.Warn(fmt.Sprintf("going by this folder's copy of the state, and leaving no entry in the history: %v", err))
	r.session = session{}
	return work(ctx)
}

// Changing runs a command that may change a cluster or its state.
func (r *Runner) Changing(ctx context.Context, entry history.Entry, work func(context.Context) error) error {
	cfg, err := r.outline()
	if err != nil {
		return work(ctx)
	}
	if err := r.connect(ctx, cfg); err != nil {
		return err
	}
	store := r.session.store
	if store == nil {
		return r.recorded(ctx, entry, func() error { return r.replanning(ctx, work) }, func() error { return nil })
	}
	var locked context.Context
	var release func()
	if _, err := r.await(ctx, func() (err error) {
		locked, release, err = store.Lock(ctx, entry.Command)
		return err
	}); err != nil {
		return err
	}
	defer release()
	if err := store.Pull(locked); err != nil {
		return err
	}
	// What an interrupted step has done is still stored. A run that has lost the lock stores nothing.
	writing := func(write func(context.Context) error) error {
		if cause := context.Cause(locked); errors.Is(cause, lease.ErrLost) {
			return cause
		}
		return write(context.WithoutCancel(ctx))
	}
	working, stop := context.WithCancelCause(locked)
	defer stop(nil)
	r.session.mirror = func(dir *state.Dir, change state.Change) error {
		if err := r.session.begin(); err != nil {
			return err
		}
		err := writing(func(ctx context.Context) error { return store.Apply(ctx, dir, change) })
		if errors.Is(err, lease.ErrLost) && !change.Deletes {
			_ = change.Do() // the next run in this folder merges it
		}
		if err != nil {
			stop(err) // no step may go on to use a key that only this machine has
		}
		return err
	}
	begun := false
	return r.recorded(ctx, entry, func() error {
		err := r.replanning(working, work)
		if begun { // SSH writes the host keys by itself
			err = cmp.Or(err, context.Cause(working), writing(store.Push))
		}
		return err
	}, func() error {
		err := r.publish(locked)
		begun = err == nil
		return err
	})
}

// publish moves a local state to the bucket, and gives every object the present recipients.
func (r *Runner) publish(ctx context.Context) error {
	store := r.session.store
	if err := store.CheckIdentity(); err != nil {
		return err
	}
	pending, err := r.pendingState()
	if reviewed := r.session.reviewed; err == nil && reviewed != nil {
		err = reviewed.CheckState(planfile.StateOf(r.session.settings, pending[0].Changes))
	} else if err == nil {
		err = r.confirmFor(ctx, stateSubject, pending.NeedingConfirmation())
	}
	if err == nil {
		err = store.Push(ctx)
	}
	if err != nil {
		return err
	}
	for _, change := range pending[0].Changes {
		r.Out.Progress("%s: done: %s\n", change.Subject, change.Detail)
	}
	return nil
}

func (r *Runner) pendingState() (step.Results, error) {
	changes, err := r.session.store.Pending()
	return step.Results{{Key: step.Key{Step: "state"}, Outcome: step.Pending, Changes: changes}}, err
}

// planState shows what publish would do, and reports whether there is anything.
func (b *batch) planState() (bool, error) {
	if b.session.store == nil {
		return false, nil
	}
	pending, err := b.pendingState()
	if b.saved != nil {
		b.saved.State = planfile.StateOf(b.session.settings, pending[0].Changes)
	}
	if err != nil || pending.Changes() == 0 {
		return false, err
	}
	b.Out.Plan(stateSubject, pending)
	return true, nil
}
