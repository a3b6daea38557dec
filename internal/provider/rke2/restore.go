package rke2

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A restoration resets the first server to the snapshot, and lets the other nodes join it as they would a new cluster.
type restoration struct {
	kubernetes
	backup engine.Backup
}

func (d driver) Restoration(with provider.Setup, from engine.Backup) engine.Restoration {
	return restoration{kubernetes{d, with}, from}
}

// observe looks at the nodes as the backup's cluster would.
func (r restoration) observe(ctx context.Context) (*observation, error) {
	old, err := parseRecord(r.backup.StateText)
	if err != nil {
		return nil, fmt.Errorf("the backup's %s: %w", StateFile, err)
	}
	old.dropRekey()
	o, err := r.blank(old)
	if err != nil {
		return nil, err
	}
	if o.machines, err = r.inspectAll(ctx, old); err != nil {
		return nil, err
	}
	o.planNames(r.APINames)
	return o, errors.Join(o.refuseMachines(), o.checkFixed(old.Fixed), old.APINames.Check())
}

func (r restoration) Check(ctx context.Context) (left []string, err error) {
	o, err := r.observe(ctx)
	if err != nil {
		return nil, err
	}
	for _, known := range o.stored.Nodes {
		if !slices.ContainsFunc(o.machines, func(m *machine) bool { return m.InternalAddress == known.InternalAddress }) {
			left = append(left, known.Name)
		}
	}
	return left, nil
}

func (r restoration) Run(ctx context.Context) error {
	o, err := r.observe(ctx)
	if err != nil {
		return err
	}
	roll, first := rollout{r.kubernetes, o}, o.machines.servers()[0]
	// Nothing is stopped until the release and the snapshot lie ready.
	if err := parallel.Together(ctx, roll.stageAll, func(ctx context.Context) error { return r.backup.Upload(ctx, first.Node, snapshotFile) }); err != nil {
		return err
	}
	if err := r.backup.Begin(); err != nil {
		return err
	}
	// An adopted node that has no file of ours yet is known by its CA, which is about to go.
	if err := parallel.EachDo(ctx, o.machines, func(ctx context.Context, m *machine) error { return o.workOn(m).replaceSettings(ctx, m) }); err != nil {
		return err
	}
	added := o.newMachines()
	o.stored.Nodes, o.stored.APINames = nil, o.kept
	for _, m := range o.machines {
		o.stored.Nodes = append(o.stored.Nodes, memberOf(m.Node.Node, false))
	}
	if err := r.save(o.stored); err != nil {
		return err
	}
	step.Status(ctx, "taking Kubernetes off the nodes")
	if err := parallel.EachDo(ctx, o.machines, clearOut); err != nil {
		return err
	}
	step.Status(ctx, "restoring etcd's data on %s", first.Name)
	if err := roll.reset(ctx, first); err != nil {
		return err
	}
	if err := roll.start(ctx, machines{first}); err != nil {
		return err
	}
	if err := roll.rejoin(ctx, first); err != nil {
		return err
	}
	if err := engine.AwaitJoined(ctx, r.API, added); err != nil {
		return err
	}
	return r.EndRestore()
}

// newMachines are those whose Nodes do not come back with the snapshot. The others register no taints.
func (o *observation) newMachines() (added []host.Node) {
	for _, m := range o.machines {
		if o.stored.member(m.InternalAddress) == nil {
			added = append(added, m.Node)
		}
	}
	return added
}

// rejoin brings the other nodes into a cluster that has just been reset. No Secret can be counted on to change
// before they are there: Rancher's webhook guards all of them, and its one pod may have nowhere to run.
func (r rollout) rejoin(ctx context.Context, first *machine) error {
	forgotten, err := r.forgetOldNodes(ctx, first)
	if err != nil {
		return err
	}
	err = kube.Retry(ctx, step.DefaultTimeout, func() (err error) {
		r.live, err = readCharts(ctx, r.API)
		return err
	})
	if err != nil {
		return err
	}
	r.planCharts()
	if err := r.run(ctx); err != nil {
		return err
	}
	// The first server's Canal has started with the snapshot's choice of address.
	if r.nodes, err = engine.RetryNodes(ctx, r.API, step.DefaultTimeout); err != nil {
		return err
	}
	if err := r.restartCanal(ctx); err != nil {
		return err
	}
	for _, name := range forgotten {
		if !slices.Contains(r.machines.names(), name) {
			dropPassword(ctx, r.API, name)
		}
	}
	return nil
}

func clearOut(ctx context.Context, m *machine) error {
	if _, err := runLocked(ctx, m.Node, script("wipe", "stop_everything", "forget_cluster"), nil); err != nil {
		return fmt.Errorf("taking Kubernetes off %s: %w", m.Name, err)
	}
	return m.refresh(ctx)
}

// reset relies on no server having data, so that this one's config.yaml names none to join: RKE2 would refuse the reset.
func (r rollout) reset(ctx context.Context, m *machine) error {
	if _, err := r.workOn(m).do(ctx, m, r.firstStart(m)...); err != nil {
		return err
	}
	// It takes no lock: the next attempt stops a reset instead of waiting for it.
	_, err := run(ctx, m.Node, script("restore"), map[string]string{"file": snapshotFile})
	if _, ran := errors.AsType[*ssh.ExitError](err); ran {
		return r.token.unitError(ctx, m, "rke2-restore", "failed", "restore")
	} else if err != nil {
		return err
	}
	return m.refresh(ctx)
}

// forgetOldNodes deletes the Nodes that came with the snapshot and are no listed machine, or one at another address,
// so that their pods start elsewhere. It returns their names.
func (r rollout) forgetOldNodes(ctx context.Context, running *machine) ([]string, error) {
	nodes, err := engine.RetryNodes(ctx, r.API, step.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	old := slices.DeleteFunc(nodes, func(node corev1.Node) bool {
		return running.is(node) || slices.ContainsFunc(r.machines, func(m *machine) bool {
			return m.is(node) && engine.InternalIP(node) == m.InternalAddress
		})
	})
	return parallel.Each(ctx, old, func(ctx context.Context, node corev1.Node) (string, error) {
		if err := r.API.ForgetNode(ctx, node.Name); err != nil {
			return "", err
		}
		// This matters only if the old machine had a password before bootstrap came.
		_ = deletePassword(ctx, r.API, node.Name)
		return node.Name, awaitGone(ctx, r.API, node.Name)
	})
}
