// Package supporttest reads support bundles in tests. It looks for secrets by encoding them, which is not how the product finds them.
package supporttest

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/support"
)

// A Bundle is an archive's content.
type Bundle struct {
	Index support.Index
	// Members is by name below the archive's folder.
	Members map[string]string
}

// Open reads an archive, and requires that it is private and agrees with its index.
func Open(t *testing.T, path string) Bundle {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	return Read(t, file)
}

// Read is Open for an archive that is in no file.
func Read(t *testing.T, r io.Reader) Bundle {
	t.Helper()
	unzipped, err := gzip.NewReader(r)
	require.NoError(t, err)
	b := Bundle{Members: map[string]string{}}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		name, inside := strings.CutPrefix(header.Name, support.Root)
		require.True(t, inside && filepath.IsLocal(name), header.Name)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		b.Members[name] = string(content)
	}
	require.NoError(t, json.Unmarshal([]byte(b.Members[support.IndexName]), &b.Index))
	require.Equal(t, 1, b.Index.Version)
	for _, part := range b.Index.Parts {
		require.Len(t, b.Members[part.Name], part.Size, part.Name)
	}
	return b
}

// Under joins the members whose names start with prefix.
func (b Bundle) Under(prefix string) (text string) {
	for name, content := range b.Members {
		if strings.HasPrefix(name, prefix) {
			text += content
		}
	}
	return text
}

// Errors is by the name of the part.
func (b Bundle) Errors() map[string]string {
	failed := map[string]string{}
	for _, part := range b.Index.Failed() {
		failed[part.Name] = part.Error
	}
	return failed
}

// RequireNone requires that no member has one of the secrets in any of its Forms.
func (b Bundle) RequireNone(t *testing.T, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		require.NotEmpty(t, secret)
		for _, form := range Forms(secret) {
			for name, content := range b.Members {
				require.False(t, strings.Contains(name+content, form), "%s holds %q, a form of %q", name, form, secret)
			}
		}
	}
}

// Forms returns a secret as it is, escaped, and the part of its base64 that is the same whatever surrounds it, in all three alignments.
func Forms(secret string) []string {
	inJSON, _ := json.Marshal(secret) // a string always encodes
	inGo := strconv.QuoteToASCII(secret)
	forms := []string{secret, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], url.QueryEscape(secret), url.PathEscape(secret)}
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("x", shift) + secret))
			forms = append(forms, encoded[(8*shift+5)/6:8*(shift+len(secret))/6])
		}
	}
	return forms
}

// Leak returns lines in which a program has logged a secret in each of several ways, with nothing that names it as one.
func Leak(secret string) string {
	inJSON, _ := json.Marshal(secret)
	lines := []string{secret, string(inJSON), "/path?q=" + url.QueryEscape(secret)}
	for _, before := range []string{"", "a", "a:"} {
		lines = append(lines, base64.StdEncoding.EncodeToString([]byte(before+secret+" and more")))
	}
	return "leak " + strings.Join(lines, "\nleak ") + "\n"
}
