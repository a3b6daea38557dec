package bundle_test

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

var bundleMB = flag.Int64("bundle-mb", 500, "the size of BenchmarkLargeBundle's bundle")

// sink is a registry that takes everything and keeps nothing.
func sink(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Location", "/v2/upload")
	w.WriteHeader(map[string]int{http.MethodHead: http.StatusNotFound, http.MethodPost: http.StatusAccepted, http.MethodPut: http.StatusCreated}[r.Method])
}

// BenchmarkLargeBundle creates, verifies and pushes a bundle of five layers, and reports the process's peak memory.
func BenchmarkLargeBundle(b *testing.B) {
	p, receiver := bundletest.NewPublisher(b), httptest.NewServer(http.HandlerFunc(sink))
	defer receiver.Close()
	item, path := bundletest.Image(p.Tag("acme/large:1", p.LargeManifest(b, "amd64", *bundleMB)), "amd64"), filepath.Join(b.TempDir(), "large.tar")
	to, err := bundle.NewRegistries(receiver.Client(), config.Registry{Mirror: receiver.URL}, nil)
	require.NoError(b, err)
	for b.Loop() {
		require.NoError(b, bundletest.Create(b, p.Client(), path, item))
		made, err := bundle.Open(path)
		require.NoError(b, err)
		require.NoError(b, made.Verify(b.Context()))
		_, err = made.Push(b.Context(), to)
		require.NoError(b, err)
		b.ReportMetric(float64(made.Size)/1e6, "bundle-MB")
		made.Close()
	}
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
}
