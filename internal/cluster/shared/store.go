// Package shared keeps the state directories of a team in step, through one bucket.
//
// A directory stays the working copy that every step reads. Pull merges the bucket's copy into it before a command
// begins. A command that changes something holds the bucket's Lock, and sends each write on before it uses what it wrote.
// docs/team.md describes the format.
package shared

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const (
	// maxClusters is ten times what a file can list, since one that was destroyed leaves an object.
	maxClusters = 10_000
	together    = 16
)

// A Store is the bucket as one command sees it.
type Store struct {
	Bucket     *bucket.Bucket
	WorkingDir string
	// Listed names the clusters of the configuration. The directories of others are not moved to the bucket.
	Listed     []string
	Recipients []string
	// Identity is called from one goroutine at a time.
	Identity age.Identity
	Warn     func(...string)

	// mu guards Identity and seen.
	mu sync.Mutex
	// seen holds each cluster's object as it was last read or written.
	seen map[string]*object
}

func (s *Store) object(name string) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[name]
}

func (s *Store) remember(name string, o *object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[string]*object{}
	}
	s.seen[name] = o
}

// Has reports whether the bucket held a cluster's state when it was last seen.
func (s *Store) Has(name string) bool {
	o := s.object(name)
	return o != nil && !o.Destroyed
}

// names has the listed clusters, and those that the bucket is known to have.
func (s *Store) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(s.Listed), maps.Keys(s.seen)))))
}

// objectName keeps a stray key from becoming a path on this machine.
var objectName = lazy.Regexp(`^[a-z0-9]([a-z0-9_.-]{0,61}[a-z0-9])?\.age$`)

func (s *Store) stored(ctx context.Context) (names []string, err error) {
	keys, err := s.Bucket.List(ctx, clustersFolder, maxClusters+1)
	if len(keys) > maxClusters {
		return nil, fail.Hint(fmt.Errorf("%s has more than the limit of %d objects", s.Bucket.URL(clustersFolder), maxClusters),
			"Delete those of clusters that were destroyed long ago.")
	}
	for _, key := range keys {
		if objectName().MatchString(key) {
			names = append(names, strings.TrimSuffix(key, ".age"))
		}
	}
	return names, err
}

// each stops at the first error, since a bucket that is down or closed would give the same one for every cluster.
func (s *Store) each(ctx context.Context, names []string, work func(context.Context, *state.Dir) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(together)
	for _, name := range names {
		group.Go(func() error {
			dir, err := state.Open(s.WorkingDir, name)
			if err != nil {
				return err
			}
			return s.alone(ctx, name, func() error { return work(ctx, dir) })
		})
	}
	return group.Wait()
}

// alone keeps other goroutines and processes from a working copy while it differs from its record.
func (s *Store) alone(ctx context.Context, name string, work func() error) error {
	const pause = 20 * time.Millisecond
	if err := state.CreatePrivate(s.folder()); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.folder(), name+".lock"))
	if _, err := lock.TryLockContext(ctx, pause); err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}

func (s *Store) folder() string { return state.CommonFolder(s.WorkingDir, "shared") }
