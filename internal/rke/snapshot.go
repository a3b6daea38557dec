package rke

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed snapshot.sh
var snapshotScript string

// snapshotFile is where a snapshot waits on a node, on its way to or from the laptop.
const snapshotFile = "/opt/rke/bootstrap-transfer/etcd.db"

// Snapshot asks the first healthy etcd member. It calls etcdctl and not RKE, whose snapshots stay on the nodes.
// When the certificates have expired no member may answer, and then its file is copied.
func (e *Engine) Snapshot(ctx context.Context) (*engine.Snapshot, error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return nil, err
	}
	env := map[string]string{"file": snapshotFile}
	if _, end := engine.Earliest(certificatesIn(stored.CurrentState.CertificatesBundle)); time.Now().After(end) {
		env["or_copy"] = "yes"
	}
	var errs []error
	for _, node := range e.WithRole(config.RoleEtcd) {
		step.Status(ctx, "taking a snapshot on %s", node.Name)
		ours, err := e.shared().Owns(ctx, node)
		if err == nil && !ours {
			err = errors.New("it is no node of this cluster")
		}
		var seen host.Lines
		if err == nil {
			seen, err = node.Query(ctx, ssh.Command{Script: snapshotScript, Env: env, Root: true})
		}
		if err == nil {
			snapshot := engine.SnapshotAt(ctx, node, snapshotFile)
			snapshot.Kubernetes = stored.CurrentState.RancherKubernetesEngineConfig.Version
			snapshot.Size, snapshot.SHA256, snapshot.Raw = seen.Int("size"), seen.Get("sha256"), seen.Has("raw")
			return snapshot, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", node.Name, err))
	}
	return nil, fail.Hint(fmt.Errorf("no etcd member gives a snapshot: %w", errors.Join(errs...)), "`bootstrap status` shows their health.")
}
