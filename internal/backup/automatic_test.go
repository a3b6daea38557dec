package backup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func TestAutomaticBackupsAreBoundedAndSpareWhatMatters(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	folder := dir.Path(state.Backups)
	require.NoError(t, os.MkdirAll(folder, 0o700))
	own := filepath.Join(folder, "2001-01-01T000000-before-restore.tar.gz.age")
	require.NoError(t, os.WriteFile(own, nil, 0o600))

	// Each round goes on from the one before.
	var taken []string
	var firstAttempt string
	rapid.Check(t, func(t *rapid.T) {
		a, err := OpenAutomatic(dir)
		require.NoError(t, err)
		before, _ := filepath.Glob(folder + "/*")
		var keep []string
		if len(a.Names) > 0 && rapid.Bool().Draw(t, "restores one") {
			keep = []string{folder + "/../backups/" + rapid.SampledFrom(a.Names).Draw(t, "which")}
		}
		if rapid.IntRange(0, 4).Draw(t, "the disk is full") == 4 {
			_, err = a.Take("restore", keep, func(string) error { return errors.New("no space") })
			require.Error(t, err)
			after, _ := filepath.Glob(folder + "/*")
			require.Equal(t, before, after)
			return
		}
		path, err := a.Take(rapid.SampledFrom([]string{"restore", "../Node removal"}).Draw(t, "what"), keep, writeNothing)
		require.NoError(t, err)
		if taken = append(taken, path); firstAttempt == "" {
			firstAttempt = path
		}
		for _, file := range append(keep, own, path, firstAttempt) {
			require.FileExists(t, file)
		}
		after, _ := filepath.Glob(folder + "/*")
		require.Len(t, after, 1+min(len(taken), Kept))
		if rapid.IntRange(0, 9).Draw(t, "succeeds") == 9 {
			require.NoError(t, a.Unpin())
			firstAttempt = ""
		}
	})
}

func writeNothing(path string) error { return os.WriteFile(path, nil, 0o600) }

func TestRetriesPushOutEachOtherAndNotTheHistory(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	var paths []string
	for i := range 3 * Kept {
		a, err := OpenAutomatic(dir)
		require.NoError(t, err)
		path, err := a.Take(string(rune('a'+i%26))+string(rune('a'+i/26)), nil, writeNothing)
		require.NoError(t, err)
		if paths = append(paths, path); i < Kept {
			require.NoError(t, a.Unpin())
		}
	}
	left, err := filepath.Glob(dir.Path(state.Backups) + "/*")
	require.NoError(t, err)
	require.ElementsMatch(t, append(paths[2:Kept+1:Kept+1], paths[len(paths)-1]), left)
}

func TestAListThatIsNewerOrNamesOtherFoldersIsRefused(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	for text, want := range map[string]string{
		`{"version":2,"automatic":{}}`: "format version 2", `{"vers`: "damaged", `{"version":1,"automatic":["../authority.pem"]}`: "damaged",
	} {
		require.NoError(t, dir.Write(state.BackupLedger, []byte(text)))
		_, err = OpenAutomatic(dir)
		require.ErrorContains(t, err, want)
	}
}
