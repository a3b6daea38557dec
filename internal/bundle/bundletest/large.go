package bundletest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"
)

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// LargeManifest serves an image of five layers that Docker can load, and holds none of them in memory.
func (p *Publisher) LargeManifest(t testing.TB, arch string, megabytes int64) ocispec.Descriptor {
	const count, block, trailer = 5, 512, 1024
	size := megabytes * 1e6 / count / block * block
	var layers []ocispec.Descriptor
	for i := range count {
		var header bytes.Buffer
		require.NoError(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: fmt.Sprint("zeros", i), Mode: 0o644, Size: size}))
		open := func() io.Reader {
			return io.MultiReader(bytes.NewReader(header.Bytes()), io.LimitReader(zeros{}, size+trailer))
		}
		sum, err := digest.FromReader(open())
		require.NoError(t, err)
		layer := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: sum, Size: int64(header.Len()) + size + trailer}
		p.Serve(sum.String(), layer, open)
		layers = append(layers, layer)
	}
	return p.Manifest(arch, layers...)
}
