package shared

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// files holds the content of a state directory by name. An absent file has no entry.
type files map[state.File][]byte

var replacedAuthority = regexp.MustCompile(`^` + regexp.QuoteMeta(string(state.Authority)) + `\.replaced-[0-9a-f]{8}$`)

// isShared leaves out logs, backups and whatever else is only about this machine.
func isShared(file state.File) bool {
	for _, p := range registry.Engines() {
		if file == p.Plain().Traits().StateFile {
			return true
		}
	}
	return replacedAuthority.MatchString(string(file)) || slices.Contains([]state.File{
		state.Authority, state.AdminPassword, state.AdoptedCertificate, state.BackupKey, state.Cloud, state.AddonsOwner, state.AirGap,
		state.ClusterID, state.ImportedClusterID, state.KnownHosts, state.Machines, state.Restoring, state.Rekey, state.Versions,
		state.Upgrade,
	}, file)
}

func readFiles(dir *state.Dir) (files, error) {
	entries, err := os.ReadDir(dir.Root())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := files{}
	for _, entry := range entries {
		if file := state.File(entry.Name()); isShared(file) {
			if found[file], err = os.ReadFile(dir.Path(file)); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// known leaves out the files of a later bootstrap. They stay in the bucket as they are.
func (f files) known() files {
	known := files{}
	maps.Copy(known, f)
	maps.DeleteFunc(known, func(file state.File, _ []byte) bool { return !isShared(file) })
	return known
}

// digest is "" for an absent file.
func (f files) digest(file state.File) string {
	if content, present := f[file]; present {
		return fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return ""
}

func namesIn(a, b files) []state.File {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// A record says which object a working copy was last in step with. By it a merge tells which side has changed a file.
type record struct {
	Version  int                   `json:"version"`
	URL      string                `json:"url"`
	Lineage  string                `json:"lineage"`
	Revision int                   `json:"revision"`
	Digests  map[state.File]string `json:"sha256"`
}

// readRecord returns nil for a directory that has never been shared.
func readRecord(dir *state.Dir) (*record, error) {
	text, found, err := dir.Read(state.Shared)
	if !found {
		return nil, err
	}
	var r record
	switch err := json.Unmarshal(text, &r); {
	case r.Version > formatVersion:
		return nil, state.TooNew(dir.Path(state.Shared), r.Version, formatVersion)
	case err != nil || r.Version < 1:
		return nil, fail.Hint(fmt.Errorf("%s is damaged", dir.Path(state.Shared)), "Delete it, and run this again.")
	}
	return &r, nil
}

func (s *Store) writeRecord(dir *state.Dir, o *object) error {
	r := record{formatVersion, s.Bucket.URL(keyOf(o.Cluster)), o.Lineage, o.Revision, map[state.File]string{}}
	for file := range o.Files {
		r.Digests[file] = o.Files.digest(file)
	}
	return dir.WriteJSON(state.Shared, r)
}

// CheckLocal is for input without the key state. It refuses a working copy, which colleagues may have left behind.
func CheckLocal(workingDir string, clusters []string) error {
	for _, name := range clusters {
		dir, err := state.Open(workingDir, name)
		if err != nil {
			continue // whatever opens the cluster says so
		}
		r, err := readRecord(dir)
		if r != nil {
			err = fail.Hint(fmt.Errorf("%s is a working copy of %s, and the input has no key state", dir.Root(), r.URL),
				"Use the file that has it. To stop sharing, and go on with this copy as it is, delete %s.", dir.Path(state.Shared))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
