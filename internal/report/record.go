package report

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Phase is one pass over a cluster's graph. `up` plans first, and applies if there is something to do.
type Phase string

// The phases.
const (
	Planning Phase = "plan"
	Applying Phase = "apply"
)

// A record is an event with its secrets taken out. It is a line of --json, and the source of every other view.
type record struct {
	Time    time.Time      `json:"time"`
	Type    step.EventType `json:"type"`
	Cluster string         `json:"cluster,omitempty"`
	Phase   Phase          `json:"phase,omitempty"`
	step.Key
	Message string        `json:"message,omitempty"`
	Done    int64         `json:"done,omitempty"`
	Total   int64         `json:"total,omitempty"`
	Outcome step.Outcome  `json:"outcome,omitempty"`
	Changes []step.Change `json:"changes,omitempty"`
	Waiting string        `json:"waiting,omitempty"`
	After   step.Key      `json:"after,omitzero"`
	Seconds float64       `json:"seconds,omitempty"`

	Hint     string `json:"hint,omitempty"`
	Evidence string `json:"evidence,omitempty"`
	Log      string `json:"log,omitempty"`

	Summary   *Summary   `json:"summary,omitempty"`
	Standings []Standing `json:"standings,omitempty"`

	count step.Count
	// interrupted says that the task has failed only because its run was ended.
	interrupted bool
}

// The types of record that no step emits.
const (
	typeError     step.EventType = "error"
	typeSummary   step.EventType = "summary"
	typeStandings step.EventType = "standings"
)

func (r *Reporter) recordOf(cluster string, phase Phase, e step.Event) record {
	rec := record{Time: time.Now().UTC(), Type: e.Type, Cluster: cluster, Phase: phase, Key: e.Key,
		Message: r.Clean(e.Message), Done: e.Done, Total: e.Total, Changes: r.cleanChanges(e.Changes), count: e.Count}
	if result := e.Result; result != nil {
		rec.Outcome, rec.After, rec.Seconds = result.Outcome, result.After, result.Elapsed.Round(time.Millisecond).Seconds()
		rec.Changes, rec.Waiting = r.cleanChanges(result.Changes), r.Clean(result.Waiting)
		if result.Err != nil {
			rec.Message, rec.interrupted = r.Clean(result.Err.Error()), errors.Is(result.Err, context.Canceled)
		}
	}
	return rec
}

func (r *Reporter) cleanChanges(changes []step.Change) []step.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		change.Subject, change.Detail, change.Fields = r.Clean(change.Subject), r.Clean(change.Detail), slices.Clone(change.Fields)
		for j := range change.Fields {
			field := &change.Fields[j]
			field.Path, field.From, field.To = r.Clean(field.Path), r.Clean(field.From), r.Clean(field.To)
		}
	}
	return changes
}

// A ClusterError says in which cluster an error happened, and where that run's log is.
type ClusterError struct {
	Cluster, Log string
	Err          error
}

func (e *ClusterError) Error() string { return e.Cluster + ": " + e.Err.Error() }
func (e *ClusterError) Unwrap() error { return e.Err }

// errorRecords gives each problem in err a record of its own, with the cluster and step that it belongs to.
func (r *Reporter) errorRecords(err error, within record) []record {
	var records []record
	for _, one := range fail.Split(err) {
		inner := within
		if cluster, ok := errors.AsType[*ClusterError](one); ok && within.Cluster == "" {
			inner.Cluster, inner.Log = cluster.Cluster, cluster.Log
			records = append(records, r.errorRecords(cluster.Err, inner)...)
		} else if task, ok := errors.AsType[*step.Error](one); ok && within.Step == "" {
			inner.Key = task.Key
			records = append(records, r.errorRecords(task.Err, inner)...)
			records[len(records)-1].Evidence = r.Clean(task.Evidence)
		} else {
			inner.Message, inner.Hint = r.Clean(one.Error()), r.advice(fail.HintOf(one))
			records = append(records, inner)
		}
	}
	return records
}
