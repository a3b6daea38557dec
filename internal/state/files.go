package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// TimeLayout is the time in the name of a log, a backup or a folder that is set aside, in UTC.
const TimeLayout = "2006-01-02T150405"

// keptLogs bounds the logs of a directory that CI plans against every few minutes.
const keptLogs = 100

// WriteFile replaces a private file so that a kill leaves either the old content or the new.
func WriteFile(path string, data []byte) error {
	if err := atomicwriter.WriteFile(path, data, 0o600); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// NewLog opens the log of a run that starts now, and deletes the oldest logs.
func (d *Dir) NewLog(command string) (*os.File, error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	logs := d.Path(Logs)
	if err := os.MkdirAll(logs, 0o700); err != nil {
		return nil, err
	}
	old, err := os.ReadDir(logs)
	if err != nil {
		return nil, err
	}
	for _, entry := range old[:max(0, len(old)-keptLogs+1)] {
		_ = os.Remove(filepath.Join(logs, entry.Name())) // a log that stays does no harm
	}
	name := time.Now().UTC().Format(TimeLayout) + "-" + command + ".log"
	return os.OpenFile(filepath.Join(logs, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// Scratch returns an empty private folder for a library that insists on files. It is inside the state directory
// because it holds keys, and because the next run then clears what a killed one left. The caller holds the lock.
func (d *Dir) Scratch() (path string, remove func(), err error) {
	parent := d.Path("scratch")
	if err := errors.Join(os.RemoveAll(parent), os.MkdirAll(parent, 0o700)); err != nil {
		return "", nil, err
	}
	// A new name each time, so that a library call that was abandoned cannot write into a later one's files.
	path, err = os.MkdirTemp(parent, "")
	return path, func() { _ = os.RemoveAll(parent) }, err
}
