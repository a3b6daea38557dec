package rke2

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// snapshotRequest is an etcd-snapshot command. The running server carries it out, as in RKE2.
type snapshotRequest struct {
	Verb, Dir string
	Names     []string
	Compress  bool
	Retention int
}

// snapshotFile is an ETCDSnapshotFile.
type snapshotFile struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SnapshotName string `json:"snapshotName"`
		NodeName     string `json:"nodeName"`
		Location     string `json:"location"`
	} `json:"spec"`
	Status struct {
		Size         *resource.Quantity `json:"size"`
		CreationTime metav1.Time        `json:"creationTime"`
		ReadyToUse   bool               `json:"readyToUse"`
	} `json:"status"`
}

func (n *node) snapshotCommand(ctx context.Context, verb string, out io.Writer) error {
	request := snapshotRequest{verb, n.SnapshotDir, []string{n.SnapshotName}, n.SnapshotCompress, n.SnapshotRetention}
	switch verb {
	case "ls", "list", "l":
		request.Verb = "ls"
	case "delete":
		if request.Names = n.Args; len(n.Args) == 0 {
			return errors.New("no snapshots given for removal")
		}
	case "save", "prune":
		if len(n.Args) > 0 {
			return errors.New("this command does not take any arguments")
		}
	default:
		return noHelpTopic(verb)
	}
	remote, err := n.dialAsServer(ctx)
	if err != nil {
		return err
	}
	var files []snapshotFile
	if err := remote.call(ctx, "/db/snapshot", request, &files); err != nil {
		return fmt.Errorf("see server log for details: %w", err)
	}
	if request.Verb == "ls" {
		return printSnapshots(out, n.Output, files)
	}
	reportSnapshots(verb, n.Args, files)
	return nil
}

func reportSnapshots(verb string, asked []string, files []snapshotFile) {
	outcome := "deleted"
	if verb == "save" {
		outcome = "saved"
	}
	for _, file := range files {
		logrus.Infof("Snapshot %s %s.", file.Spec.SnapshotName, outcome)
		asked = slices.DeleteFunc(asked, func(name string) bool { return name == file.Spec.SnapshotName })
	}
	for _, name := range asked {
		logrus.Warnf("Snapshot %s not found.", name)
	}
}

func printSnapshots(out io.Writer, format string, files []snapshotFile) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		return encoder.Encode(struct {
			metav1.TypeMeta
			Items []snapshotFile `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, files})
	case "table":
		table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
		_, _ = fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
		for _, f := range files {
			_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", f.Spec.SnapshotName, f.Spec.Location, f.Status.Size.Value(), f.Status.CreationTime.Format(time.RFC3339))
		}
		return table.Flush()
	}
	return errors.New("invalid output format: " + format)
}

// snapshots returns the files that a request lists, makes or deletes. It knows this server's only.
func (s *server) snapshots(ctx context.Context, r snapshotRequest) (files []snapshotFile, err error) {
	dir := cmp.Or(r.Dir, s.SnapshotDir, s.db("snapshots"))
	if r.Verb == "save" {
		// RKE2 creates only its own folder.
		if _, err := os.Stat(dir); err != nil && dir != s.db("snapshots") {
			return nil, fmt.Errorf("failed to get etcd-snapshot-dir: %w", err)
		}
		name := fmt.Sprintf("%s-%s-%d", r.Names[0], s.name, time.Now().Unix())
		if err := s.saveSnapshot(ctx, filepath.Join(dir, name), r.Compress || s.SnapshotCompress); err != nil {
			return nil, err
		}
		r.Names = []string{name, name + ".zip"}
	}
	files = s.listSnapshots(dir)
	switch r.Verb {
	case "ls":
		return files, nil
	case "prune":
		files = slices.DeleteFunc(files, func(f snapshotFile) bool { return !strings.HasPrefix(f.Spec.SnapshotName, r.Names[0]) })
		files = files[:max(len(files)-r.Retention, 0)]
	default:
		files = slices.DeleteFunc(files, func(f snapshotFile) bool { return !slices.Contains(r.Names, f.Spec.SnapshotName) })
	}
	if r.Verb != "save" {
		for _, file := range files {
			err = errors.Join(err, os.Remove(filepath.Join(dir, file.Spec.SnapshotName)))
		}
	}
	return files, err
}

func (s *server) saveSnapshot(ctx context.Context, path string, compress bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := s.etcd().call(ctx, nil, "--command-timeout=30s", "snapshot", "save", path); err != nil || !compress {
		return err
	}
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	content, readErr := os.ReadFile(path)
	entry, err := writer.Create(filepath.Base(path))
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	_, err = entry.Write(content)
	if err := errors.Join(err, writer.Close(), write(path+".zip", archive.Bytes())); err != nil {
		return err
	}
	return os.Remove(path)
}

// listSnapshots lists the oldest first.
func (s *server) listSnapshots(dir string) (files []snapshotFile) {
	entries, _ := os.ReadDir(dir) // there is none before the first snapshot
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || info.IsDir() {
			continue
		}
		var f snapshotFile
		f.Metadata.Name = "local-" + info.Name() + "-" + hashOf([]byte(s.name + dir))[:6]
		f.Spec.SnapshotName, f.Spec.NodeName, f.Spec.Location = info.Name(), s.name, "file://"+filepath.Join(dir, info.Name())
		f.Status.Size, f.Status.CreationTime, f.Status.ReadyToUse = resource.NewQuantity(info.Size(), resource.DecimalSI), metav1.NewTime(info.ModTime()), true
		files = append(files, f)
	}
	slices.SortStableFunc(files, func(a, b snapshotFile) int { return a.Status.CreationTime.Compare(b.Status.CreationTime.Time) })
	return files
}
