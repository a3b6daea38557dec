package rke

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed snapshot.sh
var snapshotScript string

const (
	// snapshotFile is where a snapshot waits on a node, on its way to or from the laptop.
	snapshotFile = "/opt/rke/bootstrap-transfer/etcd.db"
	// pieceSize bounds the memory that a download needs.
	pieceSize = 16 << 20
)

// A Snapshot is etcd's data on a node. Reading it downloads it, and Close deletes it there.
type Snapshot struct {
	Size   int64
	SHA256 string
	// Raw means a copy of the database file, which lacks the checksum that etcd adds to a snapshot.
	Raw bool
	// Kubernetes is the version that the cluster was last brought to.
	Kubernetes string

	ctx    context.Context
	node   host.Node
	piece  bytes.Reader
	offset int64
}

// Snapshot asks the first healthy etcd member. It calls etcdctl and not RKE, whose snapshots stay on the nodes.
// When the certificates have expired no member may answer, and then its file is copied.
func (e *Engine) Snapshot(ctx context.Context) (*Snapshot, error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{ctx: ctx, Kubernetes: stored.CurrentState.RancherKubernetesEngineConfig.Version}
	env := map[string]string{"file": snapshotFile}
	if _, end := earliest(stored.CurrentState.CertificatesBundle); expired(end) {
		env["or_copy"] = "yes"
	}
	var errs []error
	for _, node := range e.WithRole(config.RoleEtcd) {
		step.Status(ctx, "taking a snapshot on %s", node.Name)
		ours, err := e.Owns(ctx, node)
		if err == nil && !ours {
			err = errors.New("it is no node of this cluster")
		}
		var seen host.Lines
		if err == nil {
			seen, err = node.Query(ctx, ssh.Command{Script: snapshotScript, Env: env, Root: true})
		}
		if err == nil {
			snapshot.node, snapshot.Size, snapshot.SHA256, snapshot.Raw = node, seen.Int("size"), seen.Get("sha256"), seen.Has("raw")
			return snapshot, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", node.Name, err))
	}
	return nil, fail.Hint(fmt.Errorf("no etcd member gives a snapshot: %w", errors.Join(errs...)), "`bootstrap status` shows their health.")
}

func (s *Snapshot) Read(p []byte) (int, error) {
	if s.piece.Len() == 0 && s.offset < s.Size {
		result, err := s.node.SSH.Run(s.ctx, ssh.Command{Root: true, Script: `dd if="$file" bs="$size" skip="$piece" count=1 iflag=fullblock 2>/dev/null`,
			Env: map[string]string{"file": snapshotFile, "size": strconv.Itoa(pieceSize), "piece": strconv.FormatInt(s.offset/pieceSize, 10)}})
		if err != nil {
			return 0, err
		}
		if len(result.Stdout) == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		s.piece.Reset(result.Stdout)
		s.offset += int64(len(result.Stdout))
		step.Progress(s.ctx, "downloading the snapshot", s.offset, s.Size)
	}
	return s.piece.Read(p)
}

// Close deletes the snapshot from the node.
func (s *Snapshot) Close() error {
	_, err := s.node.SSH.Run(s.ctx, ssh.Command{Script: `rm -f "$file"`, Env: map[string]string{"file": snapshotFile}, Root: true})
	return err
}
