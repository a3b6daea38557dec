// Package step is the pipeline: the contract of a step, the graph that orders steps, and the runner
// that plans and applies them. It knows nothing of SSH or Kubernetes.
package step

import (
	"context"
	"fmt"
	"slices"
)

// A Kind holds a desired state. S is what it sees of the real one.
type Kind[S any] interface {
	// Observe reads the real state and changes nothing. What cannot be reached is an error, never "absent".
	// A plan calls it even while a prerequisite is pending, and then reads an error as "known later".
	Observe(ctx context.Context) (S, error)
	// Diff compares, without I/O. An error refuses the run.
	Diff(observed S) (Diff, error)
	// Apply makes the changes. It need not wait for readiness: the runner observes until the diff is empty.
	// It may be killed at any moment.
	Apply(ctx context.Context, observed S) error
}

// An Explainer is a Kind that can gather evidence, such as a pod's events and log, after it has failed.
type Explainer interface {
	Explain(ctx context.Context) string
}

// A Step is a Kind with its state type hidden, so that different kinds fit in one graph.
type Step struct {
	observation func(ctx context.Context) (observation, error)
	explain     func(ctx context.Context) string
	// triedOnce makes a transient error final.
	triedOnce bool
	inputs    []Input
}

// An observation says how the world differs from what is wanted, and how to close the gap.
type observation struct {
	Diff
	refusal error
	apply   func(ctx context.Context) error
}

// New makes a Step of a Kind.
func New[S any](kind Kind[S]) Step {
	s := Step{observation: func(ctx context.Context) (observation, error) {
		observed, err := kind.Observe(ctx)
		if err != nil {
			return observation{}, err
		}
		diff, refusal := kind.Diff(observed)
		return observation{diff, refusal, func(ctx context.Context) error {
			if err := CheckFence(ctx); err != nil {
				return err
			}
			return kind.Apply(ctx, observed)
		}}, nil
	}}
	if explainer, ok := kind.(Explainer); ok {
		s.explain = explainer.Explain
	}
	return s
}

// A Diff is the gap between the real and the desired state. It is shown and logged, so it holds no secret.
type Diff struct {
	// Changes is what Apply will do.
	Changes []Change
	// Waiting names what is not ready yet and needs time rather than action.
	Waiting string
	// Progress names the milestones on the way there. Each new one gives the wait its whole time again.
	Progress []string
	// Local says that the changes only write files on this machine, so that a plan does not put other steps' errors down to them.
	Local bool
	// Warnings are shown once and stop nothing.
	Warnings []string
}

// Add appends a change that needs no confirmation.
func (d *Diff) Add(action Action, subject, format string, args ...any) {
	d.Changes = append(d.Changes, Change{Action: action, Subject: subject, Detail: fmt.Sprintf(format, args...)})
}

// Empty reports whether there is nothing to do and nothing to wait for.
func (d *Diff) Empty() bool { return len(d.Changes) == 0 && d.Waiting == "" }

// An Action says what happens to the subject of a Change.
type Action string

// The actions of a plan.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Adopt takes on something that exists, and leaves it as it is.
	Adopt Action = "adopt"
)

// CreateOrUpdate returns the action that writes something which may exist already.
func CreateOrUpdate(exists bool) Action {
	if exists {
		return Update
	}
	return Create
}

// A Change is one line of a plan.
type Change struct {
	Action Action `json:"action"`
	// Subject is the thing that changes, such as "/usr/local/bin/helm" or "Deployment cattle-system/rancher".
	Subject string  `json:"subject"`
	Detail  string  `json:"detail,omitempty"`
	Fields  []Field `json:"fields,omitempty"`
	// Confirm is why the user must agree first, such as "restarts Docker". Installs and repairs leave it empty.
	Confirm string `json:"confirm,omitempty"`
	// CopiesInput says that it only stores the configuration file's text. A saved plan compares what that text means instead.
	CopiesInput bool `json:"-"`
}

// Among reports whether one of others does the same to the same subject.
func (c Change) Among(others []Change) bool {
	return slices.ContainsFunc(others, func(other Change) bool { return other.Action == c.Action && other.Subject == c.Subject })
}

// A Field is one value that changes inside a subject. An empty side means absent.
type Field struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}
