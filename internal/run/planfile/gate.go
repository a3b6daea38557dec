package planfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	clusterChanged = "The cluster has changed since, and this run has left it as it is. " + planAgain
	stopped        = "The run has stopped short of this, and what it has done stays. " + planAgain
)

// A Gate lets through what was reviewed for one cluster, whose input is known to be the reviewed one.
//
// A change that needs a confirmation has to be in the plan, always. So does any other, with four exceptions:
// it only writes files on this machine; it only stores a copy of the configuration file, whose comments may differ;
// the plan said that its step is known later; or the plan has begun and its step is affected, since a step may work
// in stages, and one that was killed is finished by other changes than it began with.
type Gate struct {
	// Plan is the file's ID.
	Plan string
	// Begun says that the cluster may have had some of the plan's changes.
	Begun bool

	reviewed Cluster
	survey   Survey
}

// Check refuses what a fresh plan of the cluster has beyond the reviewed one.
func (g *Gate) Check(planned step.Results) error { return g.unreviewedIn(planned).err(clusterChanged) }

// CheckVersions is for those that could be settled only after the cluster was created.
func (g *Gate) CheckVersions(now config.Choice) error {
	var d differences
	d.versions(g.reviewed.Versions, now)
	return d.err(stopped)
}

// Guard returns the graph with every task held to the plan.
func (g *Gate) Guard(graph *step.Graph) *step.Graph {
	return graph.Guarded(func(key step.Key, diff step.Diff) error {
		return g.unreviewed(key, diff.Changes, diff.Local).err(stopped)
	})
}

func (g *Gate) unreviewedIn(planned step.Results) (d differences) {
	for _, result := range planned {
		for _, line := range g.unreviewed(result.Key, result.Changes, result.Local) {
			d.add("%s: %s", result.Key, line)
		}
	}
	return d
}

func (g *Gate) unreviewed(key step.Key, changes []step.Change, local bool) (d differences) {
	reviewed, local := g.reviewed.step(key), isLocal(key, local)
	for _, change := range changes {
		if change.Confirm == "" && (local || change.CopiesInput || reviewed.KnownLater || g.Begun && reviewed.Affected) {
			continue
		}
		change = g.survey.portable(change, local)
		excess := "is not in the plan"
		if change.Confirm != "" {
			excess += " (" + change.Confirm + ")"
		}
		for _, other := range reviewed.Changes {
			if excess != "" && other.Action == change.Action && other.Subject == change.Subject {
				excess = g.excess(key, change, other)
			}
		}
		if excess != "" {
			d.add("%s %s %s", change.Action, change.Subject, excess)
		}
	}
	return d
}

// excess says what a change does beyond the reviewed one to the same subject, or is "". It may do less.
func (g *Gate) excess(key step.Key, change, reviewed step.Change) string {
	if !strings.Contains(reviewed.Confirm, change.Confirm) {
		return "now needs a confirmation that is not in the plan: " + change.Confirm
	}
	// Where an update starts from moves with the plan's own progress. What is deleted or billed does not.
	moved := g.Begun && change.Action == step.Update
	parts := strings.Split(reviewed.Detail, ", ")
	isNew := func(part string) bool { return part != "" && !slices.Contains(parts, part) }
	if !moved && slices.ContainsFunc(strings.Split(change.Detail, ", "), isNew) {
		return fmt.Sprintf("is now %q, and the plan has %q", change.Detail, reviewed.Detail)
	}
	template := g.isTemplate(key)
	for _, field := range change.Fields {
		if !slices.ContainsFunc(reviewed.Fields, func(other step.Field) bool {
			return other.Path == field.Path && (other.From == field.From || moved) &&
				(other.To == field.To || template && other.To != "" && field.To != "")
		}) {
			return fmt.Sprintf("now takes %s from %s to %s, which is not in the plan",
				field.Path, cmp.Or(field.From, "nothing"), cmp.Or(field.To, "nothing"))
		}
	}
	return ""
}

func (g *Gate) isTemplate(key step.Key) bool {
	return slices.ContainsFunc(g.survey.Graph.Tasks(), func(task step.Task) bool {
		return task.Key == key && slices.ContainsFunc(task.Step.Inputs(), func(in step.Input) bool { return in.Template })
	})
}
