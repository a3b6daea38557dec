// Package migrate takes a Rancher to another cluster with its backup operator, as Rancher's own guide does.
//
// Both clusters hold a Record, and Rancher may start only where that allows it. The old cluster's record leads: it is
// written first, and the new cluster's follows. Between the two, one Rancher is seen to have no pod before the other may start.
package migrate

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Side is one of the two clusters.
type Side struct {
	Name string
	API  *kube.Cluster
	// Folder holds the operator's file.
	Folder Folder
	// Registry is the mirror at which images must be named, or "".
	Registry  string
	Downloads *download.Client
}

// A Migration is one attempt. Its methods return the lines of operations/migrate.yaml and operations/abort.yaml.
type Migration struct {
	Old, New *Side
	// Record is the old cluster's, as this run last read or wrote it.
	Record Record
	// Repository has the operator's charts.
	Repository string
	// Ping reports whether a Rancher answers at the server URL.
	Ping func(context.Context) error
	// Hide keeps a secret out of all output.
	Hide func(string)
}

// Lines holds tasks by the id of their line.
type Lines = map[string][]step.Task

// Begin has the line that records the attempt in the old cluster.
func (m *Migration) Begin() Lines {
	return Lines{"begin": one(m.begin())}
}

// Transfer has the lines from a new cluster without Rancher to one where Rancher may be installed.
func (m *Migration) Transfer() Lines {
	lines := Lines{
		"stop":     one(m.Old.stop()),
		"receive":  one(m.advance(m.New, HandedOver, requireRestored, Preparing)),
		"tidy-new": m.New.removeOperator(),
	}
	if m.Record.Phase == HandedOver {
		return lines
	}
	lines["claim"] = one(m.claim())
	lines["operator"] = append(m.installOperator(m.Old), m.installOperator(m.New)...)
	lines["key"] = one(m.shareKey())
	lines["freeze"] = one(m.advance(m.Old, Stopped, m.takeStock, Preparing))
	lines["export"], lines["carry"], lines["import"] = patient(m.export()), one(m.carry()), patient(m.restore())
	lines["compare"], lines["secrets"], lines["local"] = one(m.compare()), one(m.copySecrets()), one(m.New.resetLocal())
	lines["hand-over"] = one(m.advance(m.Old, HandedOver, m.handOver, Stopped))
	return lines
}

// Settle has the lines that follow the start of the new Rancher.
func (m *Migration) Settle() Lines {
	return Lines{"resume": one(m.New.start(m.Record.Replicas, cloudOperators)), "tidy-old": m.Old.removeOperator()}
}

// Confirm has the lines after which there is no way back.
func (m *Migration) Confirm() Lines {
	lines := Lines{"confirm": one(m.advance(m.Old, Done, nil, HandedOver)), "release": one(m.advance(m.New, Done, nil, HandedOver))}
	if m.Record.Phase != Done {
		// The question may have stood for hours, with no lock held.
		lines["receive"] = one(m.advance(m.New, HandedOver, nil))
	}
	return lines
}

// Abort has the lines that lead back. New is nil if that cluster has no part in the attempt, or is known to be off.
func (m *Migration) Abort() Lines {
	lines := Lines{"tidy-old": m.Old.removeOperator()}
	if m.New != nil {
		lines["revoke"] = one(m.advance(m.New, Aborted, nil, Preparing, HandedOver))
		lines["stop"], lines["tidy-new"] = one(m.New.stop()), m.New.removeOperator()
	}
	if m.Record.Phase != Aborted {
		lines["turn"] = one(m.advance(m.Old, Aborting, nil, Preparing, Stopped, HandedOver))
		lines["end"] = one(m.advance(m.Old, Aborted, nil, Aborting))
	}
	if m.Record.Phase != Aborted && m.Record.Replicas != nil {
		lines["start"] = one(m.Old.start(m.Record.Replicas, managers))
	}
	return lines
}

// An action is a step kind whose observation is its diff.
type action struct {
	observe func(context.Context) (step.Diff, error)
	apply   func(context.Context) error
	// explain may be nil.
	explain func(context.Context) string
}

func (a action) Observe(ctx context.Context) (step.Diff, error) { return a.observe(ctx) }
func (action) Diff(seen step.Diff) (step.Diff, error)           { return seen, nil }
func (a action) Apply(ctx context.Context, _ step.Diff) error   { return kube.Classify(a.apply(ctx)) }

func (a action) Explain(ctx context.Context) string {
	if a.explain == nil {
		return ""
	}
	return a.explain(ctx)
}

func one(a action) []step.Task { return []step.Task{{Step: step.New(a)}} }

// in names a subject together with its cluster.
func (s *Side) in(subject string) string { return subject + " in " + s.Name }
