package planfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	shownDifferences = 20
	planAgain        = "Save a new plan with `bootstrap plan --out`, review it, and apply that."
	sameInput        = "Nothing was changed. Give the same input, flags and program as the plan had. " +
		"Or save a new plan with `bootstrap plan --out`, and review that."
)

// differences say how a run departs from its plan, each in one line.
type differences []string

func (d *differences) add(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }

func (d *differences) compare(what, reviewed, now string) {
	if reviewed != now {
		d.add("%s is %s, and the plan has %s", what, cmp.Or(now, "not given"), cmp.Or(reviewed, "none"))
	}
}

func (d *differences) versions(reviewed, now config.Choice) {
	d.compare("the version of Kubernetes", reviewed.Kubernetes, now.Kubernetes)
	d.compare("the version of Rancher", reviewed.Rancher, now.Rancher)
	d.compare("the version of cert-manager", reviewed.CertManager, now.CertManager)
}

func (d *differences) inputs(reviewed, now map[string]string) {
	either := maps.Clone(now)
	maps.Copy(either, reviewed)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		switch {
		case reviewed[name] == "":
			d.add("new in the input: %s", name)
		case now[name] == "":
			d.add("gone from the input: %s", name)
		case now[name] != reviewed[name]:
			d.add("changed in the input: %s", name)
		}
	}
}

func (d differences) err(hint string) error {
	if len(d) == 0 {
		return nil
	}
	if more := len(d) - shownDifferences; more > 1 {
		d = append(d[:shownDifferences:shownDifferences], fmt.Sprintf("and %d more", more))
	}
	return fail.Hint(errors.New("this run differs from the saved plan:\n"+strings.Join(d, "\n")), "%s", hint)
}

// CheckInvocation refuses other flags, and another program, whose steps and built-in add-ons may do other things.
func (f *File) CheckInvocation(now Invocation) error {
	var d differences
	d.compare("the version of bootstrap", f.Program, now.Program)
	d.compare("--until", f.Until, now.Until)
	d.compare("the id of --bundle", f.Bundle, now.Bundle)
	d.compare("--online", fmt.Sprint(f.Online), fmt.Sprint(now.Online))
	return d.err(sameInput)
}

// CheckSelection takes the clusters that a run works on, and for each whether it removes it.
func (f *File) CheckSelection(removes map[string]bool) error {
	var d differences
	for _, name := range slices.Sorted(maps.Keys(removes)) {
		switch reviewed := f.Cluster(name); {
		case removes[name] && !reviewed.Removed:
			d.add("%s would be removed, which is not in the plan", name)
		case reviewed.Name == "":
			d.add("%s is selected, and is not in the plan", name)
		case reviewed.Removed && !removes[name]:
			d.add("%s would stay, and the plan removes it", name)
		}
	}
	for _, reviewed := range f.Clusters {
		// A removal that has ended leaves nothing to select.
		if _, selected := removes[reviewed.Name]; !selected && !reviewed.Removed {
			d.add("%s is in the plan, and is not selected now, or is held", reviewed.Name)
		}
	}
	return d.err(sameInput)
}

// Admit compares a survey with the plan, and returns the gate that its apply has to pass.
// begun says that an earlier run of this plan has been cut off in this cluster.
func (f *File) Admit(ctx context.Context, s Survey, begun bool) (*Gate, error) {
	g := &Gate{Plan: f.ID, Begun: begun, reviewed: f.Cluster(s.Name), survey: s}
	inputs, err := f.digests.inputs(ctx, f.ID, s, g.reviewed)
	if err != nil {
		return nil, err
	}
	var d differences
	switch was, now := g.reviewed.Identity, s.Identity; {
	case was == now:
	case begun && (was == "" || now == ""): // the plan itself has built it, or has left it half upgraded
	case now == "":
		d.add("the cluster does not answer, and did when the plan was made")
	case was != "":
		d.add("this is not the cluster that was planned: its kube-system namespace has the UID %s, and had %s", now, was)
	case slices.ContainsFunc(s.Planned, func(r step.Result) bool { return HasWork(r) && len(r.Changes) > 0 }):
		d.add("the cluster answers, and did not when the plan was made")
	}
	d.versions(g.reviewed.Versions, s.Versions)
	d.inputs(g.reviewed.Inputs, inputs)
	if len(d) > 0 {
		return nil, d.err(sameInput)
	}
	for _, result := range s.Planned {
		if result.Outcome == step.Deferred && !begun && !g.reviewed.step(result.Key).KnownLater {
			d.add("%s: cannot be seen now, and could when the plan was made", result.Key)
		}
	}
	return g, append(g.unreviewedIn(s.Planned), d...).err(clusterChanged)
}
