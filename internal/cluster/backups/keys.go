package backups

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Recipients returns, for one backup, two keys that are not lost together: the state directory's, and the SSH
// key in use or else the user's spare key. If only one is to be had, it comes with an error.
// The recipients of the scheduled backups are added.
func Recipients(ctx context.Context, t *cluster.Target) ([]age.Recipient, error) {
	own, ownErr := stateRecipient(t.State, t.Engine.RekeyedAt(ctx))
	others, err := secondRecipients(ctx, t)
	if t.Backups != nil {
		team, _ := backup.ParseRecipients(t.Backups.Recipients) // the configuration has been checked
		others = append(others, team...)
	}
	if ownErr != nil {
		return others, ownErr
	}
	return append([]age.Recipient{own}, others...), err
}

// stateRecipient makes a key at the first backup, and another at the first after each rekey, whichever folder has made that:
// whoever left may have this folder's key too. The old ones stay behind it, for the old backups.
func stateRecipient(dir *state.Dir, rekeyed time.Time) (age.Recipient, error) {
	text, found, err := dir.Read(state.BackupKey)
	if err != nil {
		return nil, err
	}
	if _, err := backup.RecipientOf(text); err != nil && found {
		return nil, fail.Hint(fmt.Errorf("%s is damaged: %w", dir.Path(state.BackupKey), err),
			"Restore it from your copy, or move it away to get a new one. Older backups then open with the SSH key.")
	}
	var heading []byte
	if !rekeyed.IsZero() {
		heading = fmt.Appendf(nil, "# for the cluster's keys of %s\n", rekeyed.UTC().Format(time.RFC3339))
	}
	if !found || !bytes.HasPrefix(text, heading) {
		key, err := backup.NewKey()
		if err != nil {
			return nil, err
		}
		text = slices.Concat(heading, key, text)
		if err := dir.Write(state.BackupKey, text); err != nil {
			return nil, err
		}
	}
	return backup.RecipientOf(text)
}

func secondRecipients(ctx context.Context, t *cluster.Target) ([]age.Recipient, error) {
	ctx, hangUpAgent := context.WithCancel(ctx)
	defer hangUpAgent()
	key, err := loginKey(ctx, t)
	if err != nil {
		return nil, err
	}
	recipients, unreliable := backup.SSHRecipients(key)
	if unreliable == nil {
		return recipients, nil
	}
	problem := fmt.Errorf("the SSH key %s may not be able to open the backup: %w", key, unreliable)
	spare, path, err := backup.SpareRecipient(ctx)
	if err != nil {
		return recipients, fail.Hint(fmt.Errorf("%w. No spare key can be kept either: %w", problem, err),
			"Give --recipient with a key that you keep apart from the state directory; age-keygen makes one.")
	}
	step.Warnf(ctx, "%v. Without the state directory it opens with %s: keep a copy of that", problem, path)
	return append(recipients, spare), nil
}

// loginKey is that of the first etcd node that answers.
func loginKey(ctx context.Context, t *cluster.Target) (ssh.UserKey, error) {
	errs := []error{errors.New("no etcd node accepts an SSH key")}
	for _, node := range t.Engine.WithRole(config.RoleEtcd) {
		key, err := node.SSH.LoginKey(ctx)
		if err == nil {
			return key, nil
		}
		errs = append(errs, err)
	}
	return ssh.UserKey{}, errors.Join(errs...)
}
