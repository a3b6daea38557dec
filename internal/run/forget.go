package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// NameUnlisted adds what still runs to the error of a file that has no entry left, or none by the name that --only gives.
func (r *Runner) NameUnlisted(ctx context.Context, err error) error {
	s := r.selectionOf(err)
	if s == nil {
		return err
	}
	defer s.close()
	for _, m := range r.findUnlisted(ctx, s) {
		err = errors.Join(err, m.err)
	}
	return err
}

// selectionOf is a selection of no clusters if err says that the file lacks one, and otherwise nil.
func (r *Runner) selectionOf(err error) *Selection {
	missing, ok := errors.AsType[*config.NotListedError](err)
	if !ok || len(fail.Split(err)) > 1 {
		return nil
	}
	return &Selection{Config: missing.Config, parallel: r.Parallel, opened: map[string]*playbook.Playbook{},
		deps: func() cluster.Deps { return r.deps(missing.Config, answerNow) }}
}

// withRecords is WithSelection for a command that goes by the state directory, so that the file may list nothing.
func (r *Runner) withRecords(work func(*Selection) error) error {
	if r.Input.Only != nil {
		return fail.Hint(errors.New("--only picks from the file, and this command from the state directory"), "Leave --only out.")
	}
	s, err := r.open(answerNow)
	if empty := r.selectionOf(err); empty != nil {
		s = empty
	} else if err != nil {
		return err
	}
	defer s.close()
	return work(s)
}

// pick returns the cluster, or the members of the fleet, with that name. kind says what all are.
func pick(all []fleet.Recorded, name, kind string) ([]fleet.Recorded, error) {
	picked := slices.DeleteFunc(slices.Clone(all), func(one fleet.Recorded) bool { return one.Name != name && one.Group() != name })
	if len(picked) > 0 {
		return picked, nil
	}
	err := fmt.Errorf("no %s is named %q", kind, name)
	if len(all) == 0 {
		return nil, fail.Hint(err, "This working directory has none. `bootstrap validate` lists the clusters of the file.")
	}
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = one.Group()
	}
	return nil, fail.Hint(err, "Name one of %s.", strings.Join(slices.Compact(names), ", "))
}

func (r *Runner) destroyUnlisted(ctx context.Context, s *Selection, name string) error {
	all, err := r.unlisted(s)
	picked, notFound := pick(all, name, "unlisted cloud cluster or fleet")
	if notFound != nil {
		return errors.Join(err, notFound)
	}
	going, cfg := *s, *s.Config
	going.Config, going.Targets, cfg.Fleets = &cfg, nil, nil
	for _, one := range picked {
		manager := one.Record.ImportTo
		if i := slices.IndexFunc(cfg.Clusters, func(c *config.Cluster) bool { return c.Name == manager && c.Rancher != nil }); i >= 0 {
			one.Manager = cfg.Clusters[i]
		} else if manager != "" {
			r.Warn(fmt.Sprintf("%s stays in the Rancher of %s, which is not in the file. Delete it there", one.Name, manager))
		}
		target, err := s.target(one.Cluster)
		if err != nil {
			return err
		}
		going.Targets = append(going.Targets, target)
	}
	if err := r.destroyElsewhere(ctx, &going, name); err != nil {
		return err
	}
	gone := picked[0].Fleet
	if picked[0].Record.OutputDir == "" || gone.Name != name ||
		slices.ContainsFunc(s.Config.Fleets, func(f *config.Fleet) bool { return f.OutputDir == gone.OutputDir }) {
		return nil // the main.tf there may be another fleet's, or still needed
	}
	gone.Selected = true
	return fleet.RemoveTerraform(gone)
}

func (r *Runner) forget(ctx context.Context, s *Selection, name string) error {
	all, err := fleet.Records(s.Config.WorkingDir, nil)
	picked, notFound := pick(all, name, "cloud cluster or fleet with a state directory")
	if store := r.session.store; notFound != nil && store != nil && store.Has(name) {
		return r.forgetShared(ctx, s.Config.WorkingDir, name)
	}
	if notFound != nil {
		return errors.Join(err, notFound)
	}
	var targets []*playbook.Playbook
	var proposals []report.Proposal
	for _, one := range picked {
		target, err := s.target(one.Cluster)
		if err == nil {
			target, err = retiring(target) // it refuses a folder that also has the keys of a cluster on machines
		}
		if err != nil {
			return err
		}
		targets, proposals = append(targets, target), append(proposals, report.Proposal{Cluster: one.Name, Changes: forgetting(target)})
	}
	if !r.Yes {
		if err := r.Out.Confirm(ctx, proposals...); err != nil {
			return err
		}
	}
	for _, target := range targets {
		unlock, err := r.lockState(ctx, target.State)
		if err == nil {
			unlock() // some systems cannot delete a file that is locked
			err = forget(target)
		}
		if err != nil {
			return inCluster(target, err)
		}
		r.Out.Progress("%s: forgotten; nothing was deleted at %s\n", target.Name, target.Provider)
	}
	return nil
}

// DestroyUnlisted destroys a cloud cluster or fleet whose entry has left the file.
func (r *Runner) DestroyUnlisted(ctx context.Context, name string) error {
	return r.withRecords(func(s *Selection) error { return r.destroyUnlisted(ctx, s, name) })
}

// Forget deletes the state of a cloud cluster or fleet, and leaves it running.
func (r *Runner) Forget(ctx context.Context, name string) error {
	return r.withRecords(func(s *Selection) error { return r.forget(ctx, s, name) })
}

// retiring returns a cloud cluster where its record has it.
func retiring(target *playbook.Playbook) (*playbook.Playbook, error) {
	recorded, err := target.Retiring()
	return target.On(recorded), err
}

// forgetting is the change that forget makes. Only a cloud's cluster has one.
func forgetting(target *playbook.Playbook) step.Results {
	if target.Hosted == nil {
		return nil
	}
	return target.Hosted.Forgetting()
}

func forget(target *playbook.Playbook) error {
	if target.Hosted == nil {
		return nil
	}
	return target.Hosted.Forget()
}

// forgetShared is Forget for a cluster of any kind, whose directory would otherwise come back from the bucket.
func (r *Runner) forgetShared(ctx context.Context, workingDir, name string) error {
	dir, err := state.Open(workingDir, name)
	if err != nil {
		return err
	}
	aside := dir.Root() + ".destroyed-" + time.Now().UTC().Format(state.TimeLayout)
	change := step.Change{Action: step.Delete, Subject: "its state, for the whole team",
		Detail: "copies stay in " + aside + " and " + r.session.store.Bucket.URL("destroyed"), Confirm: "bootstrap forgets the cluster"}
	if err := r.confirmFor(ctx, name, step.Results{{Key: step.Key{Step: "state"}, Changes: []step.Change{change}}}); err != nil {
		return err
	}
	if err := dir.Mirrored(r.session.mirror).Delete(aside); err != nil {
		return err
	}
	r.Out.Progress("%s: forgotten; nothing was changed in the cluster\n", name)
	return nil
}
