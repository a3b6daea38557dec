package internet

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

func TestAMinorVersionMayHaveItsOwnLayer(t *testing.T) {
	images := registry{cache: cache.Dir(t.TempDir())}
	require.NoError(t, os.MkdirAll(images.cache.Path("part", "repositories"), 0o755))
	for link, blob := range map[string]string{"kube": "usual", "kube:v1.31": "previous"} {
		require.NoError(t, os.WriteFile(images.cache.Path("part", blob), nil, 0o644))
		require.NoError(t, os.Symlink("../"+blob, images.cache.Path("part", "repositories", link)))
	}
	for tag, want := range map[string]string{"v1.31.10-rancher1": "previous", "v1.32.6-rancher1": "usual", "v1.310.0": "usual", "latest": "usual"} {
		layer, err := images.layer("kube", tag)
		require.NoError(t, err)
		assert.Equal(t, "sha256:"+want, layer.Digest, tag)
	}
}
