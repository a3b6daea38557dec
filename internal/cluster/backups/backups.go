// Package backups takes those of a cluster on machines: the ones that a user asks for, and the ones that come
// before whatever cannot be undone. Package backup has their format.
package backups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/secretfile"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/schedule"
)

// Files are the files of the state directory that a backup holds, each under state/. With the backup key among
// them, a directory that was restored opens the cluster's other backups again.
func Files(t *cluster.Target) []state.File {
	return []state.File{
		t.Engine.Traits().StateFile, state.Authority, state.AdminPassword, state.AdoptedCertificate, state.Versions,
		state.AirGap, state.BackupKey,
	}
}

// Take writes a snapshot of etcd with everything that is needed to use it. Without recipients the file is plain.
func Take(ctx context.Context, t *cluster.Target, path string, recipients []age.Recipient) error {
	if err := backup.RequireFree(path); err != nil {
		return err
	}
	members, err := backupMembers(ctx, t, func(damage error) error { return damage })
	if err != nil {
		return err
	}
	if err := secretfile.Hide(ctx, path); err != nil {
		return err
	}
	snapshot, err := t.Engine.Snapshot(ctx)
	if err != nil {
		return err
	}
	return errors.Join(writeBackup(t, path, members, snapshot, recipients), snapshot.Close())
}

// TakeBefore writes an encrypted backup into the state directory, ahead of something that cannot be undone, and
// reports its path. Older ones beyond backup.Kept go, except for the files in keep.
//
// Before a "restore" the cluster may be broken, empty or half restored, and the backup is of whatever is left of it.
func TakeBefore(ctx context.Context, t *cluster.Target, what string, keep ...string) error {
	automatic, err := backup.OpenAutomatic(t.State)
	if err != nil {
		return err
	}
	restore, take := what == "restore", t.Engine.Snapshot
	onDamage := func(damage error) error { return damage }
	if restore {
		if worthIt, err := hasDataToLose(ctx, t, automatic); err != nil || !worthIt {
			return err
		}
		take = t.Engine.SnapshotOrCopy
		onDamage = func(damage error) error {
			step.Warnf(ctx, "the backup before the restore leaves out a file: %v", damage)
			return nil
		}
	}
	snapshot, err := take(ctx)
	if err == nil {
		err = errors.Join(keepBackup(ctx, t, automatic, what, keep, snapshot, onDamage), snapshot.Close())
	}
	switch {
	case restore && errors.Is(err, engine.ErrNoData):
		step.Logf(ctx, "no backup is taken first, since %v", err)
	case restore && errors.Is(err, backup.ErrDamagedSnapshot):
		step.Warnf(ctx, "no backup is taken first, since it could not be restored: %v", err)
	case err != nil:
		return fmt.Errorf("taking a backup before the %s: %w", what, err)
	}
	return nil
}

// hasDataToLose is false if the state directory knows no finished cluster.
func hasDataToLose(ctx context.Context, t *cluster.Target, automatic *backup.Automatic) (bool, error) {
	restoring, err := t.Engine.Restoring()
	if restoring {
		if path := automatic.PinnedPath(); path != "" {
			step.Warnf(ctx, "a restore has begun already, so no backup is taken; the one from before is %s", path)
		}
		return false, nil
	}
	if identity, identityErr := t.Engine.Identity(ctx); identity == nil || err != nil {
		return false, errors.Join(err, identityErr)
	}
	if _, err = t.Engine.Version(ctx); errors.Is(err, engine.ErrUnfinished) {
		return false, nil
	}
	return true, err
}

func keepBackup(ctx context.Context, t *cluster.Target, automatic *backup.Automatic, what string, keep []string,
	snapshot *engine.Snapshot, onDamage func(error) error,
) error {
	// This backup lies in the state directory, so one key is enough to go on with.
	recipients, err := Recipients(ctx, t)
	if len(recipients) == 0 {
		return err
	} else if err != nil {
		step.Warnf(ctx, "%v", err)
	}
	members, err := backupMembers(ctx, t, onDamage)
	if err != nil {
		return err
	}
	path, err := automatic.Take(what, keep, func(path string) error {
		return writeBackup(t, path, members, snapshot, recipients)
	})
	if path != "" {
		step.Announce(ctx, step.Change{Action: step.Create, Subject: path, Detail: "a backup, before the " + what})
	}
	return err
}

// Unpin is called once a run has brought the cluster to its configuration. Until then, the backup from
// before the first attempt outlasts any number of further ones.
func Unpin(t *cluster.Target) error {
	automatic, err := backup.OpenAutomatic(t.State)
	if err != nil {
		return err
	}
	return automatic.Unpin()
}

// backupMembers returns all but the snapshot.
// A damaged file is left out if onDamage returns nil, but never the engine's.
func backupMembers(ctx context.Context, t *cluster.Target, onDamage func(error) error) ([]backup.Member, error) {
	summary, err := json.MarshalIndent((&config.Config{Clusters: []*config.Cluster{t.Cluster}}).Summary(), "", "  ")
	if err != nil {
		return nil, err
	}
	files, err := backedUpFiles(ctx, t, onDamage)
	members := []backup.Member{backup.MemberOf("config/resolved.json", summary)}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		members = append(members, backup.MemberOf(name, files[name]))
	}
	return members, err
}

func memberOf(file state.File) string { return "state/" + string(file) }

// backedUpFiles returns the configuration file and those of the state directory, by their names as members.
func backedUpFiles(ctx context.Context, t *cluster.Target, onDamage func(error) error) (map[string][]byte, error) {
	files := map[string][]byte{}
	if text := t.Configuration; len(text) > 0 {
		files[schedule.ConfigMember] = text
	}
	for _, file := range Files(t) {
		content, found, err := t.State.Read(file)
		if found {
			if damage := cluster.CheckStateFile(ctx, file, content); damage != nil {
				err = t.State.Damaged(file, damage)
			} else {
				files[memberOf(file)] = content
			}
		}
		// A damaged backup key is reported where it is needed, and is no reason to go without a backup.
		if err != nil && file != state.BackupKey && (file == t.Engine.Traits().StateFile || onDamage(err) != nil) {
			return nil, err
		}
	}
	return files, nil
}

func writeBackup(t *cluster.Target, path string, members []backup.Member, snapshot *engine.Snapshot, recipients []age.Recipient) error {
	data := backup.Member{Name: backup.Snapshot, Size: snapshot.Size, SHA256: snapshot.SHA256, Content: snapshot}
	err := backup.Write(path, backup.Manifest{
		Cluster: t.Name, Created: time.Now().UTC().Truncate(time.Second),
		Kubernetes: snapshot.Kubernetes, RawSnapshot: snapshot.Raw,
		Members: append(members, data),
	}, recipients)
	if errors.Is(err, backup.ErrDamagedSnapshot) {
		return fail.Hint(err, "`bootstrap status` shows etcd's health. Check the disks of its nodes.")
	}
	return err
}
