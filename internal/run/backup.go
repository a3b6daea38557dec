package run

import (
	"context"
	"time"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// BackUp writes a backup to path, or to a file of its own naming if that is "", and returns the path.
func (r *Runner) BackUp(ctx context.Context, path string, recipients []age.Recipient, plain bool) (string, error) {
	err := r.operating(ctx, "backup", func(ctx context.Context, j *job) error {
		if path == "" {
			if path = j.target.Name + "-" + time.Now().UTC().Format(state.TimeLayout) + ".tar.gz"; !plain {
				path += ".age"
			}
		}
		operation, err := lifecycle.BackUp(j.target.Target, path, recipients, plain)
		if err == nil {
			_, err = j.target.Engine.Version(ctx) // without a cluster, nothing is announced and no key is made
		}
		if err == nil {
			_, err = j.apply(ctx, operation.Graph, nil)
		}
		return err
	})
	return path, err
}

// ReadBackup verifies a backup, and unpacks its snapshot. Without an identity it looks for the keys of target.
func (r *Runner) ReadBackup(
	ctx context.Context, target *playbook.Playbook, from backup.Source, identity, snapshotPath string,
) (lifecycle.Verified, error) {
	ctx, hangUpAgent := context.WithCancel(ctx)
	defer hangUpAgent()
	return lifecycle.Verify(ctx, from, r.backupKeys(ctx, target, from.Name, identity), snapshotPath)
}

// InspectBackup verifies a backup and its database, with the keys of every cluster in the input.
func (r *Runner) InspectBackup(ctx context.Context, name, identity string) (lifecycle.Inspected, error) {
	ctx, hangUpAgent := context.WithCancel(ctx)
	defer hangUpAgent()
	from := backup.File(name)
	if backups.NeedsCluster(name) {
		target, err := r.backedUpCluster()
		if err == nil {
			from, err = backups.Find(ctx, target.Target, name)
		}
		if err != nil {
			return lifecycle.Inspected{}, err
		}
	}
	return lifecycle.Inspect(ctx, from, r.backupKeys(ctx, nil, from.Name, identity))
}

// ListBackups returns those of the selected cluster, the oldest first, and where it has looked.
func (r *Runner) ListBackups(ctx context.Context) (_ []backup.Entry, places []string, _ error) {
	target, err := r.backedUpCluster()
	if err != nil {
		return nil, nil, err
	}
	entries, err := backups.List(ctx, target.Target)
	return entries, backups.Places(target.Target), err
}

// backedUpCluster reaches no machine, since backups are looked for when those are gone.
func (r *Runner) backedUpCluster() (target *playbook.Playbook, err error) {
	err = r.WithSelection(func(s *Selection) (err error) {
		target, err = s.oneOnMachines()
		return err
	})
	return target, err
}

func (r *Runner) backupKeys(
	ctx context.Context, target *playbook.Playbook, path, identity string,
) func() (*backup.Keyring, error) {
	return func() (*backup.Keyring, error) {
		if identity != "" {
			keys := &backup.Keyring{}
			return keys, r.addKeysIn(ctx, keys, identity)
		}
		return r.findKeys(ctx, target, path), nil
	}
}
