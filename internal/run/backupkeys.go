package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh/sshconfig"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// addKeysIn reads the file that --identity names.
func (r *Runner) addKeysIn(ctx context.Context, keys *backup.Keyring, path string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if keys.AddFile(path) == nil {
		return nil
	}
	found := r.sshKeys(ctx, path)
	if len(found) == 0 {
		return fmt.Errorf("%s holds no age or SSH private key that can be read", path)
	}
	keys.AddSSH(ctx, found)
	return nil
}

// findKeys gathers whatever may open the backup at path, with those that need no passphrase first. A place that
// has no key is no error.
func (r *Runner) findKeys(ctx context.Context, target *playbook.Playbook, path string) *backup.Keyring {
	targets := []*playbook.Playbook{target}
	if target == nil {
		targets = r.everyTarget()
	}
	keys := &backup.Keyring{}
	for _, file := range r.keyFiles(targets, path) {
		_ = keys.AddFile(file)
	}
	_ = r.addKeysOfEnvironment(ctx, keys)
	r.addSSHKeysInUse(ctx, keys, targets)
	return keys
}

// everyTarget returns none for input that describes no cluster. They have not connected to anything.
func (r *Runner) everyTarget() (targets []*playbook.Playbook) {
	_ = r.WithSelection(func(s *Selection) error {
		targets = s.Targets
		return nil
	})
	return targets
}

func (r *Runner) addSSHKeysInUse(ctx context.Context, keys *backup.Keyring, targets []*playbook.Playbook) {
	for _, t := range targets {
		for _, node := range t.Hosts {
			keys.AddSSH(ctx, node.SSH.Keys(ctx))
		}
	}
	for _, file := range r.Input.Variables["ssh_key_path"] {
		keys.AddSSH(ctx, r.sshKeys(ctx, file))
	}
	keys.AddSSH(ctx, r.sshKeys(ctx, ""))
}

// keyFiles includes the keys of other names in the same folder, since a cluster can be restored under a new name.
func (r *Runner) keyFiles(targets []*playbook.Playbook, path string) (files []string) {
	folders := []string{"."}
	for _, folder := range r.Input.Variables["working_dir"] {
		folders = append(folders, sshconfig.ExpandHome(folder))
	}
	for _, t := range targets {
		folders = append(folders, t.State.WorkingDir())
	}
	for _, folder := range folders {
		files = append(files, state.BackupKeys(folder)...)
	}
	// An automatic backup lies in a state directory, wherever that has been moved to.
	if whole, err := filepath.Abs(path); err == nil && filepath.Base(filepath.Dir(whole)) == string(state.Backups) {
		files = append(files, filepath.Join(whole, "..", "..", string(state.BackupKey)))
	}
	if spare, err := backup.SpareKeyPath(); err == nil {
		files = append(files, spare)
	}
	return files
}

// sshKeys returns the key in a file, or without one those in the usual places and in the agent.
func (r *Runner) sshKeys(ctx context.Context, path string) []ssh.UserKey {
	options := ssh.Options{Passphrase: r.getenv("BOOTSTRAP_SSH_PASSPHRASE")}
	if r.Out.Hide(options.Passphrase); r.Out.CanAsk() {
		options.AskSecret = r.Out.AskSecret
	}
	pool := ssh.NewPool(options)
	defer pool.Close()
	return pool.Keys(ctx, path)
}
