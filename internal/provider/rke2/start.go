package rke2

import (
	"context"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
)

// A launch is a node whose unit has been told to start. before is the invocation that this has ended, if any.
type launch struct {
	*machine
	before string
}

// start starts or restarts nodes together, and waits for RKE2 on each.
func (r rollout) start(ctx context.Context, group machines) error {
	launches, err := r.launch(ctx, group)
	if err != nil {
		return err
	}
	return r.awaitLaunches(ctx, launches)
}

// join starts new servers one at a time, since etcd has room for one learner. The next need not wait for the last one's API.
func (r rollout) join(ctx context.Context, servers machines) error {
	var launches []launch
	for i, m := range servers {
		if i > 0 {
			if err := r.awaitVote(ctx, launches[i-1]); err != nil {
				return err
			}
		}
		launched, err := r.launch(ctx, machines{m})
		if err != nil {
			return err
		}
		launches = append(launches, launched...)
	}
	return r.awaitLaunches(ctx, launches)
}

// awaitVote returns when a new server has its vote in etcd. One that has started has it, so the question to etcd may fail.
func (r rollout) awaitVote(ctx context.Context, l launch) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started := parallel.Start(ctx, func() error { return r.token.awaitStart(ctx, l.machine, l.before, "up") })
	if members := r.machines.where((*machine).hasEtcdData).where((*machine).healthy); len(members) > 0 {
		select {
		case err := <-started:
			return err
		case err := <-parallel.Start(ctx, func() error { return awaitVoter(ctx, members[0].Node, l.Node) }):
			if err == nil {
				return nil
			}
		}
	}
	return <-started
}

// launch puts nodes in the record before it touches them.
func (r rollout) launch(ctx context.Context, group machines) ([]launch, error) {
	works := map[*machine]work{}
	for _, m := range group {
		works[m] = r.workOn(m)
		if r.stored.member(m.InternalAddress) == nil {
			r.stored.Nodes = append(r.stored.Nodes, memberOf(m.Node.Node, false))
		}
	}
	if err := r.save(r.stored); err != nil {
		return nil, err
	}
	return parallel.Each(ctx, group, func(ctx context.Context, m *machine) (launch, error) { return r.launchOne(ctx, m, works[m]) })
}

func (r rollout) launchOne(ctx context.Context, m *machine, w work) (launch, error) {
	if joins := w.config.text(keyServer) != ""; joins && !m.hasRun() && !strings.HasPrefix(w.config.text(keyToken), "K10") {
		return launch{}, fail.Hint(fmt.Errorf("no server gives the hash of the CA, by which %s would verify it", m.Name),
			"Restart rke2-server on one, which writes %s/server/token again.", dataDir)
	}
	calls := append(r.firstStart(m), "enable_unit")
	if w.renew && m.isServer() {
		calls = append(calls, "rotate")
	}
	// A start that an earlier run began with the same files goes on.
	if !m.starting() || !w.isEmpty() {
		calls = append(calls, "restart")
	}
	seen, err := w.do(ctx, m, calls...)
	return launch{m, seen.Get("before")}, err
}

// awaitLaunches waits for RKE2 on each node, and then brings the observation and the record up to date.
func (r rollout) awaitLaunches(ctx context.Context, launches []launch) error {
	started, err := parallel.Each(ctx, launches, func(ctx context.Context, l launch) (*machine, error) {
		if err := r.token.awaitStart(ctx, l.machine, l.before, "up"); err != nil {
			return nil, err
		}
		return inspect(ctx, l.Node)
	})
	if err != nil {
		return err
	}
	for i, l := range launches {
		*l.machine = *started[i]
		r.stored.member(l.InternalAddress).Joined = true
	}
	r.stored.Admin = r.machines.admin(r.stored.Admin)
	return r.save(r.stored)
}
