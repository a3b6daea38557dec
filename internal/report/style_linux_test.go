package report

import (
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

func TestOnlyATerminalGetsColourAndOnlyIfItsUserWantsIt(t *testing.T) {
	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = keyboard.Close(), tty.Close() }()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	require.Equal(t, "\x1b[32mdone\x1b[0m\n", styleOf(tty).paint(green, "done\n"))
	require.Equal(t, "done\n", styleOf(t.Output()).paint(green, "done\n"))
	t.Setenv("NO_COLOR", "1")
	require.Equal(t, "done\n", styleOf(tty).paint(green, "done\n"))
	require.NotNil(t, styleOf(tty).size, "the live lines stay")
}
