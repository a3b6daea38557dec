package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Create fetches the items into a new bundle at path, which appears whole or not at all. The same content gives the same file.
func Create(ctx context.Context, path string, items []Item, downloads *download.Client, registries *Registries) error {
	out, err := openOutput(path)
	if err != nil {
		return err
	}
	defer out.release()
	wanted := group(Unique(items))
	parts := make([]*draft, len(wanted))
	errs := make([]error, len(wanted))
	var workers errgroup.Group
	workers.SetLimit(together)
	for i, same := range wanted {
		workers.Go(func() (err error) {
			defer step.Recover(ctx, &err)
			step.Status(ctx, "fetching %s", same[0].Name)
			if parts[i] = newDraft(); same[0].Kind == KindImage {
				errs[i] = parts[i].addImage(ctx, registries, same)
			} else {
				errs[i] = parts[i].addFile(ctx, downloads, same[0])
			}
			return nil // so that one run names everything that cannot be had
		})
	}
	if err := errors.Join(workers.Wait(), errors.Join(errs...)); err != nil {
		return err
	}
	whole := newDraft()
	for _, part := range parts {
		whole.Files, whole.Images = append(whole.Files, part.Files...), append(whole.Images, part.Images...)
		for _, m := range part.Members {
			whole.add(m.SHA256, m.Size, part.sources[m.SHA256])
		}
	}
	return out.write(ctx, whole)
}

func newDraft() *draft {
	return &draft{Index{Version: formatVersion, Files: []File{}, Images: []Image{}, Members: []Member{}}, map[string]source{}}
}

// group puts together the items that differ only in their CPU type.
func group(items []Item) (groups [][]Item) {
	for _, item := range items {
		if i := slices.IndexFunc(groups, func(same []Item) bool { return same[0].Name == item.Name }); i >= 0 {
			groups[i] = append(groups[i], item)
		} else {
			groups = append(groups, []Item{item})
		}
	}
	return groups
}

func (d *draft) addFile(ctx context.Context, downloads *download.Client, item Item) error {
	if item.URL == "" {
		d.Files = append(d.Files, File{item.Name, d.addBytes(item.Name, item.Content), item.Package})
		return nil
	}
	cached, err := downloads.File(ctx, download.Request{URL: item.URL, SHA256: item.SHA256})
	if err != nil {
		return err
	}
	info, err := os.Stat(cached)
	if err != nil {
		return err
	}
	sum := filepath.Base(cached)
	d.Files = append(d.Files, File{item.Name, sum, item.Package})
	d.add(sum, info.Size(), source{item.Name, func(context.Context) (io.ReadCloser, error) { return os.Open(cached) }})
	return nil
}

func (d *draft) addBytes(what string, content []byte) (sum string) {
	sum = fmt.Sprintf("%x", sha256.Sum256(content))
	d.add(sum, int64(len(content)), source{what, func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }})
	return sum
}
