package rke2

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// snapshotFile is where a snapshot waits on a node, on its way to or from the laptop.
const snapshotFile = dataDir + "/bootstrap-transfer/etcd.db"

// Snapshot asks the first healthy member. When the certificates have expired, it copies a member's database.
func (d driver) Snapshot(ctx context.Context) (*engine.Snapshot, error) {
	stored, err := d.loadBuilt()
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, node := range d.WithRole(config.RoleEtcd) {
		step.Status(ctx, "taking a snapshot on %s", node.Name)
		seen, err := snapshotOn(ctx, node, stored.Token)
		if err == nil {
			snapshot := engine.SnapshotAt(ctx, node, snapshotFile)
			snapshot.Size, snapshot.SHA256, snapshot.Kubernetes = seen.Int("size"), seen.Get("sha256"), stored.Version
			return snapshot, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", node.Name, err))
	}
	return nil, fail.Hint(fmt.Errorf("no etcd member gives a snapshot: %w", errors.Join(errs...)), "`bootstrap status` shows their health.")
}

func snapshotOn(ctx context.Context, node host.Node, t token) (host.Lines, error) {
	m, err := inspect(ctx, node)
	method := "save"
	switch {
	case err != nil:
		return nil, err
	case m.identity() != t.identity():
		return nil, errors.New("it is no node of this cluster")
	case m.expired():
		method = "copy"
	case m.etcdFault != nil: // a member that has lost its peers still gives a snapshot, of stale data
		return nil, m.etcdFault
	}
	return run(ctx, node, script("snapshot", method, "describe"), map[string]string{"file": snapshotFile})
}
