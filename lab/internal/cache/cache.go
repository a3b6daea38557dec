// Package cache is the layout of the lab's directory.
//
//	PART             a link to the finished version of a part
//	parts/PART-HASH  every version, named by a hash of its inputs
//	run/LAB          the disks and logs of a running lab
package cache

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Dir is the root of the cache.
type Dir string

// Default returns $BOOTSTRAP_LAB, or /var/tmp/bootstrap-lab.
func Default() Dir {
	dir := cmp.Or(os.Getenv("BOOTSTRAP_LAB"), "/var/tmp/bootstrap-lab")
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute // links and machines refer to it from elsewhere
	}
	return Dir(dir)
}

// Path joins elements to the root.
func (d Dir) Path(elements ...string) string {
	return filepath.Join(string(d), filepath.Join(elements...))
}

// Part returns the directory of a part's current version, which a rebuild leaves untouched.
func (d Dir) Part(name string) (string, error) {
	dir, err := filepath.EvalSymlinks(d.Path(name))
	if err != nil {
		return "", fmt.Errorf("the lab's part %q is not built: run `go run ./lab/cmd/lab build`: %w", name, err)
	}
	return dir, nil
}
