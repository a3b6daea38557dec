package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func open(t *testing.T, workingDir string) *state.Dir {
	t.Helper()
	dir, err := state.Open(workingDir, "mgmt")
	require.NoError(t, err)
	return dir
}

func TestNothingIsCreatedUntilWritten(t *testing.T) {
	dir := open(t, t.TempDir())
	_, found, err := dir.Read(state.Authority)
	require.NoError(t, err)
	require.False(t, found)
	require.NoDirExists(t, filepath.Dir(dir.Root()))
}

func TestStateIsPrivateVersionedAndIgnoredByGit(t *testing.T) {
	dir := open(t, t.TempDir())
	require.NoError(t, dir.Write(state.AdminPassword, []byte("hunter2")))
	for path, mode := range map[string]os.FileMode{dir.Root(): 0o700, dir.Path(state.AdminPassword): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode().Perm(), path)
	}
	for file, want := range map[state.File]string{".gitignore": "*\n", "format.json": "{\"version\":1}\n", state.AdminPassword: "hunter2"} {
		got, _, err := dir.Read(file)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestNewerOrDamagedFormatIsRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version":2}`: "format version 2", `{"vers`: "damaged", `{}`: "damaged", "": "empty"} {
		workingDir := t.TempDir()
		dir := open(t, workingDir)
		require.NoError(t, dir.Write("format.json", []byte(content)))
		_, err := state.Open(workingDir, "mgmt")
		require.ErrorContains(t, err, want)
	}
}

func TestLockKeepsASecondRunOut(t *testing.T) {
	workingDir := t.TempDir()
	release, err := open(t, workingDir).Lock()
	require.NoError(t, err)
	_, err = open(t, workingDir).Lock()
	require.ErrorContains(t, err, "already running")
	release()
	release, err = open(t, workingDir).Lock()
	require.NoError(t, err)
	release()
}

func TestACopyHasAnotherHolderID(t *testing.T) {
	id := func(workingDir string) string {
		dir := open(t, workingDir)
		require.NoError(t, dir.Create())
		id, err := dir.HolderID()
		require.NoError(t, err)
		return id
	}
	original, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(original, link))
	require.Equal(t, id(original), id(link))
	require.NotEqual(t, id(original), id(t.TempDir()))
}

func TestOnlyTheNewestLogsAreKept(t *testing.T) {
	dir := open(t, t.TempDir())
	require.NoError(t, os.MkdirAll(dir.Path("logs"), 0o700))
	for i := range 120 {
		require.NoError(t, os.WriteFile(filepath.Join(dir.Path("logs"), fmt.Sprintf("2020-%03d.log", i)), nil, 0o600))
	}
	log, err := dir.NewLog("up")
	require.NoError(t, err)
	require.NoError(t, log.Close())
	kept, err := os.ReadDir(dir.Path("logs"))
	require.NoError(t, err)
	require.Len(t, kept, 100)
	require.Equal(t, "2020-021.log", kept[0].Name())
}
