package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// unpackedSnapshot lies in the state directory while a restore runs, since it holds the cluster's Secrets.
const unpackedSnapshot state.File = "restore.db"

// A Restore has two operations, between which the caller prepares the nodes.
type Restore struct {
	// State puts the backup's keys in the state directory. It carries the changes of the whole restore.
	State, Cluster *Operation
}

// PlanRestore verifies the backup and the nodes before anything is stopped. The caller runs done in any case.
func PlanRestore(ctx context.Context, t *playbook.Target, path string, open func(snapshotPath string) (Verified, error)) (restore Restore, done func(), err error) {
	done = func() { _ = t.State.Remove(unpackedSnapshot) }
	read, err := open(t.State.Path(unpackedSnapshot))
	if err != nil {
		return restore, done, err
	}
	if read.provider != t.Provider {
		return restore, done, fail.Hint(fmt.Errorf("%s is of a cluster built with %s, and the provider is %s", path, read.provider, t.Provider),
			"Set provider to %s. A backup does not move between engines; docs/rke2.md says how a Rancher does.", read.provider)
	}
	var held config.Pins
	_ = json.Unmarshal(read.Files["state/"+string(state.Versions)], &held) // without them, only Kubernetes' is compared
	held.Kubernetes = read.Kubernetes
	if err := t.RequireVersions(held, "the backup"); err != nil {
		return restore, done, err
	}
	setup, err := t.Setup()
	if err == nil {
		err = checkNodes(ctx, t, read.identity)
	}
	if err != nil {
		return restore, done, err
	}
	cluster := t.Engine.Restoration(setup, engine.Backup{StateText: read.stateText, Snapshot: t.State.Path(unpackedSnapshot), Raw: read.RawSnapshot})
	changes := []step.Change{{Action: step.Update, Subject: "cluster",
		Detail:  fmt.Sprintf("rebuild it on %d nodes from the backup of %s, taken %s", len(t.Hosts), read.Cluster, read.Created.Format(time.RFC3339)),
		Confirm: "stops whatever runs on them, and loses every change to the cluster since then"}}
	left, err := cluster.Check(ctx)
	for _, name := range left {
		changes = append(changes, step.Change{Action: step.Delete, Subject: "node " + name, Detail: "it is in the backup and not in the list",
			Confirm: "the machine is not touched: switch it off if it is alive, since it holds the same keys"})
	}
	return Restore{
		State:   &Operation{Name: "restore", Changes: changes, On: t, Run: func(ctx context.Context) error { return restoreState(ctx, t, read.Backup) }},
		Cluster: &Operation{Name: "restore", On: t, Run: cluster.Run},
	}, done, err
}

// checkNodes runs the preflight with the backup's identity, so each node must be clean or of that cluster.
func checkNodes(ctx context.Context, t *playbook.Target, identity []byte) error {
	if err := t.Engine.Expect(ctx, identity); err != nil {
		return err
	}
	checks, _ := t.Preflight(ctx) // a damaged state is about to be replaced, and the other errors come again with the graph
	checks.Identity = identity
	report, err := checks.Observe(ctx)
	return errors.Join(err, report.Err())
}

func restoreState(ctx context.Context, t *playbook.Target, read *backup.Backup) error {
	for _, file := range t.BackedUp() {
		content, held := read.Files["state/"+string(file)]
		_, found, _ := t.State.Read(file)
		if file == t.Engine.StateFile() {
			identity, _ := t.Engine.Identity(ctx)
			found = identity != nil
		}
		// A file that is here is at least as good: a colleague's backup lacks the root's key.
		if held && !found {
			if err := t.State.Write(file, content); err != nil {
				return err
			}
		}
	}
	return nil
}
