// Package backup is the format of a backup file: a gzipped tar archive, optionally inside age encryption.
// Its first member is the manifest, with the checksum of every other. docs/state.md describes it.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

// FormatVersion is the newest format that this program reads, and the one that it writes.
const FormatVersion = 1

const manifestName = "manifest.json"

// Snapshot names the member that holds etcd's data.
const Snapshot = "etcd.db"

// A Manifest describes a backup.
type Manifest struct {
	Version int       `json:"version"`
	Cluster string    `json:"cluster"`
	Created time.Time `json:"created"`
	// Kubernetes is RKE's name for the version, such as v1.32.6-rancher1-1.
	Kubernetes string `json:"kubernetes"`
	// RawSnapshot means that the snapshot is a copy of etcd's database file, taken while etcd could not be asked for one.
	RawSnapshot bool     `json:"raw_snapshot,omitempty"`
	Members     []Member `json:"members"`
}

// A Member is one file in a backup.
type Member struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Content is read once, by Write.
	Content io.Reader `json:"-"`
}

// MemberOf makes a Member of a small file.
func MemberOf(name string, content []byte) Member {
	sum := sha256.Sum256(content)
	return Member{Name: name, Size: int64(len(content)), SHA256: hex.EncodeToString(sum[:]), Content: bytes.NewReader(content)}
}

// ParseRecipients reads age public keys.
func ParseRecipients(keys []string) ([]age.Recipient, error) {
	var all []age.Recipient
	for i, key := range keys {
		recipients, err := age.ParseRecipients(bytes.NewBufferString(key))
		if err != nil {
			// The text is not quoted, since it may be a private key given by mistake.
			return nil, fail.Hint(fmt.Errorf("recipient %d is no age public key", i+1), "Give the age1... line that age-keygen prints.")
		}
		all = append(all, recipients...)
	}
	return all, nil
}

// Write streams a backup to path. The file appears only when it is whole, and never replaces another.
func Write(path string, manifest Manifest, recipients []age.Recipient) (err error) {
	if _, err := os.Lstat(path); err == nil {
		return fail.Hint(fmt.Errorf("%s exists already", path), "Name another file.")
	}
	file, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fail.Hint(err, "Name a file in a folder that you can write to.")
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(encrypt(file, manifest, recipients), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func encrypt(out io.Writer, manifest Manifest, recipients []age.Recipient) error {
	if len(recipients) == 0 {
		return archive(out, manifest)
	}
	sealed, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	return errors.Join(archive(sealed, manifest), sealed.Close())
}

func archive(out io.Writer, manifest Manifest) error {
	manifest.Version = FormatVersion
	index, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(out)
	files := tar.NewWriter(packed)
	for _, member := range append([]Member{MemberOf(manifestName, index)}, manifest.Members...) {
		if err := files.WriteHeader(&tar.Header{Name: member.Name, Size: member.Size, Mode: 0o600, ModTime: manifest.Created}); err != nil {
			return err
		}
		if err := member.copy(files, member.Content); err != nil {
			return err
		}
	}
	return errors.Join(files.Close(), packed.Close())
}

// copy passes the member's content on, and checks it on the way.
func (m Member) copy(to io.Writer, from io.Reader) error {
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(to, hash), from, m.Size); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != m.SHA256 {
		return fmt.Errorf("%s does not match its checksum", m.Name)
	}
	return nil
}
