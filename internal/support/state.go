package support

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const (
	runLogs = 20
	// maxStateBytes passes over a copy of etcd's database.
	maxStateBytes = 16 << 20
)

// gatherState takes the newest run logs and the stored versions. The other files are only searched for secrets.
func gatherState(ctx context.Context, f *folder, c Cluster) {
	f.add(ctx, "secrets", func(context.Context) ([]byte, error) { return nil, learnState(f.secrets, c) })
	f.add(ctx, string(state.Versions), func(context.Context) ([]byte, error) {
		text, _, err := c.State.Read(state.Versions)
		return text, err
	})
	entries, err := os.ReadDir(c.State.Path(state.Logs))
	if err = unlessAbsent(err); err != nil {
		f.keep("logs", nil, 0, err)
	}
	var logs []log
	for _, entry := range entries[max(0, len(entries)-runLogs):] {
		logs = append(logs, log{fileName("logs", entry.Name()), func(context.Context) ([]byte, error) {
			return os.ReadFile(filepath.Join(c.State.Path(state.Logs), entry.Name()))
		}})
	}
	f.addLogs(ctx, logs)
}

// learnState takes a file for a secret unless it is known to be none, so that a new sort of file is safe.
func learnState(secrets *scrubber, c Cluster) error {
	public := []state.File{state.ClusterID, state.ImportedClusterID, state.KnownHosts, state.Versions, state.Cloud,
		state.Restoring, state.LockFile, state.AddonsOwner, state.BegunPlan, state.Upgrade}
	documents := []string{c.Kubeconfig, string(c.Config.Certificate.KeyFile)}
	if given := c.Config.KubeConfig; given != nil {
		documents = append(documents, string(given.Path))
	}
	entries, err := os.ReadDir(c.State.Root())
	errs := []error{unlessAbsent(err)}
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.IsDir() || info.Size() > maxStateBytes || slices.Contains(public, state.File(entry.Name())) {
			continue
		}
		path := c.State.Path(state.File(entry.Name()))
		documents = append(documents, path)
		if text, _ := os.ReadFile(path); !strings.Contains(entry.Name(), ".") && !bytes.Contains(bytes.TrimSpace(text), []byte("\n")) {
			secrets.add(string(text))
		}
	}
	for _, path := range documents {
		text, err := os.ReadFile(path)
		secrets.learnDocument(text)
		errs = append(errs, unlessAbsent(err))
	}
	return errors.Join(errs...)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
