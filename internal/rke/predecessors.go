package rke

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// Predecessors finds the RKE states in a folder and in its ansible.<id> folders, newest first. ranchhand makes a new
// folder, and perhaps a new CA, whenever Terraform re-creates it, so the newest need not be the live one.
func (*Engine) Predecessors(ctx context.Context, dir string) (found []engine.Predecessor, err error) {
	var errs []error
	modified := map[string]time.Time{}
	for _, pattern := range []string{"*.rkestate", "ansible.*/*.rkestate"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		for _, name := range names {
			p, at, err := readPredecessor(ctx, filepath.Join(dir, filepath.FromSlash(name)))
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path.Join(dir, name), err))
			} else {
				found, modified[p.Path] = append(found, p), at
			}
		}
	}
	if len(found) == 0 {
		return nil, errors.Join(append(errs, fail.Hint(fmt.Errorf("%s holds no usable RKE state", dir),
			"Name ranchhand's working_dir, or a folder with a cluster.yml and its cluster.rkestate."))...)
	}
	slices.SortStableFunc(found, func(a, b engine.Predecessor) int { return modified[b.Path].Compare(modified[a.Path]) })
	return found, nil
}

func readPredecessor(ctx context.Context, statePath string) (p engine.Predecessor, modified time.Time, err error) {
	text, err := os.ReadFile(statePath)
	if err != nil {
		return p, modified, err
	}
	stored, err := parseState(ctx, text)
	if err != nil {
		return p, modified, err
	}
	base := strings.TrimSuffix(statePath, ".rkestate")
	if p.Settings, err = os.ReadFile(base + ".yml"); errors.Is(err, fs.ErrNotExist) {
		p.Settings, err = os.ReadFile(base + ".yaml")
	}
	info, statErr := os.Stat(statePath)
	if err := errors.Join(err, statErr); err != nil {
		return p, modified, err
	}
	settings := stored.DesiredState.RancherKubernetesEngineConfig
	p.Path, p.Identity, p.Nodes = statePath, identityOf(caOf(stored)), nodesOf(settings)
	for i, node := range settings.Nodes {
		p.Nodes[i].User = node.User
		p.Nodes[i].Port, _ = strconv.Atoi(node.Port) // zero means the default
	}
	return p, info.ModTime(), nil
}
