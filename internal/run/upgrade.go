package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// An upgrade takes the selected clusters along their paths. This file plans it, and upgrade_walk.go carries it out.
type upgrade struct {
	*Runner
	// named holds the version flags.
	named config.Choice
	// config is the input as it was at the start, without any hop's versions.
	config *config.Config
	routes []*route

	salt     string
	digester planfile.Digester
}

// A route is one cluster's part in an upgrade.
type route struct {
	*config.Cluster
	// planner is nil for a cluster that is held, not built, or could not be read.
	planner *versions.Planner
	// path holds the hops that are still to come.
	path []versions.Hop
	// at is where the cluster stands, and resumes the record of the path's first hop if an earlier run has begun that.
	at      config.Choice
	resumes *versions.HopRecord
	// airGap keeps the cluster from any hop.
	airGap   error
	standing report.Standing
	err      error
}

// Upgrade takes the clusters to the named versions, or without any to the newest set that fits.
func (r *Runner) Upgrade(ctx context.Context, named config.Choice) error {
	only, yes := r.Input.Only, r.Yes
	defer func() { r.Input.Only, r.Yes, r.asked = only, yes, nil }() // the command may be started afresh
	u := &upgrade{Runner: r, named: named}
	if err := u.survey(ctx); err != nil {
		return err
	}
	if err := u.findPaths(ctx); err != nil {
		return err
	}
	r.Input.Only = only
	if err := u.rehearse(); err != nil {
		return err
	}
	if err := u.agree(ctx); err != nil {
		return errors.Join(u.failures(), err)
	}
	r.Yes = true // for the hops, each of which begins where nothing else is pending
	return errors.Join(u.walk(ctx), u.conclude(ctx))
}

// survey reads what the clusters have, and what is on offer.
func (u *upgrade) survey(ctx context.Context) error {
	err := u.WithCurrent(ctx, func(s *Selection) error {
		u.config = s.Config
		for _, c := range s.Config.Clusters {
			u.routes = append(u.routes, &route{Cluster: c, standing: standingOf(c, report.Blocked, "interrupted")})
		}
		publishers := u.Publishers(s.Config)
		fleet.Each(u.routes, u.Parallel, func(_ int, rt *route) {
			switch held := fleet.HeldBy(rt.Environment, s.Config); {
			case rt.Untouched:
				rt.standing.State, rt.standing.Reason = report.Untouched, "create is false"
			case held != nil:
				rt.standing.State, rt.standing.Reason = report.Held, "waits for `bootstrap upgrade --only "+held.ID+"`"
			default:
				target := s.Opened(rt.Name)
				rt.err = inCluster(target, u.read(u.Narrated(ctx, target), rt, target, publishers))
			}
		})
		return context.Cause(ctx)
	})
	if err != nil || u.failures() != nil {
		return err
	}
	for _, component := range config.Components() {
		moves := func(rt *route) bool { return rt.planner != nil && rt.planner.Moves(component) }
		if u.named.Of(component) != "" && !slices.ContainsFunc(u.routes, moves) {
			return fail.Hint(fmt.Errorf("%s: no selected cluster has a %s that bootstrap upgrades", component.Flag(), component),
				"Leave the flag out. `bootstrap versions` shows what each cluster has.")
		}
	}
	return nil
}

func (u *upgrade) read(ctx context.Context, rt *route, target *playbook.Playbook, publishers *versions.Publishers) (err error) {
	defer step.Recover(ctx, &err)
	if err := u.RequireCluster(ctx, target); err != nil {
		return err
	}
	if rt.planner, err = publishers.PlannerFor(ctx, target.Target); rt.planner == nil {
		rt.standing.State, rt.standing.Reason = report.Untouched, "not built yet; `bootstrap up` builds it"
		return err
	}
	rt.at, rt.resumes = rt.planner.At, rt.planner.Unfinished
	rt.airGap = airgap.Refuse(ctx, target.Target, "download new versions")
	return nil
}

