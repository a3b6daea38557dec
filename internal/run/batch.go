package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A batch is one command's work on all the selected clusters.
type batch struct {
	*Runner
	// members has every cluster, in the file's order, and active those that the command works on.
	members, active []*member
	mainTFs         []*mainTF
	// selection is set for plan and up, which also answer for the clusters that have left the file.
	selection *Selection
	// readOnly is set for plan, which holds no lock.
	readOnly bool
	// saved is the file that plan is to write, or nil.
	saved *planfile.File
}

// A member is one cluster of a batch.
type member struct {
	// job is nil for a cluster that is only listed.
	*job
	standing report.Standing
	planned  step.Results
	err      error
	declined bool
	unlock   func()
}

// A mainTF is the graph that keeps a fleet's main.tf.
type mainTF struct {
	fleet *config.Fleet
	graph *step.Graph
	// gate is set for `up --plan`.
	gate *planfile.Gate
}

func standingOf(c *config.Cluster, state report.State, reason string) report.Standing {
	return report.Standing{
		Name: c.Name, Environment: cmp.Or(c.Environment, &config.Environment{}).Name, Provider: c.Provider, Location: c.Location, State: state, Reason: reason,
	}
}

func (b *batch) list(c *config.Cluster, state report.State, reason string) *member {
	m := &member{unlock: func() {}, standing: standingOf(c, state, reason)}
	b.members = append(b.members, m)
	return m
}

func (b *batch) add(j *job) {
	m := b.list(j.target.Cluster, report.Blocked, "interrupted")
	m.job, b.active = j, append(b.active, m)
}

// addRemoval adds the work of taking a cluster away.
func (b *batch) addRemoval(target *playbook.Playbook) error {
	going, err := retiring(target)
	if err != nil {
		return inCluster(target, err)
	}
	graph, err := lifecycle.Retire(going)
	b.add(&job{Runner: b.Runner, target: going, graph: graph, removes: true})
	return inCluster(target, err)
}

// graphs builds every cluster's graph before any runs, so that bad input for one changes none.
func (r *Runner) graphs(ctx context.Context, s *Selection, until string) ([]*step.Graph, error) {
	graphs, warnings := make([]*step.Graph, len(s.Targets)), make([][]string, len(s.Targets))
	err := s.Each(func(i int, target *playbook.Playbook) (err error) {
		graphs[i], warnings[i], err = target.Graph(ctx, until)
		return err
	})
	said := map[string]bool{}
	for i, target := range s.Targets {
		for _, warning := range warnings[i] {
			if line := entryName(target.Cluster) + ": " + warning; !said[line] {
				said[line] = true
				r.Warn(line)
			}
		}
	}
	return graphs, err
}

// entryName is the name that a cluster has in the file: its fleet's, or its own.
func entryName(c *config.Cluster) string {
	if c.Fleet != nil {
		return c.Fleet.Name
	}
	return c.Name
}

// convergence is the batch that brings the clusters to their configuration. It makes no connection.
func (r *Runner) convergence(ctx context.Context, s *Selection, until string) (*batch, error) {
	graphs, err := r.graphs(ctx, s, until)
	if err != nil {
		return nil, err
	}
	b, next := &batch{Runner: r, selection: s}, 0
	publishers := &versions.Publishers{Downloads: s.deps().Downloads, Warn: r.Warn}
	for _, c := range s.Config.Clusters {
		if c.Untouched {
			b.list(c, report.Untouched, "create is false")
			continue
		}
		if held := fleet.HeldBy(c.Environment, s.Config); held != nil {
			b.list(c, report.Held, "waits for `bootstrap up --only "+held.ID+"`")
		} else {
			b.add(&job{Runner: r, target: s.Targets[next], graph: graphs[next], until: until,
				choice: &versions.Choice{Target: s.Targets[next].Target, Publishers: publishers}})
		}
		next++
	}
	var errs []error
	for _, f := range s.Config.Fleets {
		graph, err := fleet.Terraform(f, s.Config.WorkingDir)
		// A run that stops early leaves out what comes last.
		if errs = append(errs, err); until == "" && fleet.HeldBy(f.Environment, s.Config) == nil {
			b.mainTFs, errs = append(b.mainTFs, &mainTF{fleet: f, graph: graph}), append(errs, b.addSurplus(s, f))
		}
	}
	return b, errors.Join(errs...)
}

