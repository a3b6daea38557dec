package rke2

import (
	"context"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// updateAgents is updateEach in groups of max_unavailable_workers. It stops at the first group that does not come back.
func (r rollout) updateAgents(ctx context.Context, agents machines) error {
	size := r.WorkersAtOnce()
	restarting := agents.where(func(m *machine) bool { return r.workOn(m).restarts() })
	if size == 1 || len(restarting) < 2 {
		return r.updateEach(ctx, agents)
	}
	roll := &engine.Roll{Machines: r.Machines, API: r.API, Members: r.askEtcd}
	// Those that an earlier run restarted must be back before more go.
	for _, m := range agents.where(func(m *machine) bool { return !slices.Contains(restarting, m) }) {
		if err := r.update(ctx, roll, m, true); err != nil {
			return err
		}
	}
	for group := range slices.Chunk(restarting, size) {
		var disruptions []engine.Disruption
		for _, m := range group {
			disruptions = append(disruptions, r.restartOf(m))
		}
		if err := roll.DoTogether(ctx, disruptions, func(ctx context.Context) error { return r.start(ctx, group) }); err != nil {
			return err
		}
	}
	return nil
}

// atATime tells the user how many nodes go together with this one.
func (o *observation) atATime(m *machine) string {
	if n := o.cluster.MaxUnavailableWorkers; n > 1 && !m.isServer() {
		return fmt.Sprintf("up to %d agents at a time", n)
	}
	return "one node at a time"
}
