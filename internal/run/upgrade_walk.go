package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/run/health"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// settleTime is how long a cluster may take to be healthy after a hop. Its pods come back after `up` has ended.
const settleTime = 10 * time.Minute

// walk takes each environment to the end of its paths before the next begins. The clusters of one go hop by hop, together.
func (u *upgrade) walk(ctx context.Context) error {
	file := u.config.VersionFile()
	u.salt = rand.Text()
	for _, wave := range u.waves() {
		if blocker := u.blocker(wave[0]); blocker != nil {
			for _, rt := range wave {
				rt.blockBehind(blocker)
			}
			continue
		}
		going := func() []*route {
			return u.where(func(rt *route) bool { return rt.hasHops() && rt.wave() == wave[0].wave() })
		}
		// The question and the environments before may have taken hours.
		atRest := slices.DeleteFunc(going(), func(rt *route) bool { return !rt.isAtRest() })
		err := u.check(ctx, atRest, settleTime, (*route).takeError)
		for err == nil && len(going()) > 0 {
			group := going()
			if err = u.hop(ctx, group, file); err == nil {
				err = u.check(ctx, slices.DeleteFunc(group, func(rt *route) bool { return rt.err != nil }), settleTime, u.arrive)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *upgrade) arrive(rt *route, m *member) {
	if rt.err = m.err; rt.err == nil && !rt.hasHops() {
		rt.standing.State, rt.standing.Reason = report.Converged, ""
		u.Out.Note(rt.Name, "healthy, with %s", namesOf(rt.at))
	}
}

// withBatch opens these clusters as `up` does, with the versions that asked returns in place of the file's.
// What `up` does for a whole fleet or file, such as removing surplus clusters, is left out.
func (u *upgrade) withBatch(ctx context.Context, group []*route, asked func(*route) config.Choice, work func(*batch, map[*member]*route) error) error {
	if len(group) == 0 {
		return nil
	}
	byName := map[string]*route{}
	u.Input.Only, u.asked = nil, map[string]config.Choice{}
	for _, rt := range group {
		u.Input.Only, u.asked[rt.Name], byName[rt.Name] = append(u.Input.Only, rt.Name), asked(rt), rt
	}
	err := u.converging(ctx, "", func(b *batch) error {
		b.selection, b.active = nil, slices.DeleteFunc(b.active, func(m *member) bool { return m.removes })
		routes := map[*member]*route{}
		for _, m := range b.active {
			routes[m] = byName[m.target.Name]
		}
		return work(b, routes)
	})
	return cmp.Or(context.Cause(ctx), err)
}

// check finds out whether clusters are healthy and have nothing pending where they stand, so that a hop changes
// nothing but its version. It warns of the APIs that the hops to come take away.
func (u *upgrade) check(ctx context.Context, group []*route, wait time.Duration, then func(*route, *member)) error {
	asked := func(rt *route) config.Choice { return rt.planner.Asked(rt.at, false) }
	return u.withBatch(ctx, group, asked, func(b *batch, routes map[*member]*route) error {
		b.survey(ctx, func(m *member) error {
			if err := m.begin(ctx, "upgrade"); err != nil {
				return err
			}
			ctx := m.in(ctx, report.Planning)
			if err := cmp.Or(u.Refusal(m.target), m.awaitHealth(ctx, wait)); err != nil || routes[m].resumes != nil {
				return err
			}
			m.warnOfRemovedAPIs(ctx, routes[m].path)
			return versions.EndHop(m.target.State)
		})
		for _, m := range b.active {
			m.err = cmp.Or(m.err, refusePending(m.planned))
			m.end()
			then(routes[m], m)
		}
		return nil
	})
}

// awaitHealth goes by what `status` checks. Without time to wait, it looks once.
func (j *job) awaitHealth(ctx context.Context, wait time.Duration) error {
	policy := retry.Policy{First: time.Second, Max: 10 * time.Second, Factor: 1.5, Timeout: wait}
	if wait == 0 {
		policy.Attempts = 1
	}
	err := policy.Do(ctx, func() (bool, error) {
		found, err := health.Read(ctx, j.target.Target)
		if err == nil && !found.Healthy {
			err = errors.New(strings.Join(found.Problems, "; "))
		}
		if err != nil && wait > 0 {
			step.Status(ctx, "waiting for the cluster to be healthy: %v", err)
		}
		return err != nil, err
	})
	if err == nil {
		return nil
	}
	return fail.Hint(fmt.Errorf("an upgrade goes on only from a healthy cluster: %w", err),
		"Repair it until `bootstrap status` exits 0, and run the same command again.")
}

func (j *job) warnOfRemovedAPIs(ctx context.Context, path []versions.Hop) {
	uses, err := versions.UsesOfRemovedAPIs(ctx, j.target.API, path)
	for _, use := range uses {
		step.Warnf(ctx, "%s", use)
	}
	for _, unread := range fail.Split(err) {
		step.Warnf(ctx, "the search for users of removed APIs is incomplete: %v", unread)
	}
}

// refusePending lets through the files that `up` writes on this machine, and the servers' copy of the configuration file,
// which another cluster's hop outdates.
func refusePending(planned step.Results) error {
	const shown = 5
	var pending []string
	for _, result := range planned {
		for _, change := range result.Changes {
			if planfile.HasWork(result) && !change.CopiesInput || change.Confirm != "" {
				pending = append(pending, fmt.Sprintf("%s: %s %s", result.Key, change.Action, change.Subject))
			}
		}
	}
	if len(pending) == 0 {
		return nil
	}
	if len(pending) > shown {
		pending = append(pending[:shown], fmt.Sprintf("and %d more", len(pending)-shown))
	}
	return fail.Hint(fmt.Errorf("these changes are pending, and would ride along with the upgrade:\n%s", strings.Join(pending, "\n")),
		"Apply them with `bootstrap up`, or take them out of the file. Then run the same command again.")
}

// hop is `up` for the next hop of each cluster. The file gets the versions after the plan and before the first change:
// a file that lags behind its cluster would ask for a downgrade.
func (u *upgrade) hop(ctx context.Context, group []*route, file *config.VersionFile) error {
	for _, rt := range group {
		u.Out.Note(rt.Name, "upgrading %s", rt.path[0])
		if err := file.Raise(rt.Cluster, rt.path[0].To); err != nil {
			return err
		}
	}
	// The hop reads the file as it is about to be, since scheduled backups keep a copy.
	unedited := u.memory
	u.memory = *file.Memory()
	defer func() {
		if !file.Saved() {
			u.memory = unedited
		}
	}()
	asked := func(rt *route) config.Choice { return rt.asked(rt.path[0]) }
	return u.withBatch(ctx, group, asked, func(b *batch, routes map[*member]*route) error {
		b.survey(ctx, func(m *member) error { return m.begin(ctx, "upgrade") })
		var jobs []fleet.Job
		for _, m := range b.active {
			if m.isHop = true; m.err == nil {
				m.err = u.beginHop(m.in(ctx, report.Applying), m, routes[m], file)
			}
			jobs = append(jobs, fleet.Job{Cluster: m.target.Cluster, Do: func() bool { return m.complete(ctx) }, Skip: m.skip})
		}
		fleet.Roll(ctx, jobs, b.Parallel)
		for m, rt := range routes {
			rt.standing.Changes += m.standing.Changes
			if rt.err = m.err; m.standing.State == report.Converged {
				rt.at, rt.path, rt.resumes = rt.path[0].To, rt.path[1:], nil
			}
		}
		return nil
	})
}

func (u *upgrade) beginHop(ctx context.Context, m *member, rt *route, file *config.VersionFile) (err error) {
	record := versions.HopRecord{Hop: rt.path[0], Salt: u.salt}
	if rt.resumes != nil {
		record.Salt = rt.resumes.Salt
	}
	if record.Inputs, err = u.digester.Inputs(ctx, record.Salt, m.target.Cluster, m.graph); err != nil {
		return err
	}
	// A cluster in the middle of a hop has changes pending anyway, so only its input can tell whether others have joined them.
	if rt.resumes != nil && refusePending(m.planned) != nil {
		if changed := differingKeys(rt.resumes.Inputs, record.Inputs); len(changed) > 0 {
			component := record.Component()
			return fail.Hint(fmt.Errorf("since the upgrade of %s was cut off, this has changed: %s", record.Hop, strings.Join(changed, ", ")),
				"Put it back, or finish the hop together with that change: `bootstrap up --only %s %s %s`. Then run the same command again.",
				rt.Name, component.Flag(), record.To.Of(component))
		}
	}
	if err := record.Save(m.target.State); err != nil {
		return err
	}
	if file.Saved() {
		return nil
	}
	if err = file.Save(); err == nil {
		step.Announce(ctx, step.Change{Action: step.Update, Subject: file.Name(), Detail: record.String()})
	}
	return err
}

func differingKeys(a, b map[string]string) []string {
	all := maps.Clone(b)
	maps.Copy(all, a)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return a[key] == b[key] })
}