func (b *batch) addSurplus(s *Selection, f *config.Fleet) error {
	surplus, err := fleet.Surplus(s.Config, f)
	errs := []error{err}
	for _, c := range surplus {
		target, err := s.target(c)
		if err == nil {
			err = b.addRemoval(target)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// survey plans every cluster, after before has readied it. Those that are imported come last, since they ask where their Rancher stands.
func (b *batch) survey(ctx context.Context, before func(*member) error) {
	var unlisted []*member
	if b.selection != nil {
		unlisted = b.findUnlisted(ctx, b.selection)
		defer b.addUnlisted(ctx, unlisted)
	}
	for _, imported := range []bool{false, true} {
		fleet.Each(b.active, b.Parallel, func(_ int, m *member) {
			if imported != (m.target.ManagedBy != nil) {
				return
			}
			m.err = b.surveyOne(ctx, m, before)
			if m.err == nil && !m.removes {
				m.refuseSecondCluster(unlisted)
			}
			if m.err != nil || !m.planned.Converged() {
				m.target.Announce(playbook.UnderWay)
			}
		})
	}
}

func (b *batch) surveyOne(ctx context.Context, m *member, before func(*member) error) (err error) {
	defer step.Recover(ctx, &err)
	if err := before(m); err != nil {
		return err
	}
	if err := m.chooseVersions(m.in(ctx, report.Planning)); err != nil {
		return err
	}
	m.writeMissingFiles(ctx, m.target, m.graph)
	if err := m.leaveOutAbsent(m.in(ctx, report.Planning)); err != nil {
		return err
	}
	m.planned, err = m.plan(ctx)
	if err == nil && m.choice != nil {
		err = m.choice.CheckNamed(m.in(ctx, report.Planning), m.planned)
	}
	if err == nil && !m.removes && !b.readOnly {
		err = m.target.RequireKey(ctx)
	}
	if !m.removes {
		m.WarnOfVersions(m.target, m.exposure(ctx, err))
	}
	if err != nil || b.readOnly || m.removes || m.target.Hosted == nil {
		return err
	}
	return m.target.Hosted.RefreshRecord()
}

func (b *batch) plan(ctx context.Context) (changes bool, _ error) {
	b.readOnly = true
	b.survey(ctx, func(m *member) error { return m.openLog("plan") })
	if b.saved != nil {
		b.describeClusters(ctx)
	}
	var errs []error
	show := func(name string, planned step.Results) {
		if b.Out.Plan(name, planned); !planned.Converged() {
			changes = true
		}
	}
	for _, m := range b.members {
		if m.standing.State == stateUnlisted {
			errs = append(errs, m.err)
		} else if m.job == nil {
			b.Out.Progress("%s: %s: %s\n", m.standing.Name, m.standing.State, m.standing.Reason)
		} else if errs = append(errs, m.closeLog(m.err)); m.err == nil {
			show(m.target.Name, m.withShortfall(m.planned))
		}
	}
	for _, file := range b.mainTFs {
		planned := step.Plan(b.about(ctx, file, report.Planning), file.graph)
		if errs = append(errs, planned.Err()); planned.Err() == nil && !planned.Converged() {
			show(file.fleet.Name, planned)
		}
		if b.saved != nil {
			errs = append(errs, b.saved.Add(ctx, b.surveyOfMainTF(file, planned)))
		}
	}
	return changes, errors.Join(errs...)
}

func (b *batch) about(ctx context.Context, file *mainTF, phase report.Phase) context.Context {
	return step.WithSink(ctx, b.Out.Sink(file.fleet.Name, phase, io.Discard))
}

func (b *batch) writeMainTFs(ctx context.Context) error {
	var errs []error
	for _, file := range b.mainTFs {
		if slices.ContainsFunc(b.active, func(m *member) bool { return m.declined && m.target.Fleet == file.fleet }) {
			continue
		}
		graph, confirm := file.graph, func(ctx context.Context, key step.Key, changes []step.Change) error {
			return b.confirmFor(ctx, file.fleet.Name, step.Results{{Key: key, Changes: changes}})
		}
		if file.gate != nil {
			graph, confirm = file.gate.Guard(graph), step.Agree
		}
		errs = append(errs, step.Apply(b.about(ctx, file, report.Applying), graph, confirm).Err())
	}
	return errors.Join(errs...)
}
