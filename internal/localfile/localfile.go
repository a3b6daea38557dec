// Package localfile is the step kind for files that a run leaves on this computer.
package localfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/moby/sys/atomicwriter"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A File is what a path should hold.
type File struct {
	Path    string
	Content []byte
	Mode    fs.FileMode
	// Mark, if set, is a part of Content. A file without it is someone else's, and replacing it needs confirmation.
	Mark string
}

// Files is a step that keeps the files that it returns. Their contents may be secret, and are never shown.
type Files func(ctx context.Context) ([]File, error)

// A Stale file is missing or differs.
type Stale struct {
	File
	exists, foreign bool
}

// Observe compares each file with what it should hold.
func (f Files) Observe(ctx context.Context) (stale []Stale, err error) {
	wanted, err := f(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range wanted {
		content, readErr := os.ReadFile(file.Path)
		info, statErr := os.Stat(file.Path)
		switch err := cmp.Or(readErr, statErr); {
		case errors.Is(err, fs.ErrNotExist):
			stale = append(stale, Stale{File: file})
		case err != nil:
			return nil, fail.Hint(err, "Make it a file that you can read and write, or move it away.")
		case !bytes.Equal(content, file.Content) || info.Mode().Perm() != file.Mode && runtime.GOOS != "windows":
			stale = append(stale, Stale{file, true, !bytes.Contains(content, []byte(file.Mark))})
		}
	}
	return stale, nil
}

// Diff names the files.
func (Files) Diff(stale []Stale) (diff step.Diff, err error) {
	for _, file := range stale {
		change := step.Change{Action: step.Create, Subject: file.Path}
		if file.exists {
			change.Action = step.Update
		}
		if file.foreign {
			change.Confirm = "replaces a file that bootstrap did not write"
		}
		diff.Changes = append(diff.Changes, change)
	}
	return diff, nil
}

// Apply replaces each file atomically.
func (Files) Apply(_ context.Context, stale []Stale) error {
	for _, file := range stale {
		err := os.MkdirAll(filepath.Dir(file.Path), 0o755)
		if err == nil {
			err = atomicwriter.WriteFile(file.Path, file.Content, file.Mode)
		}
		if err != nil {
			return fail.Hint(err, "Give a folder that you can write to.")
		}
	}
	return nil
}
