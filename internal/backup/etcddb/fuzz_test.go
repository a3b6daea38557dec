package etcddb

import (
	"compress/gzip"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRead holds that no file makes Read panic or hang, or count more than it holds.
func FuzzRead(f *testing.F) {
	packed, err := os.Open("../testdata/etcd.db.gz")
	require.NoError(f, err)
	defer func() { _ = packed.Close() }()
	plain, err := gzip.NewReader(packed)
	require.NoError(f, err)
	snapshot, err := io.ReadAll(plain)
	require.NoError(f, err)
	f.Add(snapshot)
	f.Fuzz(func(t *testing.T, file []byte) {
		if c, err := read(t.Context(), file); err == nil {
			require.LessOrEqual(t, c.Nodes+c.Namespaces+c.Pods+c.Secrets+c.RancherClusters, c.Keys)
			require.LessOrEqual(t, c.Keys*elementSize, len(file))
		}
	})
}
