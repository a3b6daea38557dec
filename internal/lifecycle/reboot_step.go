package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

// maintenance is the step kind that patches or reboots one node.
type maintenance struct {
	cluster *engine.Cluster
	roll    *engine.Roll
	node    host.Node
	// command is that of the record. Without patches, the node reboots whether or not its system needs that.
	command string
	patches bool
	updater packages.Updater
}

func newMaintenance(whole *cluster.Target, node host.Node, command string, patches bool, updater packages.Updater) maintenance {
	// The API is reached through the first server that answers, which should not be the one that is about to go.
	others := slices.DeleteFunc(slices.Clone(whole.Hosts), func(other host.Node) bool { return other.Name == node.Name })
	e := whole.With(append(others, node)).Engine
	return maintenance{e, e.NewRoll(), node, command, patches, updater}
}

// upkeep is how far a node has got.
type upkeep struct {
	record  rollRecord
	boot    host.Boot
	pending []string
	live    *corev1.Node
}

func (m maintenance) Observe(ctx context.Context) (seen upkeep, err error) {
	if seen.live, err = requireNode(ctx, m.roll.API, m.node); err != nil {
		return seen, err
	}
	if seen.record, err = readRoll(ctx, m.roll.API); err != nil {
		return seen, err
	}
	seen.record = seen.record.as(m.command, time.Now())
	if seen.boot, err = awaitBoot(ctx, m.node, host.RebootTime, ""); err != nil || !m.patches {
		return seen, err
	}
	seen.pending, err = m.updater.Pending(ctx)
	return seen, err
}

// reboots is never true twice in one roll, even for a system that goes on asking.
func (m maintenance) reboots(seen upkeep) bool {
	return !seen.record.rebooted(m.node.Name, seen.boot.ID) && (!m.patches || len(seen.boot.RebootFor) > 0)
}

func (m maintenance) Diff(seen upkeep) (diff step.Diff, _ error) {
	change, rebooted := step.Change{Action: step.Update, Subject: "node " + m.node.Name}, seen.record.rebooted(m.node.Name, seen.boot.ID)
	reasons := strings.Join(seen.boot.RebootFor, ", ")
	if rebooted && reasons != "" {
		diff.Warnings = []string{fmt.Sprintf("%s has rebooted, and its system still asks for a reboot (%s)", m.node.Name, reasons)}
	}
	switch {
	case len(seen.pending) > 0:
		change.Detail, change.Confirm = "update "+someOf(seen.pending)+", and reboot it if its system then needs that", m.effect()
	case m.reboots(seen) && reasons != "":
		change.Detail, change.Confirm = "reboot it, for "+reasons, m.effect()
	case m.reboots(seen):
		change.Detail, change.Confirm = "reboot it", m.effect()
	case seen.record.Node == m.node.Name || engine.Cordoned(*seen.live):
		change.Detail = "finish an interrupted run: wait until it is healthy, and uncordon it"
	default:
		return diff, nil
	}
	diff.Changes = []step.Change{change}
	return diff, nil
}

func someOf(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// effect is what the user agrees to.
func (m maintenance) effect() string {
	machines := m.roll.Machines
	effect := "moves its pods to the other nodes, and deletes their emptyDir data"
	if !machines.DrainsForUpgrade() {
		effect = "its pods are down while it reboots, since no second worker could take them"
	}
	switch members := len(machines.WithRole(config.RoleEtcd)); {
	case m.node.Has(config.RoleEtcd) && members < 3:
		effect += fmt.Sprintf("; etcd needs three members to keep its quorum and has %d, so the API is down while it reboots", members)
	case m.node.Has(config.RoleControlPlane) && len(machines.WithRole(config.RoleControlPlane)) == 1:
		effect += "; it is the only control-plane node, so the API is down while it reboots"
	}
	return effect
}

func (m maintenance) Apply(ctx context.Context, seen upkeep) error {
	if err := m.takeOut(ctx, &seen); err != nil {
		return err
	}
	back := func(ctx context.Context, _ *corev1.Node) error { return m.awaitHealth(ctx, seen) }
	var err error
	if len(seen.pending) > 0 || m.reboots(seen) {
		err = m.roll.Do(ctx, engine.Disruption{Node: m.node, Drain: true, Back: back,
			Act: func(ctx context.Context) error { return m.act(ctx, seen) }})
	} else if err = back(ctx, nil); err == nil {
		err = m.roll.Reopen(ctx, m.node)
	}
	// Pods that must keep apart, as Rancher's do, have had nowhere to go until now. Its owner's cordon leaves them so.
	if err == nil && (!seen.live.Spec.Unschedulable || engine.Cordoned(*seen.live)) {
		err = m.awaitPods(ctx, seen, time.Time{}, m.roll.API.Pods)
	}
	if err != nil {
		return err
	}
	seen.record.Node, seen.record.Controllers = "", nil
	return seen.record.write(ctx, m.roll.API)
}

// takeOut notes what runs well now, and so has to afterwards. A workload that is broken already holds up no roll.
func (m maintenance) takeOut(ctx context.Context, seen *upkeep) error {
	if seen.record.Node == m.node.Name {
		return nil
	}
	pods, err := m.roll.API.Pods(ctx)
	if err != nil {
		return err
	}
	seen.record.Node, seen.record.Controllers = m.node.Name, kube.SoundControllers(pods, seen.live.Name)
	return seen.record.write(ctx, m.roll.API)
}

func (m maintenance) act(ctx context.Context, seen upkeep) (err error) {
	if len(seen.pending) > 0 {
		if err := m.updater.Update(ctx); err != nil {
			return err
		}
		if seen.boot, err = host.ReadBoot(ctx, m.node); err != nil {
			return err
		}
	}
	switch {
	case m.reboots(seen):
		return m.reboot(ctx, seen)
	case slices.Contains(seen.pending, "keepalived"): // its package restarts only its own unit
		return m.standDown(ctx)
	}
	return nil
}

func (m maintenance) reboot(ctx context.Context, seen upkeep) error {
	if err := kube.Retry(ctx, step.DefaultTimeout, func() error { return m.updater.RequireIdle(ctx) }); err != nil {
		return err
	}
	// An update can outlast what was found out about etcd.
	if _, err := m.roll.AwaitQuorum(ctx, engine.Disruption{Node: m.node}); err != nil {
		return err
	}
	if err := m.standDown(ctx); err != nil {
		return err
	}
	seen.record.Ended[m.node.Name] = seen.boot.ID
	if err := seen.record.write(ctx, m.roll.API); err != nil {
		return err
	}
	step.Status(ctx, "rebooting %s", m.node.Name)
	// A lost connection is the usual answer, but may also have come before the request.
	if err := host.Reboot(ctx, m.node, seen.boot.ID); err != nil && !fail.IsTransient(err) {
		return err
	}
	_, err := awaitBoot(ctx, m.node, host.RebootTime, seen.boot.ID)
	return err
}

func (m maintenance) standDown(ctx context.Context) error {
	return kube.Retry(ctx, floating.VerifyTimeout, func() error { return m.cluster.Floating().StandDown(ctx, m.node) })
}
