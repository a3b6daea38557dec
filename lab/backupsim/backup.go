package backupsim

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// setFile holds the resource set that a backup was made with.
const setFile = "filters/filters.json"

func (o *Operator) backUp(ctx context.Context, r request) (status, error) {
	keys, keysErr := o.readEncryption(ctx, r.Spec.EncryptionConfigSecretName)
	system, systemErr := o.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	stored, setErr := o.own("resourcesets").Get(ctx, r.Spec.ResourceSetName, metav1.GetOptions{})
	if err := errors.Join(keysErr, systemErr, setErr); err != nil {
		return status{}, err
	}
	var set resourceSet
	if err := decode(stored, &set); err != nil {
		return status{}, err
	}
	found, err := o.gather(ctx, set)
	if err != nil {
		return status{}, err
	}
	files := map[string][]byte{}
	if files[setFile], err = stored.MarshalJSON(); err != nil {
		return status{}, err
	}
	for p, object := range found {
		if object.GetDeletionTimestamp() != nil && object.GetFinalizers() == nil && p.Resource != "namespaces" {
			continue
		}
		for _, field := range strings.Fields("uid resourceVersion creationTimestamp deletionTimestamp deletionGracePeriodSeconds") {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		text, err := object.MarshalJSON()
		if err == nil {
			files[p.file()], err = keys.seal(p, text)
		}
		if err != nil {
			return status{}, err
		}
	}
	name := r.Name + "-" + string(system.UID) + "-" + strings.ReplaceAll(now(), ":", "-") + ".tar.gz"
	if r.Spec.EncryptionConfigSecretName != "" {
		name += ".enc" // the archive itself is not encrypted, so its names can be read
	}
	return status{Filename: name, LastSnapshotTS: now()}, writeArchive(filepath.Join(o.folder, name), files)
}

// writeArchive lists the folders too, without a slash at the end.
func writeArchive(file string, files map[string][]byte) (err error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive, listed := tar.NewWriter(zip), map[string]bool{}
	for name, content := range files {
		if folder := path.Dir(name); !listed[folder] {
			listed[folder], err = true, errors.Join(err, archive.WriteHeader(&tar.Header{Name: folder, Typeflag: tar.TypeDir, Mode: 0o755}))
		}
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644}))
		_, writeErr := archive.Write(content)
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, archive.Close(), zip.Close(), os.WriteFile(file, packed.Bytes(), 0o644))
}
