package bundle_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
)

func verify(t *testing.T, path string, content []byte) error {
	require.NoError(t, os.WriteFile(path, content, 0o600))
	b, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.Verify(t.Context())
}

func TestAnyCutOrAlteredBundleIsRefused(t *testing.T) {
	p, path := bundletest.NewPublisher(t), filepath.Join(t.TempDir(), "b.tar")
	whole := read(t, bundletest.Make(t, p.Client(), bundle.Item{Name: "chart", Content: []byte("an archive")},
		bundletest.Image(p.Tag("acme/web:1", p.Manifest("amd64", p.Layer(strings.Repeat("layer", 900)))), "amd64")).Path)
	require.NoError(t, verify(t, path, whole))
	rapid.Check(t, func(r *rapid.T) {
		at, altered := rapid.IntRange(0, len(whole)-1).Draw(r, "at"), bytes.Clone(whole)
		altered[at] ^= 1 << rapid.IntRange(0, 4).Draw(r, "bit")
		for _, content := range [][]byte{whole[:at], altered, append(bytes.Clone(whole), whole[:at+1]...)} {
			require.NotEmpty(r, fail.HintOf(verify(t, path, content)))
		}
	})
}

func TestAMemberThatChangesLaterIsNotHandedOn(t *testing.T) {
	b := bundletest.Make(t, bundletest.NewPublisher(t).Client(), bundle.Item{Name: "chart", Content: []byte("an archive")})
	require.NoError(t, os.WriteFile(b.Path, bytes.Replace(read(t, b.Path), []byte("an archive"), []byte("an archivE"), 1), 0o600))
	content, _, err := b.Read("chart")
	require.NoError(t, err)
	text, err := io.ReadAll(content)
	require.ErrorContains(t, err, "is altered")
	assert.Empty(t, text)
}

func TestAnInterruptedVerifyDoesNotBlameTheBundle(t *testing.T) {
	b := bundletest.Make(t, bundletest.NewPublisher(t).Client(), bundle.Item{Name: "chart", Content: []byte("an archive")})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, context.Canceled, b.Verify(ctx))
}

// forged is a tar file with a correct checksum of any index, and further empty members.
func forged(t testing.TB, index string, others ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, m := range [][2]string{{"index.json", index}, {"index.sha256", fmt.Sprintf("%x  index.json\n", sha256.Sum256([]byte(index)))}} {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: m[0], Size: int64(len(m[1]))}))
		_, err := io.WriteString(archive, m[1])
		require.NoError(t, err)
	}
	for _, header := range others {
		require.NoError(t, archive.WriteHeader(&header))
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

func TestForeignAndOversizedBundlesAreRefused(t *testing.T) {
	empty := fmt.Sprintf("%x", sha256.Sum256(nil))
	members := func(count int, size int64) string {
		list := make([]string, count)
		for i := range list {
			list[i] = fmt.Sprintf(`{"sha256":"%064x","size":%d}`, i, size)
		}
		return `{"version":1,"members":[` + strings.Join(list, ",") + `]}`
	}
	one := `{"version":1,"members":[{"sha256":"` + empty + `"}]}`
	dir := t.TempDir()
	require.NoError(t, verify(t, filepath.Join(dir, "b.tar"), forged(t, one, tar.Header{Name: "blobs/sha256/" + empty})))
	for _, c := range []struct {
		want    string
		content []byte
	}{
		{"is not a bundle", []byte("version: 1\n")},
		{"has format 2, and this bootstrap reads 1", forged(t, `{"version":2,"files":"of another shape"}`)},
		{"not of a known format", forged(t, `{}`)},
		{"the limit is 100000", forged(t, members(100_001, 0))},
		{"the limit is 8 GiB", forged(t, members(1, 8<<30))},
		{"the limit is 8 GiB", forged(t, members(1, -1))},
		{"limit of 1 TiB", forged(t, members(300, 4<<30))},
		{"limit of 16 MiB", forged(t, strings.Repeat(" ", 16<<20+1))},
		{"not named by a SHA-256", forged(t, `{"version":1,"members":[{"sha256":"../../outside"}]}`, tar.Header{Name: "blobs/sha256/../../outside"})},
		{"where it belongs", forged(t, one, tar.Header{Name: "../outside"})},
		{"where it belongs", forged(t, one, tar.Header{Name: "blobs/sha256/" + empty, Typeflag: tar.TypeSymlink, Linkname: "../outside"})},
		{"more than its index lists", forged(t, `{"version":1}`, tar.Header{Name: "../outside"})},
		{"no member holds", forged(t, `{"version":1,"files":[{"name":"tool","sha256":"`+empty+`"}]}`)},
	} {
		err := verify(t, filepath.Join(dir, "b.tar"), c.content)
		assert.ErrorContains(t, err, c.want)
		assert.NotEmpty(t, fail.HintOf(err), c.want)
	}
}
