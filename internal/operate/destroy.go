package operate

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Destroy plans taking the cluster off every machine that holds its CA. The state goes last, through the returned
// function, which the caller runs once it has closed the log and released the locks.
func Destroy(ctx context.Context, t *playbook.Target) (operation *Operation, dropState func() error, err error) {
	known, unknown, err := members(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	nodes := slices.Concat(known, unknown)
	owned, errs := make([]bool, len(nodes)), make([]error, len(nodes))
	var group sync.WaitGroup
	for i, node := range nodes {
		group.Go(func() { owned[i], errs[i] = t.Engine.Owns(ctx, node) })
	}
	group.Wait()

	var ours []host.Node
	var changes []step.Change
	for i, node := range nodes {
		if errs[i] != nil {
			step.Warnf(ctx, "%s is left as it is, since it cannot be reached: %v", node.Name, errs[i])
		} else if owned[i] {
			ours = append(ours, node)
			changes = append(changes, step.Change{Action: step.Delete, Subject: "Kubernetes on " + node.Name,
				Detail: "its containers, pods, keys, etcd data and snapshots", Confirm: "every workload and all cluster data are lost"})
		}
	}
	stateChange := step.Change{Action: step.Delete, Subject: t.State.Root(), Detail: "with its keys and backups, and the kubeconfig", Confirm: "they exist nowhere else"}
	drop := func() error { return os.RemoveAll(t.State.Root()) }
	if errors.Join(errs...) != nil {
		// A machine that does not answer may be alive, and then these keys are the only way into it.
		aside := t.State.Root() + ".destroyed-" + time.Now().UTC().Format("2006-01-02T150405")
		stateChange.Detail, stateChange.Confirm = "moved to "+aside+", since not every machine answered", "bootstrap forgets the cluster"
		drop = func() error { return os.Rename(t.State.Root(), aside) }
	}
	operation = &Operation{Name: "destroy", Changes: append(changes, stateChange), On: t.With(ours), Run: func(ctx context.Context) error {
		var wipes errgroup.Group
		for _, node := range ours {
			wipes.Go(func() error { return t.Engine.Wipe(ctx, node) })
		}
		return wipes.Wait()
	}}
	return operation, func() error { return errors.Join(os.RemoveAll(t.State.KubeconfigPath()), drop()) }, nil
}
