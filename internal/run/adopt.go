package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/localfile"
)

// Adopt writes the configuration and the state directory of the cluster whose state is in dir.
func (r *Runner) Adopt(ctx context.Context, dir string) error {
	path, err := r.newFilePath()
	if err != nil {
		return err
	}
	candidates, err := lifecycle.Predecessors(ctx, dir)
	if err != nil {
		return err
	}
	// The nodes come from the predecessor.
	name, _ := registry.EngineWith[engine.Adopter]()
	given, err := r.givenAsFile(map[string][]string{"node_ips": {"placeholder.invalid"}, "provider": {name}})
	if err != nil {
		return err
	}
	var mismatches []error
	for _, candidate := range candidates {
		mismatch, err := r.adopt(ctx, candidate, given, path)
		if err != nil {
			return err
		}
		if mismatches = append(mismatches, mismatch); mismatch == nil {
			r.Out.Progress("Adopted the cluster of %s, and wrote %s. Next: `bootstrap plan`.\n",
				localfile.ShortPath(candidate.Path), localfile.ShortPath(path))
			return nil
		}
	}
	return errors.Join(mismatches...)
}

func (r *Runner) newFilePath() (string, error) {
	path, err := filepath.Abs(cmp.Or(r.Input.File, config.DefaultFile))
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fail.Hint(fmt.Errorf("%s exists already", localfile.ShortPath(path)), "Name a new file with -f.")
	}
	return path, nil
}

// givenAsFile returns the flags as `init` would write them, for their SSH settings. They are laid over defaults.
func (r *Runner) givenAsFile(defaults map[string][]string) ([]byte, error) {
	process, err := r.Process()
	if err != nil {
		return nil, err
	}
	input := r.Input
	input.Variables = defaults
	maps.Copy(input.Variables, r.Input.Variables)
	text, _, err := config.Init(&input, process) // its warnings are about a new cluster
	return text, err
}

// adopt writes the configuration of a candidate's cluster to path, or says why its nodes run another.
func (r *Runner) adopt(ctx context.Context, candidate lifecycle.Predecessor, given []byte, path string) (mismatch, err error) {
	description, err := candidate.Describe(given)
	if err != nil {
		return nil, err
	}
	s, _, err := r.openDescription(description, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer s.close()
	target := s.Targets[0]
	unlock, err := target.State.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	ctx = r.Narrated(ctx, target)
	if mismatch := candidate.IsLive(ctx, target.Target); mismatch != nil {
		return mismatch, nil
	}
	operation, err := candidate.Adopt(target.Target, description, path, func(ctx context.Context) error {
		// What cannot be loaded is not written.
		complete, text, err := r.openDescription(description, filepath.Dir(path))
		if err != nil {
			return err
		}
		defer complete.close()
		if _, err = r.graphs(ctx, complete, ""); err != nil {
			return err
		}
		return WriteNew(path, text)
	})
	if err != nil {
		return nil, err
	}
	return nil, operation.Quietly(ctx, step.Agree)
}

func (r *Runner) openDescription(description *lifecycle.Description, folder string) (*Selection, []byte, error) {
	text, err := description.YAML()
	if err != nil {
		return nil, nil, err
	}
	s, err := r.openText(text, folder, cluster.ReadPins)
	return s, text, err
}

// openText opens a configuration as if it were a file in folder.
func (r *Runner) openText(text []byte, folder string, pins pinSource) (*Selection, error) {
	process, err := r.Process()
	if err != nil {
		return nil, err
	}
	process.Stdin, process.Dir, process.Pins = bytes.NewReader(text), folder, pins
	return r.openFrom(&config.Input{File: "-"}, process, answerNow)
}

// WriteNew refuses a file that is there, and leaves the new one whole or not at all.
func WriteNew(path string, text []byte) error {
	if _, err := os.Lstat(path); err == nil {
		return fail.Hint(fmt.Errorf("%s exists already", path), "Edit it, or name a new file with -f.")
	}
	return atomicwriter.WriteFile(path, text, 0o644)
}
