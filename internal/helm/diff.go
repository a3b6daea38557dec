package helm

import (
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Diff plans an install, an upgrade, a recovery, or the repair of single objects.
func (r *Release) Diff(s State) (diff step.Diff, err error) {
	switch foreign := r.isForeign(s.past); {
	case foreign && !r.TakeOver:
		return diff, fail.Hint(fmt.Errorf("%s exists, and this configuration did not install it", r.subject()),
			"Set take_over: true to manage it from here, or choose another release name.")
	case s.busy != "":
		return step.Diff{Waiting: s.busy}, nil
	case s.next != nil:
		return r.diffRevision(s)
	case foreign:
		diff.Add(step.Update, r.subject(), "take over as it is")
	}
	if _, err := r.adoptions(s); err != nil {
		return diff, err
	}
	return r.diffRepair(diff, s)
}

func (r *Release) diffRepair(diff step.Diff, s State) (_ step.Diff, err error) {
	for _, crd := range s.absentCRDs {
		diff.Add(step.Create, kube.RefOf(crd).String(), "missing from %s", r.subject())
	}
	for _, change := range s.objects.Changes() {
		if change.Detail = "differs from " + r.subject(); change.Action == step.Create {
			change.Detail = "missing from " + r.subject()
		}
		diff.Changes = append(diff.Changes, change)
	}
	if r.Wait && len(diff.Changes) == 0 {
		diff.Waiting, err = kube.FirstUnready(s.objects.Live())
	}
	return diff, err
}

func (r *Release) diffRevision(s State) (step.Diff, error) {
	adopted, err := r.adoptions(s)
	if err != nil {
		return step.Diff{}, err
	}
	diff := step.Diff{Changes: append([]step.Change{r.releaseChange(s)}, adopted...)}
	for _, path := range s.next.unknownValues {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("chart %s does not know the value %s", title(s.next.Chart), path))
	}
	if base, _ := s.past.split(); base == nil {
		return diff, nil
	}
	for _, crd := range s.absentCRDs {
		diff.Add(step.Create, kube.RefOf(crd).String(), "")
	}
	r.diffObjects(&diff, s)
	diffHooks(&diff, s)
	return diff, nil
}

func (r *Release) releaseChange(s State) step.Change {
	change := step.Change{Action: step.Create, Subject: r.subject(), Detail: "install " + title(s.next.Chart)}
	if base, _ := s.past.split(); base != nil {
		change.Action, change.Detail = step.Update, r.upgradeDetail(base, s.next)
		change.Fields = s.mask.ValueFields(map[string]any{"values": base.Config}, map[string]any{"values": s.next.Config})
		if !s.next.agreed {
			change.Confirm = "upgrades " + r.subject()
			if !isOurs(base) && len(change.Fields) > 0 {
				change.Confirm += " and replaces values that were set by hand"
			}
		}
	}
	if last := s.past.last(); last != nil && last.Info.Status != release.StatusDeployed {
		change.Detail += fmt.Sprintf(", after revision %d was left %s", last.Version, last.Info.Status)
	}
	return change
}

func (r *Release) upgradeDetail(base *release.Release, next *proposal) string {
	switch {
	case title(base.Chart) != title(next.Chart):
		return title(base.Chart) + " to " + title(next.Chart)
	case !r.hasValues(base, next.Config):
		return "new values for " + title(next.Chart)
	case !r.hasChart(base, next.Chart):
		return "the files of " + title(next.Chart) + " have changed"
	}
	return "deploy " + title(next.Chart) + " again"
}

// adoptions lists the chart's objects that exist outside the release, or refuses them.
func (r *Release) adoptions(s State) ([]step.Change, error) {
	var changes []step.Change
	var names []string
	stored := byID(s.stored.objects)
	for _, live := range s.objects.Live() {
		// An object of the release that has merely lost its marks is drift.
		ref, marks := kube.RefOf(live), live.GetAnnotations()
		claimed := marks[NameAnnotation] != "" || marks[kube.OwnerAnnotation] != ""
		if !BelongsTo(live, r.Namespace, r.Name) && (claimed || stored[ref.ID()] == nil) {
			changes = append(changes, step.Change{Action: step.Update, Subject: ref.String(), Detail: "take over into " + r.subject()})
			names = append(names, ref.String())
		}
	}
	if len(changes) > 0 && !r.TakeOver {
		return nil, fail.Hint(fmt.Errorf("%s would overwrite %d objects that are not its own: %s", r.subject(), len(names), strings.Join(names[:min(len(names), 5)], ", ")),
			"Remove them or the other installation. For an add-on, take_over: true makes them part of the release.")
	}
	return changes, nil
}

// diffObjects compares the two manifests, which also shows the fields that go away.
func (r *Release) diffObjects(diff *step.Diff, s State) {
	stored, next := byID(s.stored.objects), byID(s.next.objects)
	for _, c := range s.objects {
		ref := kube.RefOf(c.Wanted)
		if c.Live == nil {
			diff.Add(step.Create, ref.String(), "")
		} else if before := stored[ref.ID()]; before != nil {
			addUpdate(diff, ref.String(), s.mask.Fields(before, c.Wanted))
		}
	}
	for _, obj := range s.stored.objects {
		switch ref := kube.RefOf(obj); {
		case next[ref.ID()] != nil:
		case isKept(obj, r.DeleteData):
			diff.Warnings = append(diff.Warnings, fmt.Sprintf("%s is no longer part of %s, and stays in the cluster", ref, r.subject()))
		default:
			diff.Add(step.Delete, ref.String(), "no longer in the chart")
		}
	}
}

func diffHooks(diff *step.Diff, s State) {
	stored := byID(s.stored.hooks)
	for _, hook := range s.next.hooks {
		ref := kube.RefOf(hook)
		if before := stored[ref.ID()]; before == nil {
			diff.Add(step.Create, "hook "+ref.String(), "")
		} else {
			addUpdate(diff, "hook "+ref.String(), s.mask.Fields(before, hook))
		}
	}
}

func addUpdate(diff *step.Diff, subject string, fields []step.Field) {
	if len(fields) > 0 {
		diff.Changes = append(diff.Changes, step.Change{Action: step.Update, Subject: subject, Fields: fields})
	}
}

// isKept reports whether an object outlives its place in a release.
func isKept(obj *unstructured.Unstructured, deleteData bool) bool {
	return obj.GetAnnotations()["helm.sh/resource-policy"] == "keep" || kube.RefOf(obj).HoldsData() && !deleteData
}

func byID(objects []*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	index := make(map[string]*unstructured.Unstructured, len(objects))
	for _, obj := range objects {
		index[kube.RefOf(obj).ID()] = obj
	}
	return index
}
