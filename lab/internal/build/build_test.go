//go:build linux

package build

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

func TestBuildIsIncrementalAndAtomic(t *testing.T) {
	var progress strings.Builder
	b := Builder{Cache: cache.Dir(t.TempDir()), Source: t.TempDir(), Progress: &progress}
	require.NoError(t, os.Mkdir(b.Cache.Path("parts"), 0o755))
	recipe := func(name, script string) {
		require.NoError(t, os.MkdirAll(filepath.Join(b.Source, "parts", name), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(b.Source, "parts", name, "build.sh"), []byte(script), 0o644))
	}
	build := func() error {
		progress.Reset()
		return b.buildAll(t.Context(), []part{{name: "base"}, {name: "top", needs: []string{"base"}}}, nil)
	}
	assertTop := func(want string) {
		content, err := os.ReadFile(b.Cache.Path("top", "file"))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
	recipe("base", "printf one >file")
	recipe("top", `cp "$BASE/file" .`)
	require.NoError(t, build())
	assertTop("one")
	first, err := b.Cache.Part("top")
	require.NoError(t, err)

	require.NoError(t, build())
	assert.Empty(t, progress.String(), "nothing changed")

	recipe("base", "printf half >file; echo the cause; exit 1")
	require.ErrorContains(t, build(), "the cause")
	assertTop("one")

	require.NoError(t, os.MkdirAll(b.Cache.Path("run", "busy"), 0o755))
	recipe("base", "printf two >file")
	require.NoError(t, build())
	assertTop("two")
	assert.DirExists(t, first, "a running lab may be using it")

	require.NoError(t, os.Remove(b.Cache.Path("run", "busy")))
	require.NoError(t, build())
	assert.NoDirExists(t, first)
}

func TestCompleteNamesAMissingPart(t *testing.T) {
	dir := cache.Dir(t.TempDir())
	for _, p := range parts() {
		require.NoError(t, os.Mkdir(dir.Path(p.name), 0o755))
	}
	require.NoError(t, Complete(dir))
	require.NoError(t, os.Remove(dir.Path("traefik")))
	assert.ErrorContains(t, Complete(dir), `"traefik" is not built`)
}

// A recipe that read a part without naming it would race with that part's build, and go stale.
func TestRecipesUseExactlyThePartsTheyNeed(t *testing.T) {
	for _, p := range parts() {
		recipe, err := os.ReadFile(filepath.Join("..", "..", "parts", p.name, "build.sh"))
		require.NoError(t, err)
		for _, other := range parts() {
			uses := regexp.MustCompile(`\$` + strings.ToUpper(other.name) + `\b`).Match(recipe)
			assert.Equal(t, slices.Contains(p.needs, other.name), uses, "%s and %s", p.name, other.name)
		}
	}
}

func TestAProgramOfTheLabIsBuiltAgainWhenItsLibrariesChange(t *testing.T) {
	for _, p := range parts() {
		isProgram := slices.ContainsFunc(p.sources, func(source string) bool { return strings.HasPrefix(source, "cmd/") })
		assert.Equal(t, isProgram, slices.Contains(p.sources, mainModule), p.name)
	}
	stampWith := func(module string) string {
		b := Builder{Source: filepath.Join(t.TempDir(), "lab")}
		require.NoError(t, os.MkdirAll(filepath.Join(b.Source, "parts", "program"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(b.Source, mainModule), []byte(module), 0o644))
		stamp, err := b.stamp(part{name: "program", sources: []string{mainModule}}, nil)
		require.NoError(t, err)
		return stamp
	}
	first := stampWith("require a v1.0.0")
	assert.Equal(t, first, stampWith("require a v1.0.0"), "another checkout")
	assert.NotEqual(t, first, stampWith("require a v1.0.1"))
}
