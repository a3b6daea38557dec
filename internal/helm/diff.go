package helm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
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
		diff.Changes = append(diff.Changes, r.releaseChange(s))
	case foreign:
		diff.Add(step.Update, r.subject(), "take over as it is")
	}
	adopted, err := r.adoptions(s)
	if err != nil {
		return step.Diff{}, err
	}
	diff.Warnings = slices.Concat(s.warnings, slices.Concat(s.crds, s.objects, s.hooks).Warnings())
	base, _ := s.past.split()
	for _, change := range slices.Concat(s.crds, s.objects).Changes() {
		switch {
		case slices.Contains(adopted, change.Subject):
			change.Detail = "take over into " + r.subject()
		case base == nil && change.Action == step.Create:
			continue
		case s.next == nil && change.Action == step.Create:
			change.Detail = "missing from " + r.subject()
		case s.next == nil:
			change.Detail = "differs from " + r.subject()
		}
		diff.Changes = append(diff.Changes, change)
	}
	if s.next != nil {
		r.diffRevision(&diff, s)
	} else if r.Wait && len(diff.Changes) == 0 {
		diff.Waiting, err = r.API.FirstUnready(s.objects.Live())
	}
	return diff, err
}

// diffRevision adds what only a new revision does.
func (r *Release) diffRevision(diff *step.Diff, s State) {
	for _, path := range s.next.unknownValues {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("chart %s does not know the value %s", title(s.next.Chart), path))
	}
	for _, live := range s.dropped {
		if ref := kube.RefOf(live); isKept(live, r.DeleteData) {
			diff.Warnings = append(diff.Warnings, fmt.Sprintf("%s is no longer part of %s, and stays in the cluster", ref, r.subject()))
		} else if diff.Add(step.Delete, ref.String(), "no longer in the chart"); ref.HoldsData() {
			diff.Changes[len(diff.Changes)-1].Confirm = "deletes data"
		}
	}
	if base, _ := s.past.split(); base == nil {
		return
	}
	stored := kube.ByID(s.stored.hooks)
	for _, hook := range s.next.hooks {
		ref := kube.RefOf(hook)
		if before := stored[ref.ID()]; before == nil {
			diff.Add(step.Create, "hook "+ref.String(), "")
		} else if fields := s.mask.Fields(before, hook); len(fields) > 0 {
			diff.Changes = append(diff.Changes, step.Change{Action: step.Update, Subject: "hook " + ref.String(), Fields: fields})
		}
	}
}

func (r *Release) releaseChange(s State) step.Change {
	change := step.Change{Action: step.Create, Subject: r.subject(), Detail: "install " + title(s.next.Chart)}
	base, _ := s.past.split()
	if base != nil {
		var secret []string
		for _, path := range r.secretValues(s.past) {
			secret = append(secret, "values."+strings.Join(path, "."))
		}
		change.Action, change.Detail = step.Update, r.upgradeDetail(base, s.next)
		change.Fields = s.mask.ValueFields(map[string]any{"values": base.Config}, map[string]any{"values": s.next.Config}, secret...)
	}
	switch {
	case s.next.resumes:
	case !s.next.restores:
		if change.Confirm = "upgrades " + r.subject(); isOlder(s.next.Chart, base.Chart) {
			change.Confirm = "downgrades " + r.subject()
		}
		if !isOurs(base) && len(change.Fields) > 0 {
			change.Confirm += " and replaces values that were set by hand"
		}
	case s.changesSecret(): // a chart may draw its passwords anew
		change.Confirm = "overwrites the data of a Secret of " + r.subject()
	}
	if last := s.past.last(); last != nil && last.Info.Status != release.StatusDeployed {
		change.Detail += fmt.Sprintf(", after revision %d was left %s", last.Version, last.Info.Status)
	}
	return change
}

func isOlder(a, b *chart.Chart) bool {
	first, errFirst := semver.NewVersion(a.Metadata.Version)
	second, errSecond := semver.NewVersion(b.Metadata.Version)
	return errFirst == nil && errSecond == nil && a.Name() == b.Name() && first.LessThan(second)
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
func (r *Release) adoptions(s State) (names []string, _ error) {
	stored := kube.ByID(s.stored.objects)
	for _, live := range s.objects.Live() {
		// An object of the release that has merely lost its marks is drift.
		ref, marks := kube.RefOf(live), live.GetAnnotations()
		claimed := marks[kube.ReleaseAnnotation] != "" || marks[kube.OwnerAnnotation] != ""
		if !BelongsTo(live, r.Namespace, r.Name) && (claimed || stored[ref.ID()] == nil) {
			names = append(names, ref.String())
		}
	}
	if len(names) > 0 && !r.TakeOver {
		listed := strings.Join(names[:min(len(names), 5)], ", ")
		return nil, fail.Hint(fmt.Errorf("%s would overwrite %d objects that are not its own: %s", r.subject(), len(names), listed),
			"Remove them or the other installation. For an add-on, take_over: true makes them part of the release.")
	}
	return names, nil
}
