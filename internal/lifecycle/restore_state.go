package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// begin puts the backup's files in the state directory, all but the engine's own, which the engine writes next.
// A file that they displace is kept in a folder beside them.
func (r *Restore) begin(ctx context.Context) error {
	t := r.Target
	identity, _ := t.Engine.Identity(ctx) // a damaged state is displaced too
	sameCluster := bytes.Equal(identity, r.From.identity)
	if err := cmp.Or(t.Engine.BeginRestore(), t.State.Remove(state.Rekey)); err != nil {
		return err
	}
	if err := removeMark(ctx, t.Target); err != nil {
		return err
	}
	if !r.inPlace {
		if err := errors.Join(t.ForgetUnlisted(), t.RecordListed(ctx, t.Hosts)); err != nil {
			return err
		}
	}
	files := restoredFiles{dir: t.State, sameCluster: sameCluster, aside: t.State.Path(state.File("displaced-" + time.Now().UTC().Format(state.TimeLayout)))}
	for _, file := range backups.Files(t.Target) {
		var err error
		switch content := r.From.Files["state/"+string(file)]; {
		case file == t.Engine.Traits().StateFile, file == state.Versions:
		case file == state.BackupKey:
			err = files.addBackupKeys(ctx, content)
		case file == state.Authority && content != nil:
			err = t.Certificate.TakeUpText(content) // either side may have the root's key, or the newer intermediate
		default:
			err = files.put(ctx, file, content)
		}
		if err != nil {
			return err
		}
	}
	if !sameCluster {
		if err := files.put(ctx, t.Engine.Traits().StateFile, nil); err != nil {
			return err
		}
	}
	return t.RestorePins()
}

type restoredFiles struct {
	dir   *state.Dir
	aside string
	// sameCluster says that the directory is of the backup's cluster, so that a file which the backup lacks may stay.
	sameCluster bool
}

// put gives a file the backup's content, which is nil if the backup lacks it.
func (f restoredFiles) put(ctx context.Context, file state.File, content []byte) error {
	present, err := os.ReadFile(f.dir.Path(file))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case bytes.Equal(present, content), content == nil && f.sameCluster:
		return nil
	default:
		kept := filepath.Join(f.aside, string(file))
		if err := errors.Join(os.MkdirAll(f.aside, 0o700), os.Rename(f.dir.Path(file), kept)); err != nil {
			return err
		}
		step.Warnf(ctx, "%s is not the backup's, and is kept as %s", file, kept)
	}
	if content == nil {
		return f.dir.Remove(file) // a shared state would otherwise bring it back
	}
	return f.dir.Write(file, content)
}

// addBackupKeys keeps the directory's own key first, since the backup from before the restore is encrypted for it.
func (f restoredFiles) addBackupKeys(ctx context.Context, keys []byte) error {
	all, _, _ := f.dir.Read(state.BackupKey)
	if _, unusable := backup.RecipientOf(all); unusable != nil {
		return f.put(ctx, state.BackupKey, keys)
	}
	for key := range bytes.Lines(keys) {
		if !bytes.Contains(all, key) {
			all = slices.Concat(bytes.TrimSpace(all), []byte("\n"), key)
		}
	}
	return f.dir.Write(state.BackupKey, all)
}
