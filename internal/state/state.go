// Package state keeps, for one cluster, what cannot be observed: its CAs, its generated password and its engine's state.
// docs/state.md describes the format.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// FormatVersion is the newest layout that this program reads, and the one that it writes.
const FormatVersion = 1

// A File is one of the files in a state directory.
type File string

// The files of a state directory. Each engine has one more, which it names itself.
const (
	Authority          File = "authority.pem"
	AdminPassword      File = "admin-password"
	ClusterID          File = "cluster-id"
	AddonsOwner        File = "addons-owner.json"
	KnownHosts         File = "known_hosts"
	Versions           File = "versions.json"
	Machines           File = "machines.json"
	Restoring          File = "restoring"
	Rekey              File = "rekey.json"
	Upgrade            File = "upgrade.json"
	AdoptedCertificate File = "adopted-certificate.pem"
	Backups            File = "backups"
	AirGap             File = "air-gap.json"
	BackupKey          File = "backup-key"
	BackupLedger       File = "backups.json"
	Cloud              File = "cloud.json"
	BegunPlan          File = "begun-plan.json"
	Drill              File = "drill.json"
	Logs               File = "logs"
	LockFile           File = "lock"
	Shared             File = "shared.json"
	// ImportedClusterID identifies the registration in Rancher of a cluster that no longer answers.
	ImportedClusterID File = "imported-cluster-id"

	formatFile File = "format.json"
	ignoreFile File = ".gitignore"
)

// A Dir is the state directory of one cluster. Nothing is created until something is written.
type Dir struct {
	workingDir, cluster string
	mirror              Mirror
}

// Open refuses a directory that a newer bootstrap has written.
func Open(workingDir, cluster string) (*Dir, error) {
	d := &Dir{workingDir: workingDir, cluster: cluster}
	data, found, err := d.Read(formatFile)
	if err != nil || !found {
		return d, err
	}
	var stored struct{ Version int }
	if err := json.Unmarshal(data, &stored); err != nil || stored.Version < 1 {
		return nil, d.Damaged(formatFile, errors.New("it names no format version"))
	}
	if stored.Version > FormatVersion {
		return nil, TooNew(d.Root(), stored.Version, FormatVersion)
	}
	return d, nil
}

// TooNew is the error for a format that a later bootstrap has written.
func TooNew(path string, version, newest int) error {
	return fail.Hint(fmt.Errorf("%s has format version %d, and this bootstrap reads up to %d", path, version, newest),
		"Use the newer bootstrap that wrote it.")
}

// Clusters names those that have a state directory.
func Clusters(workingDir string) (names []string, err error) {
	entries, err := os.ReadDir((&Dir{workingDir: workingDir}).Root())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// BackupKeys returns where each state directory in a folder would have its BackupKey.
func BackupKeys(workingDir string) (paths []string) {
	workingDir, _ = filepath.Abs(workingDir)
	names, _ := Clusters(workingDir) // a folder that cannot be read has none
	for _, name := range names {
		paths = append(paths, (&Dir{workingDir: workingDir, cluster: name}).Path(BackupKey))
	}
	return paths
}

// WorkingDir is the folder that the directory belongs to.
func (d *Dir) WorkingDir() string { return d.workingDir }

// Cluster is the name of the cluster that the directory is for.
func (d *Dir) Cluster() string { return d.cluster }

// Root is the directory itself.
func (d *Dir) Root() string { return filepath.Join(d.workingDir, ".bootstrap", d.cluster) }

// Path is where file is, whether or not it exists.
func (d *Dir) Path(file File) string { return filepath.Join(d.Root(), string(file)) }

// KubeconfigPath lies outside the directory, where ranchhand put it.
func (d *Dir) KubeconfigPath() string {
	return filepath.Join(d.workingDir, "kube_config_"+d.cluster+".yml")
}

// Read tells an absent file from an unreadable or empty one, because absence lets a caller make a new secret.
func (d *Dir) Read(file File) (data []byte, found bool, err error) {
	data, err = os.ReadFile(d.Path(file))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err != nil:
		return nil, false, fail.Hint(err, "Run bootstrap as the user who owns %s, or give another --working-dir.", d.Root())
	case len(data) == 0:
		return nil, false, d.Damaged(file, errors.New("it is empty"))
	}
	return data, true, nil
}

// Damaged is the error for a file that cannot be understood. Such a file is never replaced.
func (d *Dir) Damaged(file File, cause error) error {
	return fail.Hint(fmt.Errorf("%s is damaged: %w", d.Path(file), cause),
		"Restore it from your copy of %s. Nothing was changed.", d.Root())
}

// Write replaces file atomically and durably.
func (d *Dir) Write(file File, data []byte) error {
	return d.change(Change{Do: func() error {
		if err := d.Create(); err != nil {
			return err
		}
		return WriteFile(d.Path(file), data)
	}})
}

// WriteJSON is Write for a value, indented for people to read.
func (d *Dir) WriteJSON(file File, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return d.Write(file, append(text, '\n'))
}

// Remove deletes file if it exists.
func (d *Dir) Remove(file File) error {
	return d.change(Change{Removes: file, Do: func() error { return os.RemoveAll(d.Path(file)) }})
}

// Delete removes the whole directory, or moves it to aside unless that is "".
func (d *Dir) Delete(aside string) error {
	return d.change(Change{Deletes: true, Keeps: aside != "", Do: func() error {
		if aside != "" {
			return os.Rename(d.Root(), aside)
		}
		return os.RemoveAll(d.Root())
	}})
}

// Create makes the directory, private and hidden from git.
func (d *Dir) Create() error {
	if err := CreatePrivate(d.Root()); err != nil {
		return err
	}
	if _, err := os.Stat(d.Path(formatFile)); err == nil {
		return nil
	}
	return WriteFile(d.Path(formatFile), fmt.Appendf(nil, `{"version":%d}`+"\n", FormatVersion))
}

// CommonFolder is for what belongs to no one cluster. Its name starts with a dot, which a cluster's cannot.
func CommonFolder(workingDir, name string) string {
	return (&Dir{workingDir: workingDir, cluster: "." + name}).Root()
}

// CreatePrivate makes a folder that is private and hidden from git.
func CreatePrivate(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return fail.Hint(fmt.Errorf("cannot create the state directory: %w", err), "Give a --working-dir that you can write to.")
	}
	// It is looked at every time, since `cp DIR/*` and CI artifacts leave out a name that starts with a dot.
	ignore := filepath.Join(folder, string(ignoreFile))
	if rules, _ := os.ReadFile(ignore); !bytes.HasPrefix(rules, []byte("*\n")) {
		return WriteFile(ignore, append([]byte("*\n"), rules...))
	}
	return nil
}
