package playbook

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// BackedUp are the files of the state directory that a backup holds, each under state/.
func (t *Target) BackedUp() []state.File {
	return []state.File{t.Engine.StateFile(), state.Authority, state.AdminPassword, state.AdoptedCertificate, state.Versions}
}

// BackUp writes a snapshot of etcd with everything that is needed to use it.
func (t *Target) BackUp(ctx context.Context, path string, recipients []age.Recipient) error {
	summary, err := json.MarshalIndent((&config.Config{Clusters: []*config.Cluster{t.Cluster}}).Summary(), "", "  ")
	if err != nil {
		return err
	}
	members := []backup.Member{backup.MemberOf("config/resolved.json", summary)}
	if text := t.around.Configuration; len(text) > 0 {
		members = append(members, backup.MemberOf("config/"+config.DefaultFile, text))
	}
	for _, file := range t.BackedUp() {
		content, found, err := t.State.Read(file)
		if err != nil {
			return err
		} else if found {
			members = append(members, backup.MemberOf("state/"+string(file), content))
		}
	}
	snapshot, err := t.Engine.Snapshot(ctx)
	if err != nil {
		return err
	}
	members = append(members, backup.Member{Name: backup.Snapshot, Size: snapshot.Size, SHA256: snapshot.SHA256, Content: snapshot})
	manifest := backup.Manifest{Cluster: t.Name, Created: time.Now().UTC().Truncate(time.Second), Kubernetes: snapshot.Kubernetes, RawSnapshot: snapshot.Raw, Members: members}
	return errors.Join(backup.Write(path, manifest, recipients), snapshot.Close())
}

// BackUpBefore writes a backup into the state directory, ahead of something that could go wrong.
func (t *Target) BackUpBefore(ctx context.Context, what string, _ ...string) error {
	folder := t.State.Path(state.Backups)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	path := filepath.Join(folder, time.Now().UTC().Format("2006-01-02T150405")+"-before-"+what+".tar.gz")
	step.Logf(ctx, "backing up to %s", path)
	return t.BackUp(ctx, path, nil)
}
