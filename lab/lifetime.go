package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// claim takes the lab's name. The process holds a lock on the file "owner" for as long as it
// lives, which is how the leftovers of a killed test run are told from a lab in use.
func (l *Lab) claim(options Options) error {
	claims := flock.New(l.cache.Path("run.lock"))
	if err := claims.Lock(); err != nil {
		return err
	}
	defer func() { _ = claims.Close() }()
	if err := errors.Join(os.MkdirAll(l.cache.Path("run"), 0o755), l.clearAbandoned()); err != nil {
		return err
	}
	if err := os.Mkdir(l.path(), 0o755); err != nil {
		return fmt.Errorf("lab %q is already up: %w", l.Name, err)
	}
	if !options.Keep {
		l.owner = flock.New(l.path("owner"))
		if err := l.owner.Lock(); err != nil {
			return err
		}
	}
	content, err := json.Marshal(options)
	return errors.Join(err, os.WriteFile(l.path("options.json"), content, 0o644))
}

func (l *Lab) clearAbandoned() error {
	owners, err := filepath.Glob(l.cache.Path("run", "*", "owner"))
	for _, path := range owners {
		owner := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if free, _ := owner.TryLock(); free {
			abandoned := Lab{Name: filepath.Base(filepath.Dir(path)), cache: l.cache, owner: owner}
			err = errors.Join(err, abandoned.Down())
		}
	}
	return err
}

// Down ends the lab's processes and removes its networks and disks. Calling it again does nothing.
func (l *Lab) Down() error {
	ctx := context.Background()
	namespaces, err := filepath.Glob(l.namespaceFile("*"))
	if err != nil {
		return err
	}
	if err := retry(ctx, func() error { return errors.Join(endProcesses(ctx, namespaces), l.removeCgroups()) }); err != nil {
		return fmt.Errorf("stopping lab %s: %w", l.Name, err)
	}
	for _, namespace := range namespaces {
		err = errors.Join(err, run(ctx, "", "ip", "netns", "delete", filepath.Base(namespace)))
	}
	err = errors.Join(err, os.RemoveAll("/etc/netns/"+l.namespace("laptop")), l.removeFiles())
	if l.owner != nil {
		err = errors.Join(err, l.owner.Close())
	}
	return err
}

// removeFiles takes the disks first, so that a removal cut short is still found and finished.
func (l *Lab) removeFiles() error {
	entries, _ := os.ReadDir(l.path())
	for _, entry := range entries {
		if entry.IsDir() {
			if err := os.RemoveAll(l.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(l.path())
}

// endProcesses kills what runs in the namespaces, and fails if anything did. A machine's
// containers have other networks, but the kernel ends them with the machine's process 1.
func endProcesses(ctx context.Context, namespaces []string) error {
	var running []int
	for _, namespace := range namespaces {
		output, err := exec.CommandContext(ctx, "ip", "netns", "pids", filepath.Base(namespace)).Output()
		if err != nil {
			return fmt.Errorf("listing the processes of %s: %w", namespace, err)
		}
		for field := range strings.FieldsSeq(string(output)) {
			// This process shows up while it dials from the laptop.
			if pid, err := strconv.Atoi(field); err == nil && pid != os.Getpid() {
				running = append(running, pid)
				kill(pid)
			}
		}
	}
	if len(running) > 0 {
		return fmt.Errorf("processes %v are still running", running)
	}
	return nil
}

// kill has no error to report: the caller looks again for what is left.
func kill(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill()
		_ = process.Release()
	}
}

func (l *Lab) removeCgroups() error {
	unified, _ := filepath.Glob("/sys/fs/cgroup/" + l.namespace("*"))
	legacy, _ := filepath.Glob("/sys/fs/cgroup/*/" + l.namespace("*"))
	var groups []string
	for _, top := range slices.Concat(unified, legacy) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
	}
	for _, group := range slices.Backward(groups) {
		if err := os.Remove(group); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
