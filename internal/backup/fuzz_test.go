package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// FuzzRead holds that any archive is refused with a hint, or gives what its manifest lists.
// It gets the tar file, since hardly any change survives gzip's checksum.
func FuzzRead(f *testing.F) {
	var packed bytes.Buffer
	require.NoError(f, archive(&packed, manifestOf(emptyEtcd(f), []byte("{}"))))
	plain, err := gzip.NewReader(&packed)
	require.NoError(f, err)
	whole, err := io.ReadAll(plain)
	require.NoError(f, err)
	f.Add(whole)
	f.Add(whole[:2048])
	packer, err := gzip.NewWriterLevel(nil, gzip.NoCompression)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, files []byte) {
		var file, snapshot bytes.Buffer
		packer.Reset(&file)
		_, err := packer.Write(files)
		require.NoError(t, errors.Join(err, packer.Close()))
		read, err := Read(Source{"backup", func() (io.ReadCloser, error) { return io.NopCloser(&file), nil }}, keysIn(), &snapshot)
		if err != nil {
			require.NotEmpty(t, fail.HintOf(err), err)
			return
		}
		read.Files[Snapshot] = snapshot.Bytes()
		for _, member := range read.Members {
			require.False(t, strings.HasSuffix(member.Name, SealedSuffix), "no key was given")
			require.Equal(t, member.SHA256, MemberOf(member.Name, read.Files[member.Name]).SHA256, member.Name)
		}
	})
}
