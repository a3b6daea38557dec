//go:build slow

package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
)

var imageMB = flag.Int64("image-mb", 500, "the size of the image that BenchmarkMainJobFromALargeBundle adds to its bundle")

// BenchmarkMainJobFromALargeBundle reports the program's peak memory while it makes a bundle, and while it runs the main job from it.
func BenchmarkMainJobFromALargeBundle(b *testing.B) {
	for b.Loop() {
		u, node, configure := behindAnAirGap(b)
		configure(withRancher(b, u.lab))
		u, image := u.withLargeImage(b)
		creating := u.peakMB(b, "bundle", "create", "site.tar", "--arch", runtime.GOARCH, "--os", "debian/bookworm", "--image", image)
		attempts := u.lab.SwitchOffInternet(b)
		loading := u.peakMB(b, "up", "--bundle", "site.tar", "--until", "docker")
		node.MustRun(b, "docker rmi "+image) // the lab's pods need no copy of it, and the next run loads it again
		node.ShareDockerImages(b)
		building := u.peakMB(b, "up", "--bundle", "site.tar")
		node.MustRun(b, "docker inspect "+image)
		require.Zero(b, attempts())

		bundle, err := os.Stat(filepath.Join(u.dir, "site.tar"))
		require.NoError(b, err)
		b.ReportMetric(float64(bundle.Size())/1e6, "bundle-MB")
		b.ReportMetric(creating, "create-peak-MB")
		b.ReportMetric(max(loading, building), "up-peak-MB")
	}
}

// withLargeImage publishes an image on the laptop's loopback, and returns a user who trusts its registry.
func (u user) withLargeImage(b *testing.B) (trusting user, image string) {
	p := bundletest.NewPublisher(b)
	listener, err := u.lab.Listen()
	require.NoError(b, err)
	serve(b, tls.NewListener(listener, p.TLS), p.Config.Handler)
	u.write(b, "roots/registry.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})))
	image = p.Tag("acme/large:1", p.LargeManifest(b, runtime.GOARCH, *imageMB))
	return u.with("SSL_CERT_DIR=" + filepath.Join(u.dir, "roots")), strings.Replace(image, p.Host, listener.Addr().String(), 1)
}
