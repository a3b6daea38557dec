package playbook

import (
	"context"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// Restored describes the cluster in a backup.
type Restored struct {
	Identity []byte
	Pins     config.Pins
}

// ForRestore returns the playbook as it will be once the backup's state is in place.
func (t *Playbook) ForRestore(from Restored) *Playbook {
	other := t.On(t.With(t.Hosts))
	other.restored = &from
	return other
}

// RestorePins stores the backup's versions.
func (t *Playbook) RestorePins() error { return t.State.WriteJSON(state.Versions, t.restored.Pins) }

// Preparation is the graph that readies the machines for an engine, and leaves any cluster on them as it is.
func (t *Playbook) Preparation(ctx context.Context) (*step.Graph, error) {
	graph, _, err := t.Graph(ctx, engine.ToolsStep)
	return graph, err
}

// A Completion is the rest of the playbook after a restore. It removes nothing, and imports the cluster nowhere: it may be a copy.
type Completion struct {
	Graph *step.Graph
	// Skipped says for each step that is left out why.
	Skipped []string
}

// Completion plans the playbook on a restored cluster. The cluster must come back whatever has become of the add-ons,
// so one that cannot be read or planned, or that would need a confirmation, is skipped with all that needs it.
func (t *Playbook) Completion(ctx context.Context, plan func(*step.Graph) step.Results) (Completion, error) {
	_, stages, err := t.build(ctx)
	if err != nil {
		return Completion{}, err
	}
	whole, err := link(stages)
	if err != nil {
		return Completion{}, err
	}
	reasons := t.otherVersions()
	for _, s := range stages {
		if s.unreadable != nil {
			reasons[s.ID] = "it cannot be read: " + fail.Split(s.unreadable)[0].Error()
		}
	}
	last := slices.IndexFunc(stages, func(s stage) bool { return s.ID == pruneStep })
	stages = stages[:last]
	graph := func() *step.Graph {
		skipDependents(stages, reasons)
		return whole.Only(func(task step.Task) bool {
			return reasons[task.Key.Step] == "" && task.Key.Part != upgradePathPart &&
				slices.ContainsFunc(stages, func(s stage) bool { return s.ID == task.Key.Step })
		})
	}
	if len(t.Addons) > 0 {
		for _, result := range plan(graph()) {
			if id := result.Key.Step; reasons[id] == "" && t.IsAddon(id) {
				reasons[id] = whyNot(result)
			}
		}
	}
	completion := Completion{Graph: graph()}
	for _, s := range stages {
		if reason := reasons[s.ID]; reason != "" && (len(s.tasks) > 0 || s.unreadable != nil) {
			completion.Skipped = append(completion.Skipped, s.ID+" is skipped, since "+reason)
		}
	}
	return completion, context.Cause(ctx)
}

// IsAddon tells the user's steps from the playbook's own.
func (t *Playbook) IsAddon(id string) bool {
	return slices.ContainsFunc(t.Addons, func(e config.Entry) bool { return e.ID == id })
}

// otherVersions names the charts that have come back with another version than the backup said, which is no time to upgrade.
func (t *Playbook) otherVersions() map[string]string {
	reasons := map[string]string{}
	found, _ := cluster.PinsIn(t.State) // the restore has written them
	for id, versions := range map[string][2]string{
		rancher.Release: {found.Rancher, t.Pins().Rancher}, certmanager.Step: {found.CertManager, t.Pins().CertManager},
	} {
		if has, wanted := versions[0], versions[1]; has != "" && wanted != "" && has != wanted {
			reasons[id] = fmt.Sprintf("the restored cluster has %s, and not %s", has, wanted)
		}
	}
	return reasons
}

func whyNot(planned step.Result) string {
	if planned.Err != nil {
		return "it cannot be planned: " + fail.Split(planned.Err)[0].Error()
	}
	if needing := (step.Results{planned}).NeedingConfirmation(); len(needing) > 0 {
		return "a change to " + needing[0].Changes[0].Subject + " needs a confirmation of its own"
	}
	return ""
}

func skipDependents(stages []stage, reasons map[string]string) {
	for again := true; again; {
		again = false
		for _, s := range stages {
			if i := slices.IndexFunc(s.Needs, func(need string) bool { return reasons[need] != "" }); i >= 0 && reasons[s.ID] == "" {
				reasons[s.ID], again = "it needs "+s.Needs[i], true
			}
		}
	}
}
