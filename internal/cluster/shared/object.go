package shared

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const (
	formatVersion  = 1
	clustersFolder = "clusters"
)

// An object is the state of one cluster in the bucket: this JSON inside age's encryption.
type object struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// Lineage is drawn anew for each cluster that takes the name. Revision counts all writes under the name.
	Lineage  string `json:"lineage"`
	Revision int    `json:"revision"`
	// Destroyed tells a colleague's working copy that the state was deleted, and not lost.
	Destroyed  bool     `json:"destroyed,omitempty"`
	Recipients []string `json:"recipients"`
	Files      files    `json:"files"`

	etag string
}

func keyOf(cluster string) string { return path.Join(clustersFolder, cluster+".age") }

// fetch returns nil if the bucket has no object for the cluster.
func (s *Store) fetch(ctx context.Context, cluster string) (*object, error) {
	stored, err := s.Bucket.Get(ctx, keyOf(cluster))
	if stored == nil {
		return nil, err
	}
	url, o := s.Bucket.URL(keyOf(cluster)), &object{etag: stored.ETag}
	text, err := s.decrypt(stored.Data)
	if _, shut := errors.AsType[*shutError](err); shut {
		return nil, fail.Hint(fmt.Errorf("cannot open %s: %w", url, err), "Give the private key of one of its recipients, with --identity FILE or in "+
			"BOOTSTRAP_IDENTITY. To become one, add your public key to state.recipients, and have someone who is one run `bootstrap up`.")
	}
	if err == nil && json.Unmarshal(text, o) != nil { // its message could quote a key
		err = errors.New("it is not the JSON that bootstrap writes")
	}
	switch {
	case o.Version > formatVersion:
		return nil, state.TooNew(url, o.Version, formatVersion)
	case err == nil && (o.Version < 1 || o.Lineage == ""):
		err = errors.New("it names no format version")
	case err == nil && o.Cluster != cluster:
		err = fmt.Errorf("it holds the state of %q", o.Cluster)
	}
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("%s is damaged: %w", url, err), "Bring its last version back in the bucket. Nothing was changed.")
	}
	return o, nil
}

// A shutError says that no key at hand opens a file, which may well be whole.
type shutError struct{ error }

type markingIdentity struct{ age.Identity }

func (m markingIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	key, err := m.Identity.Unwrap(stanzas)
	if err != nil {
		return nil, &shutError{err}
	}
	return key, nil
}

func (s *Store) decrypt(data []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plain, err := age.Decrypt(bytes.NewReader(data), markingIdentity{s.Identity})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

func (s *Store) encrypt(text []byte) ([]byte, error) {
	recipients, err := backup.ParseRecipients(s.Recipients)
	if err != nil {
		return nil, err
	}
	return backup.Seal(text, recipients)
}

// CheckIdentity refuses recipients that would shut the writer out, and so perhaps everyone.
func (s *Store) CheckIdentity() error {
	sealed, err := s.encrypt(nil)
	if err != nil {
		return err
	}
	if _, err := s.decrypt(sealed); err != nil {
		return fail.Hint(fmt.Errorf("you could not open a state for these recipients: %w", err), "List your own public key in state.recipients, "+
			"and give its private key with --identity FILE or in BOOTSTRAP_IDENTITY. To leave the team, have someone who stays run this.")
	}
	return nil
}

// put writes o for the present recipients, in place of the object whose ETag it has.
func (s *Store) put(ctx context.Context, key string, o *object) error {
	o.Version, o.Recipients = formatVersion, s.Recipients
	text, err := json.Marshal(o)
	if err == nil {
		text, err = s.encrypt(text)
	}
	if err != nil {
		return err
	}
	if len(text) > bucket.MaxBytes {
		return fail.Hint(fmt.Errorf("the state of %s is larger than the limit of %d MiB", o.Cluster, bucket.MaxBytes>>20),
			"Look in its state directory for a file that bootstrap did not write.")
	}
	o.etag, err = s.Bucket.Put(ctx, key, text, o.etag)
	if errors.Is(err, bucket.ErrChanged) {
		return fail.Hint(err, "Run this again: it merges what they wrote with what this folder has.")
	}
	return err
}
