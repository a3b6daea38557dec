package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

// Lock keeps a second run out of this directory. The system releases it when the process dies, however it dies.
func (d *Dir) Lock() (release func(), err error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(LockFile))
	taken, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", d.Root(), err)
	}
	if !taken {
		return nil, fail.Hint(fmt.Errorf("another bootstrap is already running in %s", d.Root()),
			"Wait for it to end, then run this again. Nothing was changed.")
	}
	return func() { _ = lock.Unlock() }, nil
}

// HolderID identifies this directory on this computer. Whoever holds Lock knows that a remote lock
// with this id belongs to a dead run. It is derived and not stored, so that a copy of the directory has another.
func (d *Dir) HolderID() (string, error) {
	computer, err := os.Hostname()
	if err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(d.Root())
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(computer + "\x00" + path))
	return hex.EncodeToString(sum[:8]), nil
}
