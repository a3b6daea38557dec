package build

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// stamp hashes a part's sources and the versions of the parts it needs.
func (b Builder) stamp(p part, needs []string) (string, error) {
	var inputs []byte
	for _, need := range needs {
		inputs = fmt.Appendln(inputs, filepath.Base(need))
	}
	for _, source := range append([]string{"parts/" + p.name}, p.sources...) {
		err := filepath.WalkDir(filepath.Join(b.Source, source), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
				return err
			}
			name, err := filepath.Rel(b.Source, path) // every checkout shares the cache
			if err != nil {
				return err
			}
			content, err := os.ReadFile(path)
			inputs = fmt.Appendf(inputs, "%s %x\n", name, sha256.Sum256(content))
			return err
		})
		if err != nil {
			return "", fmt.Errorf("%s: %w", p.name, err)
		}
	}
	sum := sha256.Sum256(inputs)
	return hex.EncodeToString(sum[:6]), nil
}
