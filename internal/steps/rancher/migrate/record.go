package migrate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	// name is that of the record, and of the operator's volume and key. The record is in kube-system, which no resource set selects.
	name          = "bootstrap-migration"
	recordKey     = "migration.json"
	recordVersion = 1
	recordTitle   = "ConfigMap " + metav1.NamespaceSystem + "/" + name
)

// A Phase says how far an attempt has come.
type Phase string

// The phases. The new cluster's record skips Stopped and Aborting.
const (
	// Preparing is while the new cluster is built, and the old Rancher still runs.
	Preparing Phase = "preparing"
	Stopped   Phase = "stopped"
	// HandedOver is from when the new Rancher may start until the user confirms.
	HandedOver Phase = "handed-over"
	Done       Phase = "done"
	Aborting   Phase = "aborting"
	Aborted    Phase = "aborted"
)

// A Record is a cluster's part in the latest attempt. It stays after the end.
type Record struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	From    string `json:"from"`
	To      string `json:"to"`
	// Leaving is set in the old cluster.
	Leaving bool      `json:"leaving"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`
	// Operator is the version of the backup operator's charts.
	Operator string `json:"operator,omitempty"`

	// Replicas are those of the Deployments that were stopped, and Agents the IDs of the clusters that were connected then.
	Replicas map[string]int32 `json:"replicas,omitempty"`
	Agents   []string         `json:"agents,omitempty"`
	// Unseen says that the server URL did not answer bootstrap even before the stop.
	Unseen bool `json:"unseen,omitempty"`
	// Released says that the new Rancher may have started. It outlasts the phase HandedOver.
	Released bool `json:"released,omitempty"`
	// Restored is set in the new cluster before it gets the first of Rancher's objects.
	Restored bool `json:"restored,omitempty"`

	// live is what the record was read from, so that a write cannot undo someone else's.
	live *corev1.ConfigMap
}

// NewRecord returns that of an attempt which is about to begin.
func NewRecord(from, to, operator string) Record {
	return Record{ID: strings.ToLower(rand.Text()[:10]), From: from, To: to, Leaving: true, Phase: Preparing, Operator: operator}
}

// UnderWay reports whether the attempt has begun and not ended.
func (r Record) UnderWay() bool { return r.ID != "" && r.Phase != Done && r.Phase != Aborted }

// Command is what goes on with the attempt.
func (r Record) Command() string { return "bootstrap migrate " + r.From + " " + r.To }

// ReadRecord returns the zero Record for a cluster that has had no part in a migration.
func ReadRecord(ctx context.Context, api *kube.Cluster) (r Record, _ error) {
	client, err := api.Clientset(ctx)
	if err != nil {
		return r, err
	}
	if r.live, err = kube.IfExists(client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})); r.live == nil {
		return r, err
	}
	known := []Phase{Preparing, Stopped, HandedOver, Done, Aborting, Aborted}
	switch err := json.Unmarshal([]byte(r.live.Data[recordKey]), &r); {
	case r.Version > recordVersion:
		return Record{}, state.TooNew(recordTitle, r.Version, recordVersion)
	case err != nil || r.Version < 1 || r.ID == "" || !slices.Contains(known, r.Phase):
		return Record{}, fail.Hint(errors.New(recordTitle+" is damaged"),
			"It says whether Rancher may run in this cluster. If no other cluster runs this Rancher, delete it.")
	}
	return r, nil
}

// write replaces the record that was read as before.
func (s *Side) write(ctx context.Context, before, next Record) error {
	client, err := s.API.Clientset(ctx)
	if err != nil {
		return err
	}
	next.Version, next.Since = recordVersion, time.Now().UTC().Truncate(time.Second)
	text, _ := json.Marshal(next) // it always encodes
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{recordKey: string(text)}}
	if maps := client.CoreV1().ConfigMaps(metav1.NamespaceSystem); before.live == nil {
		_, err = maps.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object.ResourceVersion = before.live.ResourceVersion
		_, err = maps.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}

// rewrite is the step that replaces a record for as long as due says so.
func (m *Migration) rewrite(s *Side, detail string, due func(context.Context, Record) (bool, error), edit func(context.Context, *Record) error) action {
	var seen Record
	return action{observe: func(ctx context.Context) (diff step.Diff, err error) {
		if seen, err = ReadRecord(ctx, s.API); err != nil {
			return diff, err
		}
		if s == m.Old && seen.ID == m.Record.ID {
			m.Record = seen
		}
		write, err := due(ctx, seen)
		if write {
			diff.Add(step.CreateOrUpdate(seen.ID != ""), s.in("the migration's record"), "%s", detail)
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		next := seen
		if err := edit(ctx, &next); err != nil {
			return err
		}
		return s.write(ctx, seen, next)
	}}
}

func (m *Migration) begin() action {
	return m.rewrite(m.Old, string(Preparing), func(_ context.Context, r Record) (bool, error) {
		if r.ID == m.Record.ID {
			return false, nil
		}
		return true, r.Refusal()
	}, func(_ context.Context, r *Record) error {
		*r = m.Record
		return nil
	})
}

func (m *Migration) claim() action {
	return m.rewrite(m.New, string(Preparing), func(ctx context.Context, r Record) (bool, error) {
		if r.ID == m.Record.ID {
			return false, m.requirePhase(m.New, r, Preparing)
		}
		return true, m.CheckNew(ctx)
	}, func(_ context.Context, r *Record) error {
		*r = Record{ID: m.Record.ID, From: m.Record.From, To: m.Record.To, Phase: Preparing}
		return nil
	})
}

// advance takes a record to a phase, and refuses one that is in none of those before. amend may be nil.
func (m *Migration) advance(s *Side, to Phase, amend func(context.Context, *Record) error, before ...Phase) action {
	return m.rewrite(s, string(to), func(_ context.Context, r Record) (bool, error) {
		return r.Phase != to, m.requirePhase(s, r, append(slices.Clip(before), to)...)
	}, func(ctx context.Context, r *Record) error {
		if r.Phase = to; amend == nil {
			return nil
		}
		return amend(ctx, r)
	})
}

func (m *Migration) requirePhase(s *Side, r Record, phases ...Phase) error {
	switch {
	case r.ID != m.Record.ID:
		return m.errDiverged(s.Name + " has no record of this migration: it was rebuilt or restored")
	case !slices.Contains(phases, r.Phase):
		return m.errDiverged(fmt.Sprintf("%s has this migration as %s", s.Name, r.Phase))
	}
	return nil
}

func (m *Migration) errDiverged(what string) error {
	return fail.Hint(errors.New(what), "Return to %s with `%s --abort`, and begin again.", m.Record.From, m.Record.Command())
}

func requireRestored(_ context.Context, r *Record) error {
	if r.Restored {
		return nil
	}
	return fail.Hint(fmt.Errorf("%s has lost what was restored there", r.To), "Return with `%s --abort`, and begin again.", r.Command())
}

func (m *Migration) handOver(ctx context.Context, r *Record) error {
	r.Released = true
	_, err := m.exported(ctx)
	return err
}
