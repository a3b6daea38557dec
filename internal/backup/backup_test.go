package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// emptyEtcd is the snapshot that a new etcd gave.
func emptyEtcd(t testing.TB) []byte {
	packed, err := os.ReadFile("testdata/etcd.db.gz")
	require.NoError(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	snapshot, err := io.ReadAll(plain)
	require.NoError(t, err)
	return snapshot
}

func keysIn(files ...string) func() (*Keyring, error) {
	return func() (keys *Keyring, err error) {
		keys = &Keyring{}
		for _, file := range files {
			err = errors.Join(err, keys.AddFile(file))
		}
		return keys, err
	}
}

func manifestOf(snapshot, state []byte) Manifest {
	return Manifest{Cluster: "c", Members: []Member{MemberOf("state/cluster.rkestate", state), MemberOf(Snapshot, snapshot)}}
}

func identity(t *testing.T) (file string, recipients []age.Recipient) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	file = filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte("# created\r\n"+key.String()+"\r\n"), 0o600))
	recipients, err = ParseRecipients([]string{key.Recipient().String()})
	require.NoError(t, err)
	return file, recipients
}

// Whatever is written comes back. After any cut or flipped bit, either that still holds or the file is refused.
func TestABackupIsWholeOrRefused(t *testing.T) {
	key, recipients := identity(t)
	path, snapshot := filepath.Join(t.TempDir(), "backup"), emptyEtcd(t)
	rapid.Check(t, func(t *rapid.T) {
		state := rapid.SliceOfN(rapid.Byte(), 1, 99).Draw(t, "state")
		require.NoError(t, os.RemoveAll(path))
		require.NoError(t, Write(path, manifestOf(snapshot, state), recipients[:rapid.IntRange(0, 1).Draw(t, "encrypted")]))
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		read := func(content []byte) error {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			var got bytes.Buffer
			backup, err := Read(File(path), keysIn(key), &got)
			if err == nil {
				require.Equal(t, []string{string(snapshot), string(state), "c"}, []string{got.String(), string(backup.Files["state/cluster.rkestate"]), backup.Cluster})
			}
			return err
		}
		require.NoError(t, read(whole))
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		require.Error(t, read(whole[:at]))
		flipped := slices.Clone(whole)
		flipped[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		_ = read(flipped) // gzip's header has bits that mean nothing
	})
}

func TestRefusals(t *testing.T) {
	key, recipients := identity(t)
	stranger, _ := identity(t)
	dir := t.TempDir()
	sealed := filepath.Join(dir, "sealed")
	require.NoError(t, Write(sealed, manifestOf(emptyEtcd(t), []byte("state")), recipients))
	_, err := Read(File(sealed), keysIn(), io.Discard)
	require.ErrorContains(t, err, "it is encrypted")
	_, err = Read(File(sealed), keysIn(stranger), io.Discard)
	require.ErrorContains(t, err, "was not encrypted for")
	require.ErrorContains(t, Write(sealed, Manifest{}, nil), "exists already")
	_, err = Read(File(sealed), keysIn(key), io.Discard)
	require.NoError(t, err)

	changed := manifestOf(emptyEtcd(t), []byte("state"))
	changed.Members[1].Content = strings.NewReader(strings.Repeat("x", len(emptyEtcd(t))))
	require.ErrorContains(t, Write(filepath.Join(dir, "changed"), changed, nil), "etcd.db does not match its checksum")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1, "a failed backup leaves no file")

	_, err = ParseRecipients([]string{"AGE-SECRET-KEY-1SECRET"})
	require.EqualError(t, err, "recipient 1 is no age public key")
}

func TestANewerFormatIsRefused(t *testing.T) {
	const manifest = `{"version": 3, "members": "of another shape"}`
	var file bytes.Buffer
	packed := gzip.NewWriter(&file)
	files := tar.NewWriter(packed)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: manifestName, Size: int64(len(manifest))}))
	_, err := files.Write([]byte(manifest))
	require.NoError(t, err)
	require.NoError(t, packed.Close())
	_, err = unpack(&file, nil, io.Discard)
	require.EqualError(t, err, "it has format version 3, and this bootstrap reads up to 2")
}

func TestASnapshotThatCannotBeWrittenDoesNotBlameTheBackup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, Write(path, manifestOf(emptyEtcd(t), []byte("state")), nil))
	readOnly, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = readOnly.Close() }()
	_, err = Read(File(path), keysIn(), readOnly)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "damaged")
}

func TestASnapshotThatEtcdCouldNotRestoreIsNeverWritten(t *testing.T) {
	whole, dir := emptyEtcd(t), t.TempDir()
	database := whole[:len(whole)-32]
	write := func(snapshot []byte, raw bool) error {
		manifest := manifestOf(snapshot, []byte("state"))
		manifest.RawSnapshot = raw
		return Write(filepath.Join(dir, "backup"), manifest, nil)
	}
	require.ErrorIs(t, write(database, false), ErrDamagedSnapshot)
	require.ErrorIs(t, write(make([]byte, len(database)), true), ErrDamagedSnapshot)
	rapid.Check(t, func(t *rapid.T) {
		at, raw := rapid.IntRange(0, len(database)-1).Draw(t, "at"), rapid.Bool().Draw(t, "raw")
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		require.ErrorIs(t, write(whole[:at], raw), ErrDamagedSnapshot)
		require.ErrorIs(t, write(flipped, raw), ErrDamagedSnapshot)
	})
	require.NoError(t, write(database, true))
}
