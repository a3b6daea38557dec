package run

import (
	"context"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// briefWait is how long a member has to answer a command that should not hang on a dead one. With the 20 seconds that
// the last attempt may take, that is under half a minute.
const briefWait = 8 * time.Second

// A rollCall is how plan and up find the members that are down.
type rollCall struct {
	// wait is zero for ssh.boot_wait, which lets `up` ride out a reboot.
	wait time.Duration
}

// callRoll refuses a cluster with a member that is down, unless the run is to do without.
func (r *Runner) callRoll(ctx context.Context, target *playbook.Playbook) error {
	if r.rollCall == nil {
		return nil
	}
	wait := r.rollCall.wait
	if r.SkipUnreachable {
		wait = briefWait
	}
	absent := target.FindAbsent(ctx, wait)
	if len(absent) > 0 && (!r.SkipUnreachable || len(absent) == len(target.Hosts)) {
		return target.ErrAbsent(absent)
	}
	r.absent.Store(target.Name, absent)
	return nil
}

// A shortfall is a job's work without some members.
type shortfall struct {
	absent  cluster.Absent
	present *cluster.Target
}

// leaveOutAbsent cuts the graph down to what is safe without the members that are down, and says what goes.
func (j *job) leaveOutAbsent(ctx context.Context) error {
	found, _ := j.absent.Load(j.target.Name)
	absent, _ := found.(cluster.Absent)
	if len(absent) == 0 || j.removes || j.Refusal(j.target) != nil {
		return nil
	}
	for _, silent := range absent {
		step.Warnf(ctx, "going on without %s: %v", silent.Node.Name, silent.Err)
	}
	e := j.target.Engine
	identity, err := e.Identity(ctx)
	if err != nil {
		return err
	}
	known, err := e.Known(ctx)
	if err != nil {
		return err
	}
	// The checks do not run, so only a machine that proves to be a member is touched.
	members := e.Survey(ctx, identity, known).Members
	present, err := j.target.Answering(members)
	if err != nil {
		return err
	}
	j.target.API.DoWithout(len(absent))
	partial, err := j.target.Without(ctx, j.until, members)
	if err != nil {
		return err
	}
	for _, omission := range partial.LeftOut {
		step.Warnf(ctx, "left out (%s): %s", omission.Reason, strings.Join(omission.Steps, ", "))
	}
	j.graph, j.shortfall = partial.Graph, &shortfall{absent, present}
	j.leftOut.Store(true)
	return nil
}

// Incomplete reports whether the run has done without a node, and so cannot say that its cluster is as configured.
func (r *Runner) Incomplete() bool { return r.leftOut.Load() }

// reachable is the cluster on the nodes that the job works with.
func (j *job) reachable() *cluster.Target {
	if j.shortfall != nil {
		return j.shortfall.present
	}
	return j.target.Target
}

func (s *shortfall) String() string { return engine.List(s.absent.Names()) + " to answer" }

// withShortfall adds what keeps results from counting as converged.
func (j *job) withShortfall(results step.Results) step.Results {
	if j.shortfall == nil {
		return results
	}
	return append(results, step.Result{Key: step.Key{Step: "what was left out"}, Outcome: step.Pending, Waiting: j.shortfall.String()})
}
