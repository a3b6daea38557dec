package lifecycle

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const rekeyVersion = 1

// lastLine is recorded once the follow-up has ended, before the mark goes.
const lastLine = "follow-up"

// A rekeyRecord exists from the end of a rekey's backup to the end of the rekey. New keys look like old ones,
// so this is the one operation whose progress cannot be observed.
type rekeyRecord struct {
	Version int `json:"version"`
	// ID is also in the mark on the servers.
	ID string `json:"id"`
	// Done has the lines of rekey.yaml that have been seen to end.
	Done []string `json:"done"`
	// Password is the admin's next one, stored before Rancher sees it.
	Password string `json:"password,omitempty"`
	// Stuck names the controllers whose pods did not come back.
	Stuck []string `json:"stuck,omitempty"`

	dir *state.Dir
}

// readRekey returns an empty record if none has begun.
func readRekey(dir *state.Dir) (*rekeyRecord, error) {
	r := &rekeyRecord{Version: rekeyVersion, ID: rand.Text(), dir: dir}
	text, found, err := dir.Read(state.Rekey)
	if !found {
		return r, err
	}
	r.Version = 0
	// The parser's message could quote the password.
	switch err := json.Unmarshal(text, r); {
	case r.Version > rekeyVersion:
		return nil, state.TooNew(dir.Path(state.Rekey), r.Version, rekeyVersion)
	case err != nil || r.Version < 1 || !r.begun():
		return nil, dir.Damaged(state.Rekey, errors.New("it is not the JSON that bootstrap writes"))
	}
	return r, nil
}

func (r *rekeyRecord) ended(line string) bool { return slices.Contains(r.Done, line) }

func (r *rekeyRecord) begun() bool { return len(r.Done) > 0 }

func (r *rekeyRecord) save() error { return r.dir.WriteJSON(state.Rekey, r) }

// once returns the task of a line, unless an earlier run has ended it.
func (r *rekeyRecord) once(line string, change step.Change, action func(context.Context) error) []step.Task {
	if r.ended(line) {
		return nil
	}
	return once(func(ctx context.Context) error {
		if err := action(ctx); err != nil {
			return err
		}
		r.Done = append(r.Done, line)
		return r.save()
	}, change)
}

// undoesRekey is the line in a restore's plan for a backup whose keys have been replaced since.
func (r *Restore) undoesRekey(ctx context.Context) []step.Change {
	e := r.Target.Engine
	driver, can := e.Driver.(engine.Rekeyer)
	if !can || !e.RekeyedAt(ctx).After(driver.RekeyedIn(ctx, r.From.stateText)) {
		return nil
	}
	return []step.Change{{Action: step.Update, Subject: "the cluster's keys", Detail: "the backup is from before a rekey",
		Confirm: "the old keys work again, until you run `bootstrap rekey` once more"}}
}