// findPaths also makes sure that each cluster with a path is fit to start on it.
func (u *upgrade) findPaths(ctx context.Context) error {
	// A hop that has left no trace, as after a restore, need not be finished. The cluster then passes the check.
	unsure := u.where(func(rt *route) bool {
		return rt.resumes != nil && rt.planner.Unread == nil && !rt.planner.IsAt(rt.resumes.To)
	})
	if err := u.check(ctx, unsure, 0, func(rt *route, m *member) {
		if m.err == nil && !slices.ContainsFunc(m.planned, planfile.HasWork) {
			rt.resumes = nil
		}
	}); err != nil {
		return err
	}
	for _, rt := range u.where(func(rt *route) bool { return rt.planner != nil }) {
		if err := rt.findPath(u.named); err != nil {
			rt.path, rt.err = nil, &report.ClusterError{Cluster: rt.Name, Err: err}
		}
	}
	return u.check(ctx, u.where((*route).isAtRest), 0, (*route).takeError)
}

func (rt *route) findPath(named config.Choice) error {
	from := rt.at
	if rt.resumes != nil {
		rt.path, rt.at, from = []versions.Hop{rt.resumes.Hop}, rt.resumes.From, rt.resumes.To
	}
	path, err := rt.planner.Path(from, named)
	rt.path = append(rt.path, path...)
	switch {
	case err != nil:
		return err
	case len(rt.path) == 0:
		rt.standing.State, rt.standing.Reason = report.Converged, ""
		return nil
	case rt.end().Rancher != rt.at.Rancher && rt.CheckImageFollows() != nil:
		return rt.CheckImageFollows()
	}
	return fail.Hint(rt.airGap, "An air-gapped cluster needs a bundle for each hop. `bootstrap versions` shows the path: "+
		"for each hop, set the version, create a bundle, and run `bootstrap up --bundle`.")
}

func (rt *route) end() config.Choice {
	if len(rt.path) == 0 {
		return rt.at
	}
	return rt.path[len(rt.path)-1].To
}

func (rt *route) hasHops() bool { return len(rt.path) > 0 }

// isAtRest is for a cluster that has hops to come, and is not in the middle of one.
func (rt *route) isAtRest() bool { return rt.hasHops() && rt.resumes == nil }

func (rt *route) takeError(m *member) { rt.err = m.err }

// where leaves out the clusters that have failed.
func (u *upgrade) where(keep func(*route) bool) []*route {
	return slices.DeleteFunc(slices.Clone(u.routes), func(rt *route) bool { return rt.err != nil || !keep(rt) })
}

// waves groups the clusters that have hops by their promotion order.
func (u *upgrade) waves() (waves [][]*route) {
	byWave := map[int][]*route{}
	for _, rt := range u.where((*route).hasHops) {
		byWave[rt.wave()] = append(byWave[rt.wave()], rt)
	}
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		waves = append(waves, byWave[wave])
	}
	return waves
}

func (rt *route) wave() int { return cmp.Or(rt.Environment, &config.Environment{}).Wave }

// blocker returns a cluster of an earlier environment that has failed, or nil.
func (u *upgrade) blocker(of *route) *route {
	for _, rt := range u.routes {
		if rt.err != nil && rt.Environment != nil && rt.wave() < of.wave() {
			return rt
		}
	}
	return nil
}

func (rt *route) blockBehind(blocker *route) {
	rt.path, rt.standing.Reason = nil, fmt.Sprintf("%s, in the environment %s, has not been upgraded", blocker.Name, blocker.Environment.Name)
}

// rehearse makes every edit of the file in memory, and has the input read as each hop will read it, and as the next
// command would after a kill at that moment. So what cannot work is refused before anything changes.
func (u *upgrade) rehearse() error {
	process, err := u.Process()
	if err != nil {
		return err
	}
	file, at, ends := u.config.VersionFile(), map[string]config.Choice{}, map[string]config.Choice{}
	process.Pins = func(workingDir, name string) (config.Pins, error) {
		pins, err := cluster.ReadPins(workingDir, name)
		if set, moved := at[name]; moved {
			pins.Kubernetes, pins.Rancher, pins.CertManager = set.Kubernetes, set.Rancher, cmp.Or(set.CertManager, pins.CertManager)
		}
		return pins, err
	}
	for _, rt := range u.routes {
		if ends[rt.Name] = (config.Choice{}); rt.err == nil {
			ends[rt.Name] = rt.end()
		}
	}
	for _, wave := range u.waves() {
		for i := 0; slices.ContainsFunc(wave, func(rt *route) bool { return i < len(rt.path) }); i++ {
			asked := map[string]config.Choice{}
			for _, rt := range wave {
				if i < len(rt.path) {
					at[rt.Name], asked[rt.Name] = rt.path[i].From, rt.asked(rt.path[i])
					err = cmp.Or(err, file.Raise(rt.Cluster, rt.path[i].To))
				} else {
					at[rt.Name] = rt.end()
				}
			}
			if err := cmp.Or(err, file.CheckShared(ends)); err != nil {
				return err
			}
			process.Memory = file.Memory()
			for _, process.Asked = range []map[string]config.Choice{asked, nil} {
				if _, err := config.Load(&u.Input, process); err != nil {
					return errors.Join(fail.Hint(errors.New("the input does not fit a version on the path, so nothing was changed"),
						"Correct what follows, or stop short of that version with a version flag."), err)
				}
			}
		}
		for _, rt := range wave {
			at[rt.Name] = rt.end()
		}
	}
	return nil
}

