package bundle_test

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
)

// FuzzOpen holds that any archive is refused with a hint, or hands out every file that it lists.
// The index gets a correct checksum, so that what lies behind that check is reached.
func FuzzOpen(f *testing.F) {
	const endSize = 1024
	p := bundletest.NewPublisher(f)
	whole, err := os.ReadFile(bundletest.Make(f, p.Client(), bundle.Item{Name: "chart", Content: []byte("an archive")},
		bundletest.Image(p.Tag("acme/web:1", p.Manifest("amd64", p.Layer("layer"))), "amd64")).Path)
	require.NoError(f, err)
	files := tar.NewReader(bytes.NewReader(whole))
	_, err = files.Next()
	require.NoError(f, err)
	index, err := io.ReadAll(files)
	require.NoError(f, err)
	f.Add(string(index), whole[len(forged(f, string(index)))-endSize:])
	f.Add(`{"version":1}`, make([]byte, endSize))
	path := filepath.Join(f.TempDir(), "b.tar")
	f.Fuzz(func(t *testing.T, index string, members []byte) {
		start := forged(t, index)
		require.NoError(t, os.WriteFile(path, append(start[:len(start)-endSize], members...), 0o600))
		b, err := bundle.Open(path)
		if err == nil {
			defer b.Close()
			err = b.Verify(t.Context())
		}
		if err != nil {
			require.NotEmpty(t, fail.HintOf(err), err)
			return
		}
		for _, file := range b.Files {
			content, size, err := b.Read(file.Name)
			require.NoError(t, err)
			copied, err := io.Copy(io.Discard, content)
			require.NoError(t, err)
			require.Equal(t, size, copied)
		}
		for _, image := range b.Images {
			if err := b.RequireImage(image.Name, "amd64"); err != nil {
				require.NotEmpty(t, fail.HintOf(err), err)
			}
		}
	})
}
