package backups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func TestEachRekeyBringsOneNewBackupKey(t *testing.T) {
	dir, err := state.Open(t.TempDir(), "c")
	require.NoError(t, err)
	at := func(rekeyed time.Time) string {
		recipient, err := stateRecipient(dir, rekeyed)
		require.NoError(t, err)
		return fmt.Sprint(recipient)
	}
	never, once := time.Time{}, time.Unix(1800000000, 0)
	first := at(never)
	require.Equal(t, first, at(never))
	second := at(once)
	require.NotEqual(t, first, second)
	require.Equal(t, second, at(once))
	require.Equal(t, second, at(never), "a restore of an old backup does not bring the old key back")
	require.NotContains(t, []string{first, second}, at(once.Add(time.Hour)))

	text, _, err := dir.Read(state.BackupKey)
	require.NoError(t, err)
	require.Equal(t, 3, strings.Count(string(text), "AGE-SECRET-KEY-"))
}
