// Package build fills the lab's cache. Each part is named by a hash of its inputs and swapped in
// when it is complete, so a build repeats nothing and disturbs no running lab.
package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

const useOwnCache = "set BOOTSTRAP_LAB to a directory of your own"

// Builder builds parts from the recipes under Source, the project's lab directory.
type Builder struct {
	Cache    cache.Dir
	Source   string
	Progress io.Writer
}

// Build brings the named parts up to date, or all that this user can build if none is named.
func (b Builder) Build(ctx context.Context, names ...string) error {
	if runtime.GOOS != "linux" {
		b.say("nothing to build: the lab needs Linux")
		return nil
	}
	if err := b.Cache.CheckOwner(); err != nil {
		return err
	}
	if err := os.MkdirAll(b.Cache.Path("parts"), 0o755); err != nil {
		return fmt.Errorf("%w: %s", err, useOwnCache)
	}
	if os.Geteuid() != 0 && len(names) == 0 {
		b.buildWithoutRoot(ctx)
		return nil
	}
	if os.Geteuid() == 0 {
		if err := b.installHostPackages(ctx); err != nil {
			return err
		}
	}
	return b.buildAll(ctx, parts(), names)
}

// Complete names the first part that was never built, or returns nil.
func Complete(dir cache.Dir) error {
	for _, p := range parts() {
		if _, err := dir.Part(p.name); err != nil {
			return err
		}
	}
	return nil
}

// buildWithoutRoot fetches the programs it can. The tests that need a missing one skip.
func (b Builder) buildWithoutRoot(ctx context.Context) {
	b.say("not root: fetching programs only; tests that need machines will skip")
	for _, p := range parts() {
		if !p.anyUser {
			continue
		}
		if _, err := b.ensure(ctx, p, nil); err != nil {
			b.say("skipped %v", err)
		}
	}
}

// buildAll starts each wanted part as soon as the parts it needs are there.
func (b Builder) buildAll(ctx context.Context, all []part, names []string) error {
	results := map[string]func() (string, error){}
	everything := len(names) == 0
	for _, p := range all {
		results[p.name] = sync.OnceValues(func() (string, error) { return b.ensureAfterNeeds(ctx, p, results) })
		if everything {
			names = append(names, p.name)
		}
	}
	var running sync.WaitGroup
	failures := make([]error, len(names))
	for i, name := range names {
		if results[name] == nil {
			failures[i] = fmt.Errorf("no part is named %q: see %s", name, filepath.Join(b.Source, "parts"))
			continue
		}
		running.Go(func() { _, failures[i] = results[name]() })
	}
	running.Wait()
	return errors.Join(failures...)
}

func (b Builder) ensureAfterNeeds(ctx context.Context, p part, results map[string]func() (string, error)) (string, error) {
	needs := make([]string, len(p.needs))
	for i, need := range p.needs {
		dir, err := results[need]()
		if err != nil {
			return "", fmt.Errorf("%s: needs %w", p.name, err)
		}
		needs[i] = dir
	}
	return b.ensure(ctx, p, needs)
}

// ensure returns the directory of the part's up-to-date version, given those of the parts it needs.
func (b Builder) ensure(ctx context.Context, p part, needs []string) (string, error) {
	stamp, err := b.stamp(p, needs)
	if err != nil {
		return "", err
	}
	lock := flock.New(b.Cache.Path("parts", p.name+".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("%s: %w: %s", p.name, err, useOwnCache)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", p.name, err)
	}
	defer func() { _ = lock.Close() }()

	dir := b.Cache.Path("parts", p.name+"-"+stamp)
	if _, err := os.Stat(dir); err != nil {
		b.say("building %s", p.name)
		start := time.Now()
		if err := b.runRecipe(ctx, p, needs, dir); err != nil {
			return "", fmt.Errorf("%s: %w", p.name, err)
		}
		b.say("built %s in %s", p.name, time.Since(start).Round(time.Second))
	}
	return dir, b.publish(p.name, dir)
}

func (b Builder) runRecipe(ctx context.Context, p part, needs []string, dir string) error {
	scratch := b.Cache.Path("parts", p.name+".partial")
	out, work := filepath.Join(scratch, "out"), filepath.Join(scratch, "work")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(out, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	source := filepath.Join(b.Source, "parts", p.name)
	recipe := exec.CommandContext(ctx, "sh", filepath.Join(source, "build.sh"))
	recipe.Dir = out
	recipe.Env = append(recipe.Environ(), "SOURCE="+source, "WORK="+work, "ARCH="+runtime.GOARCH, "CGO_ENABLED=0", "LC_ALL=C")
	for i, need := range p.needs {
		recipe.Env = append(recipe.Env, strings.ToUpper(need)+"="+needs[i])
	}
	if output, err := recipe.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(out, dir); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}

// publish points the part's link at dir. Older versions go once no lab could be using them.
func (b Builder) publish(name, dir string) error {
	next := b.Cache.Path("parts", name+".next")
	if err := errors.Join(os.RemoveAll(next), os.Symlink(dir, next), os.Rename(next, b.Cache.Path(name))); err != nil {
		return err
	}
	if labs, _ := filepath.Glob(b.Cache.Path("run", "*")); len(labs) > 0 {
		return nil
	}
	versions, err := filepath.Glob(b.Cache.Path("parts", name+"-*"))
	for _, version := range versions {
		if version != dir {
			err = errors.Join(err, b.discard(name, version))
		}
	}
	return err
}

// discard renames first, so that a half-deleted version is never taken for a finished one.
func (b Builder) discard(name, version string) error {
	trash := b.Cache.Path("parts", name+".partial")
	return errors.Join(os.RemoveAll(trash), os.Rename(version, trash), os.RemoveAll(trash))
}

func (b Builder) say(format string, args ...any) {
	_, _ = fmt.Fprintf(b.Progress, "lab: "+format+"\n", args...)
}
