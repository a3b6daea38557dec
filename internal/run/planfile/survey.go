package planfile

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Survey is one cluster as a run has just planned it.
type Survey struct {
	Name     string
	Removed  bool
	Identity string
	Versions config.Choice
	// Parts is the configuration, by names for messages. The graph's steps have the other inputs.
	Parts   map[string]any
	Graph   *step.Graph
	Planned step.Results
	// AwaitsOthers names a step that depends on another cluster's work, or is "".
	AwaitsOthers string

	WorkingDir string
	// Clean takes secrets out of a text.
	Clean func(string) string
}

// Add enters a survey in the plan. Several may be added at once.
func (f *File) Add(ctx context.Context, s Survey) (err error) {
	c := Cluster{Name: s.Name, Removed: s.Removed, Identity: s.Identity, Versions: s.Versions, Steps: s.steps()}
	if c.Inputs, err = f.digests.inputs(ctx, f.ID, s, c); err != nil {
		return err
	}
	f.adding.Lock()
	defer f.adding.Unlock()
	f.Clusters = append(f.Clusters, c)
	return nil
}

// HasWork reports whether a plan has found anything but files to write on this machine.
func HasWork(r step.Result) bool { return r.Outcome != step.Unchanged && !isLocal(r.Key, r.Local) }

// isLocal adds an engine's kubeconfig, which one checkout may have and another not, to the diffs that say so.
func isLocal(key step.Key, local bool) bool {
	return local || key == step.Key{Step: provider.KubernetesStep, Part: provider.KubeconfigPart}
}

func (s Survey) steps() (steps []Step) {
	results, known := map[step.Key]step.Result{}, map[step.Key]bool{}
	for _, result := range s.Planned {
		results[result.Key] = result
	}
	var affected func(step.Key) bool
	affected = func(key step.Key) bool {
		if _, seen := known[key]; !seen {
			result := results[key]
			known[key] = HasWork(result) || slices.ContainsFunc(result.Needs, affected)
		}
		return known[key]
	}
	for _, result := range s.Planned {
		one := Step{Key: result.Key, KnownLater: result.Outcome == step.Deferred || result.Key.Step == s.AwaitsOthers}
		for _, change := range result.Changes {
			one.Changes = append(one.Changes, s.portable(change, isLocal(result.Key, result.Local)))
		}
		if one.Affected = one.KnownLater || affected(result.Key); one.Affected || len(one.Changes) > 0 {
			steps = append(steps, one)
		}
	}
	return steps
}

// portable returns a change without secrets, and without the place of this checkout.
func (s Survey) portable(change step.Change, local bool) step.Change {
	stateDir := filepath.Join(s.WorkingDir, ".bootstrap") + string(filepath.Separator)
	clean := func(text string) string {
		return strings.ToValidUTF8(s.Clean(strings.ReplaceAll(text, stateDir, ".bootstrap/")), "\uFFFD")
	}
	if relative, err := filepath.Rel(s.WorkingDir, change.Subject); local && err == nil {
		change.Subject = filepath.ToSlash(relative)
	}
	out := step.Change{
		Action: change.Action, Subject: clean(change.Subject), Detail: clean(change.Detail), Confirm: clean(change.Confirm),
	}
	for _, field := range change.Fields {
		out.Fields = append(out.Fields, step.Field{Path: clean(field.Path), From: clean(field.From), To: clean(field.To)})
	}
	return out
}

// inputs downloads only for the steps that reviewed lets make changes. For the others, any change is refused anyway.
func (d *digester) inputs(ctx context.Context, salt string, s Survey, reviewed Cluster) (digests map[string]string, err error) {
	digests = map[string]string{}
	for name, value := range s.Parts {
		if digests[name], err = d.digest(salt, name, value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, task := range s.Graph.Tasks() {
		for _, input := range task.Step.Inputs() {
			name := input.What + " of add-on " + step.Key{Step: task.Key.Step, Part: task.Key.Part}.String()
			if digests[name] != "" || input.Remote && !reviewed.step(task.Key).Affected {
				continue
			}
			value, err := input.Read(ctx)
			if err == nil {
				digests[name], err = d.digest(salt, name, value)
			}
			if err != nil {
				return nil, fail.Hint(fmt.Errorf("%s: %w", name, err), "%s", strings.TrimSpace(fail.HintOf(err)+
					" A saved plan has to read this. If it exists only after an earlier step, go that far first, with --until."))
			}
		}
	}
	return digests, nil
}
