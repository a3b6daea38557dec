package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// up plans all clusters, asks once, and then rolls them out.
func (b *batch) up(ctx context.Context) error {
	b.survey(ctx, func(m *member) error { return m.begin(ctx, "up") })
	b.agree(func(proposals ...report.Proposal) error { return b.Out.Confirm(ctx, proposals...) })
	return b.rollOut(ctx)
}

func (b *batch) rollOut(ctx context.Context) error {
	mainTFErr := b.writeMainTFs(ctx)
	jobs := make([]fleet.Job, len(b.active))
	for i, m := range b.active {
		jobs[i] = fleet.Job{Cluster: m.target.Cluster, Do: func() bool { return m.complete(ctx) }, Skip: m.skip}
	}
	fleet.Roll(ctx, jobs, b.Parallel)
	return errors.Join(b.conclude(ctx), mainTFErr)
}

// begin opens the log and takes the state directory's lock.
func (m *member) begin(ctx context.Context, command string) error {
	if err := m.openLog(command); err != nil {
		return err
	}
	unlock, err := m.lockState(ctx, m.target.State)
	if err == nil {
		m.unlock = unlock
	}
	return err
}

// agree puts all that needs confirmation into one question. If the answer is no, the clusters that need none still go ahead.
func (b *batch) agree(ask func(...report.Proposal) error) {
	var asking []*member
	var proposals []report.Proposal
	for _, m := range b.active {
		needing := m.planned.NeedingConfirmation()
		if m.removes {
			needing = append(needing, forgetting(m.target)...)
		}
		if m.err == nil && len(needing) > 0 && !b.Yes {
			needing = append(needing, m.planned.Deferred()...)
			asking, proposals = append(asking, m), append(proposals, report.Proposal{Cluster: m.target.Name, Changes: needing})
		}
	}
	var answer error
	for i, m := range asking {
		switch {
		case !b.Out.CanAsk(): // each cluster's error then lists its own changes
			answer = ask(proposals[i])
		case i == 0:
			answer = ask(proposals...)
		}
		m.err, m.declined = answer, answer != nil
	}
}

// complete carries out the plan, and reports whether the cluster is now as it should be.
func (m *member) complete(ctx context.Context) bool {
	results := m.planned
	if m.err == nil {
		func() {
			defer step.Recover(ctx, &m.err)
			results, m.err = m.carryOutAndEndPlan(ctx)
		}()
	}
	if m.end(); m.err == nil && m.removes {
		m.err = inCluster(m.target, forget(m.target))
	}
	if m.err != nil {
		m.standing.State, m.standing.Reason = report.Failed, errors.Unwrap(m.err).Error()
		return false
	}
	m.target.Announce(playbook.AsItIs)
	m.standing.State, m.standing.Reason, m.standing.Changes = report.Converged, "", results.Changes()
	if m.removes {
		m.standing.State = report.Removed
		m.Out.Gone(m.target.Name, results)
	} else {
		m.done(m.withShortfall(results))
	}
	if m.shortfall != nil {
		m.session.incomplete.Store(true)
		m.standing.State, m.standing.Reason = report.Incomplete, "waits for "+m.shortfall.String()
		m.Out.Progress("%s is incomplete: the steps that were left out wait for %s. Run `bootstrap up` when it is back, "+
			"or use `bootstrap node replace`.\n", m.target.Name, m.shortfall)
	}
	return m.shortfall == nil
}

func (m *member) skip(after *config.Cluster) {
	m.end()
	m.target.Announce(playbook.Failed)
	switch {
	case m.err != nil:
		m.standing.State, m.standing.Reason = report.Failed, errors.Unwrap(m.err).Error()
	case after != nil:
		m.standing.Reason = fmt.Sprintf("%s, in the environment %s, has not converged", after.Name, after.Environment.Name)
	}
}

func (m *member) end() {
	if m.err = m.closeLog(m.err); m.err != nil {
		m.target.Announce(playbook.Failed)
	}
	m.unlock()
}

// conclude prints where each cluster stands, unless there is just one and its own lines say it all.
func (b *batch) conclude(ctx context.Context) error {
	standings, errs := make([]report.Standing, len(b.members)), []error{}
	for i, m := range b.members {
		standings[i], errs = m.standing, append(errs, m.err)
	}
	if len(b.members) > 1 || len(b.members) > len(b.active) {
		b.Out.Standings(standings)
	}
	if err := errors.Join(errs...); err != nil || !slices.ContainsFunc(standings, func(s report.Standing) bool { return s.State == report.Blocked }) {
		return err
	}
	return fail.Hint(context.Cause(ctx), "Run the same command again to go on.")
}
