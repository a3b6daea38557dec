// Package lifecycle holds what a user asks for by name and `up` never does by itself: removing, patching or rebooting
// a node, rotating, restoring, destroying, and taking over a cluster. Each refuses what the cluster would not survive,
// and then fills in the lines of its file in playbooks-equivalent/operations.
package lifecycle

import (
	"context"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// An Operation is a graph that has changed nothing yet.
type Operation struct {
	Graph *step.Graph
	// On is the cluster with the nodes that take part. They are locked while the graph runs.
	On *cluster.Target
	// FollowUp, if set, is the part of Graph that comes from the playbook.
	FollowUp *playbook.FollowUp
}

func compose(name string, on *cluster.Target, lines playbook.Lines, followUp *playbook.FollowUp) (*Operation, error) {
	if followUp != nil {
		lines["follow-up"] = followUp.Tasks()
	}
	graph, err := playbook.Compose(name, lines)
	return &Operation{Graph: graph, On: on, FollowUp: followUp}, err
}

// Follows reports whether a task is the follow-up's, which can do nothing but what FollowUp.Changes has said.
func (o *Operation) Follows(key step.Key) bool {
	return o.FollowUp != nil &&
		slices.ContainsFunc(o.FollowUp.Graph.Tasks(), func(task step.Task) bool { return task.Key == key })
}

// Plan returns all that the operation may change. The follow-up cannot be observed until the steps before it have run.
func (o *Operation) Plan(ctx context.Context) step.Results {
	planned := step.Plan(step.Quietly(ctx), o.Graph.Only(func(task step.Task) bool { return !o.Follows(task.Key) }))
	if o.FollowUp != nil {
		planned = append(planned, step.Result{Key: step.Key{Step: "afterwards"}, Outcome: step.Pending, Changes: o.FollowUp.Changes})
	}
	return planned
}

// Quietly applies an operation that is a detail of other work, and shows no progress.
func (o *Operation) Quietly(ctx context.Context, confirm step.Confirm) error {
	for _, result := range step.Apply(step.Quietly(ctx), o.Graph, confirm) {
		if result.Err != nil {
			return result.Err
		}
	}
	return context.Cause(ctx)
}

func once(action func(context.Context) error, first step.Change, more ...step.Change) []step.Task {
	return []step.Task{{Step: step.Once(action, first, more...)}}
}

// backupChange is the line in the list for an automatic backup. Its path is announced when it has been written.
func backupChange(before string) step.Change {
	return step.Change{Action: step.Create, Subject: "a backup", Detail: "before the " + before}
}
