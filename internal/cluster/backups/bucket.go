package backups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	latest       = "latest"
	bucketScheme = "s3://"
	// maxListed is ten series of the most backups that can be kept.
	maxListed = 100000
)

func openBucket(ctx context.Context, t *cluster.Target) (*bucket.Bucket, error) {
	b, err := bucket.Open(ctx, t.Backups.Bucket, t.LaptopProxy)
	if key := t.Backups.AccessKeyID; err == nil && !key.IsZero() {
		b = b.As(key.Reveal(), t.Backups.SecretAccessKey.Reveal())
	}
	return b, err
}

// Upload puts a backup that has just been taken in the bucket too. No schedule ever deletes it.
func Upload(ctx context.Context, t *cluster.Target, path string) error {
	b, err := openBucket(ctx, t)
	id, idErr := clusterID(ctx, t)
	if err := errors.Join(err, idErr); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	key := backup.ManualKey(t.Name, id, time.Now())
	step.Status(ctx, "uploading it")
	if err := b.Upload(ctx, key, file); err != nil {
		return fmt.Errorf("%s is whole, and is not in the bucket: %w", path, err)
	}
	step.Announce(ctx, step.Change{Action: step.Create, Subject: b.URL(key)})
	return nil
}

func localFolders(t *cluster.Target) []string { return []string{".", t.State.Path(state.Backups)} }

// Places returns the folders that List looks in, and the bucket if there is one.
func Places(t *cluster.Target) []string {
	places := localFolders(t)
	if t.Backups != nil {
		places = append(places, t.Backups.URL+"/"+t.Name+"-*")
	}
	return places
}

// List returns the backups that have the names which bootstrap gives, the oldest first. With an error of the bucket's,
// it still returns those on this machine.
func List(ctx context.Context, t *cluster.Target) ([]backup.Entry, error) {
	entries, bucketErr := inBucket(ctx, t)
	local, err := onThisMachine(t)
	entries = append(entries, local...)
	slices.SortStableFunc(entries, byTime)
	return entries, errors.Join(bucketErr, err)
}

func onThisMachine(t *cluster.Target) (entries []backup.Entry, _ error) {
	for _, folder := range localFolders(t) {
		files, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			path := filepath.Join(folder, file.Name())
			// Elsewhere an automatic backup may be any cluster's.
			if e, ok := backup.ParseName(t.Name, file.Name()); ok && (e.Kind != backup.KindAutomatic || folder != ".") {
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
					e.Place, e.Size = path, info.Size()
					entries = append(entries, e)
				}
			}
		}
	}
	slices.SortStableFunc(entries, byTime)
	return entries, nil
}

func byTime(a, b backup.Entry) int { return a.Taken.Compare(b.Taken) }

func inBucket(ctx context.Context, t *cluster.Target) ([]backup.Entry, error) {
	entries := []backup.Entry{}
	if t.Backups == nil {
		return entries, nil
	}
	b, err := openBucket(ctx, t)
	if err != nil {
		return nil, err
	}
	objects, err := b.Find(ctx, t.Name+"-", maxListed)
	if len(objects) == maxListed {
		return nil, fail.Hint(fmt.Errorf("%s has reached the limit of %d backups", b.URL(""), maxListed), "Delete those that you no longer need.")
	}
	for _, object := range objects {
		if e, ok := backup.ParseName(t.Name, object.Name); ok && e.ClusterID != "" {
			// A clock that was ahead must not make a backup the newest for years.
			if e.Place, e.Size = b.URL(object.Name), object.Size; e.Taken.After(object.Written) {
				e.Taken = object.Written.UTC().Truncate(time.Second)
			}
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, byTime)
	return entries, err
}

// Newest returns that of the state directory's cluster in the bucket, or the zero Entry.
func Newest(ctx context.Context, t *cluster.Target) (backup.Entry, error) {
	entries, err := inBucket(ctx, t)
	id, idErr := clusterID(ctx, t)
	for _, e := range slices.Backward(entries) {
		if e.ClusterID == id {
			return e, err
		}
	}
	return backup.Entry{}, errors.Join(err, idErr)
}

// NeedsCluster reports whether a backup's name means something only with a cluster's configuration.
func NeedsCluster(name string) bool { return name == latest || strings.HasPrefix(name, bucketScheme) }

// Find resolves what a user has named: a path, a URL in the cluster's bucket, or the word latest.
func Find(ctx context.Context, t *cluster.Target, name string) (backup.Source, error) {
	if name == latest {
		id, _ := clusterID(ctx, t) // a damaged state is about to be replaced
		entries, err := List(ctx, t)
		if err != nil {
			return backup.Source{}, offerLocal(t, id, err)
		}
		newest, err := backup.Latest(entries, id)
		if err != nil {
			return backup.Source{}, err
		}
		name = newest.Place
	}
	if !strings.HasPrefix(name, bucketScheme) {
		return backup.File(name), nil
	}
	if t.Backups == nil || !strings.HasPrefix(name, t.Backups.URL+"/") {
		return backup.Source{}, fail.Hint(fmt.Errorf("%s is not under the cluster's backups.url", name), "Set that to its folder, or download the file.")
	}
	b, err := openBucket(ctx, t)
	return backup.Source{Name: name, Open: func() (io.ReadCloser, error) {
		return b.Download(ctx, strings.TrimPrefix(name, t.Backups.URL+"/"))
	}}, err
}

// offerLocal leaves it to the user to take a backup on this machine, since the bucket may hold a newer one.
func offerLocal(t *cluster.Target, id string, listErr error) error {
	local, _ := onThisMachine(t) // listErr has its error too
	newest, err := backup.Latest(local, id)
	if err != nil {
		return listErr
	}
	return fail.Hint(fmt.Errorf("cannot tell which backup is the latest: %w", listErr), "%s", strings.TrimSpace(fmt.Sprintf(
		"%s The newest on this machine was taken %s, and the bucket may hold a newer one. "+
			"To restore it all the same, run `bootstrap restore %s` with the same flags.",
		fail.HintOf(listErr), newest.Taken.Format(time.RFC3339), ssh.Quote(newest.Place))))
}