func (rt *route) asked(hop versions.Hop) config.Choice {
	return rt.planner.Asked(hop.To, hop.Component() == config.ComponentKubernetes)
}

// agree shows the paths, and asks once.
func (u *upgrade) agree(ctx context.Context) error {
	var proposals []report.Proposal
	asks := !u.Yes && u.Out.CanAsk()
	for _, rt := range u.where(func(rt *route) bool { return rt.planner != nil }) {
		if blocker := u.blocker(rt); blocker != nil && rt.hasHops() {
			rt.blockBehind(blocker)
			continue
		}
		hops, sink := rt.proposal(), u.Out.Sink(rt.Name, report.Planning, io.Discard)
		for i := range hops {
			sink(step.Event{Type: step.EventFinished, Key: hops[i].Key, Result: &hops[i]})
		}
		if !asks || !rt.hasHops() {
			u.Out.Plan(rt.Name, hops)
		}
		if rt.hasHops() {
			proposals = append(proposals, report.Proposal{Cluster: rt.Name, Changes: hops})
		}
		if u.named == (config.Choice{}) {
			for _, obstacle := range rt.planner.Obstacles(rt.end()) {
				u.Warn(entryName(rt.Cluster) + ": " + obstacle)
			}
		}
	}
	switch {
	case len(proposals) == 0 || u.Yes:
		return nil
	case asks:
		return u.Out.Confirm(ctx, proposals...)
	}
	return fail.Hint(report.Declined("an upgrade needs confirmation, and there is no terminal to ask on"),
		"Review the path, then run the same command with --yes.")
}

func (rt *route) proposal() (hops step.Results) {
	for i, hop := range rt.path {
		component := hop.Component()
		change := step.Change{Action: step.Update, Subject: component.String(), Detail: hop.From.Of(component) + " to " + hop.To.Of(component)}
		switch {
		case i == 0 && rt.resumes != nil:
			change.Confirm = "finishes what an earlier run has begun"
		case rt.OnNodes() && component == config.ComponentKubernetes:
			change.Confirm = "drains and upgrades the nodes, after a backup"
		case rt.OnNodes():
			change.Confirm = "upgrades it after a backup"
		case component == config.ComponentKubernetes:
			change.Confirm = "replaces nodes and their local disks, without a backup"
		default:
			change.Confirm = "upgrades it without a backup"
		}
		hops = append(hops, step.Result{Key: step.Key{Step: fmt.Sprint("hop ", i+1)}, Outcome: step.Pending, Changes: []step.Change{change}})
	}
	return hops
}

func (u *upgrade) failures() error {
	var errs []error
	for _, rt := range u.routes {
		errs = append(errs, rt.err)
	}
	return errors.Join(errs...)
}

// conclude prints where each cluster stands, unless there is just one and its own lines say it all.
func (u *upgrade) conclude(ctx context.Context) error {
	var standings []report.Standing
	for _, rt := range u.routes {
		if rt.err != nil {
			rt.standing.State, rt.standing.Reason = report.Failed, errors.Unwrap(rt.err).Error()
		}
		standings = append(standings, rt.standing)
	}
	if len(u.routes) > 1 || len(u.where(func(rt *route) bool { return rt.planner == nil })) > 0 {
		u.Out.Standings(standings)
	}
	return cmp.Or(u.failures(), context.Cause(ctx))
}
