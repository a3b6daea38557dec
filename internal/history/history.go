// Package history records who ran which command, when, and how it ended. An entry holds no secret: no flag's value, and no error's text.
package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const formatVersion = 1

// An Outcome is how a run ended.
type Outcome string

// The outcomes. An entry is written as Unfinished before the first change, and again at the end.
const (
	Unfinished  Outcome = "unfinished"
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	// Incomplete left steps out for a node that was down.
	Incomplete Outcome = "incomplete"
	// Declined had a question answered with no, or nobody to ask, and no failure. Changes that needed no confirmation may have been made.
	Declined Outcome = "declined"
)

// An Entry is one run. Its times are by the clock of the machine that ran it.
type Entry struct {
	Version int    `json:"version"`
	Who     string `json:"who"`
	// Command has the arguments, and of the flags only the names.
	Command  string    `json:"command"`
	Clusters []string  `json:"clusters"`
	Program  string    `json:"bootstrap"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	Outcome  Outcome   `json:"outcome"`
}

// Who names the user and the machine, and in a CI job the person who set it off.
func Who() string {
	name, _ := os.Hostname()
	if me, err := user.Current(); err == nil { // a container may run under an id without a name
		name = me.Username + "@" + name
	}
	if actor := cmp.Or(os.Getenv("GITHUB_TRIGGERING_ACTOR"), os.Getenv("GITLAB_USER_LOGIN")); actor != "" {
		return actor + " via " + name
	}
	return name
}

// A Run is an entry that has been begun.
type Run struct {
	Entry
	place          Place
	name, revision string
}

// Begin writes the entry. Its name counts down with time, since a bucket lists only in ascending order.
func Begin(ctx context.Context, place Place, entry Entry) (*Run, error) {
	const lastMillisecond = 9_999_999_999_999
	entry.Version, entry.Who, entry.Outcome = formatVersion, Who(), Unfinished
	run := &Run{Entry: entry, place: place, name: fmt.Sprintf("%013d-%.8s.json", lastMillisecond-entry.Started.UnixMilli(), rand.Text())}
	return run, run.save(ctx)
}

var entryName = regexp.MustCompile(`^\d{13}-\w{8}\.json$`)

// End writes the entry again.
func (r *Run) End(ctx context.Context, outcome Outcome) error {
	r.Ended, r.Outcome = time.Now(), outcome
	return r.save(ctx)
}

func (r *Run) save(ctx context.Context) error {
	r.Started, r.Ended = r.Started.UTC().Truncate(time.Second), r.Ended.UTC().Truncate(time.Second)
	text, err := json.Marshal(r.Entry)
	if err == nil {
		r.revision, err = r.place.put(ctx, r.name, append(text, '\n'), r.revision)
	}
	return err
}

// Latest returns up to count entries, the newest first. One that cannot be read does not hide the others.
func Latest(ctx context.Context, place Place, count int) (entries []Entry, unreadable []error, err error) {
	const together = 16
	names, err := place.list(ctx, count)
	if err != nil {
		return nil, nil, err
	}
	texts := make([][]byte, len(names))
	var group errgroup.Group
	group.SetLimit(together)
	for i, name := range names {
		group.Go(func() (err error) {
			if entryName.MatchString(name) {
				texts[i], err = place.get(ctx, name)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for i, text := range texts {
		var entry Entry
		switch err := json.Unmarshal(text, &entry); {
		case text == nil:
		case entry.Version > formatVersion:
			unreadable = append(unreadable, state.TooNew(place.where(names[i]), entry.Version, formatVersion))
		case err != nil || entry.Version < 1:
			unreadable = append(unreadable, fail.Hint(fmt.Errorf("%s is damaged", place.where(names[i])), "Delete it. Only `history` reads it."))
		default:
			entries = append(entries, entry)
		}
	}
	return entries, unreadable, nil
}
