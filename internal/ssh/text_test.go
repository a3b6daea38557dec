package ssh

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzQuote sends text to a real sh, once as a word and once the way Run sends scripts.
func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", " ", "'", `'\''`, `\`, `a"b`, "$(id)`id`${X-y}", "*", "~", "-n", "a\nb\n\n", "!!", `\0041\c`, "%s", "é\xff\x81\x01", "\r\t;#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, 0) || len(text) > 10_000 {
			t.Skip("no argument can hold this")
		}
		script := "printf '[%s]' " + Quote(text)
		output, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
		require.NoError(t, err)
		require.Equal(t, "["+text+"]", string(output))

		cmd := exec.CommandContext(t.Context(), "sh", "-c", loaderCommand)
		cmd.Stdin = strings.NewReader(encode(script+"; cat") + "\nrest")
		output, err = cmd.Output()
		require.NoError(t, err)
		require.Equal(t, "["+text+"]rest", string(output))
	})
}

func TestScriptCutShortDoesNotRun(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", loaderCommand)
	cmd.Stdin = strings.NewReader(encode("echo ran"))
	output, err := cmd.Output()
	require.Error(t, err)
	require.Empty(t, output)
}
