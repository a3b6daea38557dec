package playbook

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// ScheduleStep keeps the scheduled backups on the servers.
const ScheduleStep = "scheduled-backups"

// scheduledBackups starts and ends no schedule in a follow-up or a restore, whose machines may hold a copy.
func (b *builder) scheduledBackups(_ context.Context, e entry) ([]step.Task, error) {
	pins := &b.pins // the add-ons enter theirs later
	if b.kept != nil {
		pins = nil
	}
	s, err := backups.Schedule(b.Target, b.setup.Proxy, pins)
	if s.Keep = b.kept != nil || b.restored != nil; s.Keep && s.Settings == nil {
		return nil, err
	}
	return []step.Task{{Key: e.key("", ""), Step: step.New(s), Independent: s.Settings == nil}}, err
}
