package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Destroy takes the selected clusters off their machines or out of their cloud, and then deletes their state.
func (r *Runner) Destroy(ctx context.Context) error {
	r.endsRekey = true
	return r.WithCurrent(ctx, func(s *Selection) error {
		name, err := r.destroyed(s)
		if err != nil {
			return err
		}
		r.warnOf(r.findUnlisted(ctx, s))
		if slices.ContainsFunc(s.Targets, func(t *playbook.Playbook) bool { return t.Engine != nil }) ||
			len(s.Config.Fleets) == 0 && !slices.ContainsFunc(s.Targets, removable) {
			return r.destroyOnMachines(ctx, s)
		}
		return r.destroyElsewhere(ctx, s, name)
	})
}

// removable is false for an existing cluster that is imported nowhere.
func removable(t *playbook.Playbook) bool { return t.Hosted != nil || t.ManagedBy != nil }

func (r *Runner) destroyOnMachines(ctx context.Context, s *Selection) error {
	var last lifecycle.Operation
	var outcome string
	err := r.operateOn(ctx, s, "destroy", func(ctx context.Context, j *job) error {
		if err := r.RequireCluster(ctx, j.target); err != nil {
			return err
		}
		if guard := j.target.MigrationGuard(); guard != nil && j.target.Rancher != nil {
			if err := guard.CheckDestroy(ctx); err != nil {
				return err
			}
		}
		operation, err := lifecycle.Destroy(ctx, j.target)
		if err != nil {
			return err
		}
		planned := operation.Plan(ctx)
		if err := removalFailure(ctx, planned); err != nil {
			return err
		}
		name := j.target.Name
		if outcome = name + " is destroyed."; j.target.Drill != nil {
			name, outcome = "drill", "The drill's copy is destroyed." // nobody should get used to typing production's name
		}
		if len(operation.On.Hosts) == 0 {
			outcome = "No cluster was found on " + engine.List(engine.NamesOf(j.target.Hosts)) + ", so nothing was removed there."
		}
		if err := r.confirmByName(ctx, name, report.Proposal{Cluster: j.target.Name, Changes: planned}); err != nil {
			return err
		}
		last.Graph = operation.Graph.Only(func(task step.Task) bool { return task.Key == lifecycle.StateStep })
		operation.Graph = operation.Graph.Only(func(task step.Task) bool { return task.Key != lifecycle.StateStep })
		_, err = j.applyLocked(ctx, operation, planned)
		return err
	})
	if err != nil {
		return err
	}
	if err := last.Quietly(ctx, step.Agree); err != nil {
		return err
	}
	r.Out.Progress("%s\n", outcome)
	return nil
}

// destroyElsewhere removes cloud clusters, and takes existing ones out of their Rancher.
func (r *Runner) destroyElsewhere(ctx context.Context, s *Selection, name string) error {
	b, errs := &batch{Runner: r}, []error{}
	for _, target := range s.Targets {
		if removable(target) {
			errs = append(errs, b.addRemoval(target))
		} else {
			b.list(target.Cluster, report.Untouched, "bootstrap did not create it")
		}
	}
	for _, f := range s.Config.Fleets {
		errs = append(errs, b.addSurplus(s, f))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	b.survey(ctx, func(m *member) error { return m.begin(ctx, "destroy") })
	b.agree(func(proposals ...report.Proposal) error { return r.confirmByName(ctx, name, proposals...) })
	// A Rancher goes after the clusters that have to leave it.
	for _, hasRancher := range []bool{false, true} {
		fleet.Each(b.active, r.Parallel, func(_ int, m *member) {
			if hasRancher != (m.target.Rancher != nil) {
				return
			}
			if hasRancher && slices.ContainsFunc(b.active, func(other *member) bool {
				return other.target.Manager != nil && other.target.Manager.Name == m.target.Name && other.err != nil
			}) {
				m.err = cmp.Or(m.err, fail.Hint(errors.New("left as it is, because a cluster that is imported into it was not removed"), "Fix that first, and run this again."))
			}
			m.complete(ctx)
		})
	}
	if err := b.conclude(ctx); err != nil {
		return err
	}
	for _, f := range s.Config.Fleets {
		errs = append(errs, fleet.RemoveTerraform(f))
	}
	return errors.Join(errs...)
}

// destroyed names what is to go. A whole file goes only if it has a single entry.
func (r *Runner) destroyed(s *Selection) (string, error) {
	if len(r.Input.Only) > 0 {
		return strings.Join(r.Input.Only, ","), nil
	}
	if r.Input.Only != nil {
		return "", fail.Hint(errors.New("--only: the name is empty"), "If it comes from a variable, set that. To destroy the file's one entry, leave the flag out.")
	}
	var entries []string
	for _, cluster := range s.Config.Clusters {
		entries = append(entries, entryName(cluster))
	}
	for _, f := range s.Config.Fleets {
		entries = append(entries, f.Name)
	}
	if entries = slices.Compact(slices.Sorted(slices.Values(entries))); len(entries) > 1 {
		return "", fail.Hint(fmt.Errorf("this command works on one cluster, fleet or environment, and there are %d", len(entries)),
			"Add --only with one of %s, or with an environment.", strings.Join(entries, ", "))
	}
	return entries[0], nil
}

func (r *Runner) confirmByName(ctx context.Context, name string, proposals ...report.Proposal) error {
	if r.Yes {
		return nil
	}
	if !r.Out.CanAsk() {
		return r.Out.Confirm(ctx, proposals...)
	}
	typed, err := r.Out.AskAbout(ctx, proposals, fmt.Sprintf("Type %s to destroy it: ", name))
	if err == nil && typed != name {
		return report.Declined("that is not the cluster's name, so nothing was changed")
	}
	return err
}
