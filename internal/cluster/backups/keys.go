package backups

import (
	"context"
	"errors"
	"fmt"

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
	own, ownErr := stateRecipient(t)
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

func stateRecipient(t *cluster.Target) (age.Recipient, error) {
	text, found, err := t.State.Read(state.BackupKey)
	if err == nil && !found {
		if text, err = backup.NewKey(); err == nil {
			err = t.State.Write(state.BackupKey, text)
		}
	}
	if err != nil {
		return nil, err
	}
	recipient, err := backup.RecipientOf(text)
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("%s is damaged: %w", t.State.Path(state.BackupKey), err),
			"Restore it from your copy, or move it away to get a new one. Older backups then open with the SSH key.")
	}
	return recipient, nil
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

// ReplaceKey has new backups go to a new key of the state directory. The old ones stay behind it, for the old backups.
func ReplaceKey(t *cluster.Target) error {
	old, _, err := t.State.Read(state.BackupKey)
	if err != nil {
		return err
	}
	key, err := backup.NewKey()
	if err != nil {
		return err
	}
	return t.State.Write(state.BackupKey, append(key, old...))
}
