package report

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// prompts passes on what is printed, but for the line ends.
type prompts chan string

func (p prompts) Write(text []byte) (int, error) {
	if len(text) > 1 {
		p <- string(text)
	}
	return len(text), nil
}

func TestAWithdrawnQuestionDoesNotTakeTheNextAnswer(t *testing.T) {
	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = keyboard.Close(), tty.Close() }()
	shown := make(prompts, 8)
	r := New(Options{Stdin: tty, Stdout: io.Discard, Stderr: shown})
	echoes := func() bool {
		mode, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
		return err != nil || mode.Lflag&unix.ECHO != 0
	}
	ask := func(ctx context.Context, prompt string) <-chan reply {
		done := make(chan reply, 1)
		go func() {
			text, err := r.AskSecret(ctx, prompt)
			done <- reply{text, err}
		}()
		return done
	}
	awaitSecretPrompt := func(prompt string) {
		require.Equal(t, prompt, <-shown)
		require.Eventually(t, func() bool { return !echoes() }, time.Minute, time.Millisecond)
	}
	enter := func(line string) {
		_, err := keyboard.WriteString(line + "\n")
		require.NoError(t, err)
	}

	ctx, withdraw := context.WithCancel(t.Context())
	first := ask(ctx, "first: ")
	awaitSecretPrompt("first: ")
	withdraw()
	require.ErrorIs(t, (<-first).err, context.Canceled)
	require.ErrorIs(t, (<-ask(ctx, "too late: ")).err, context.Canceled)
	require.True(t, echoes())

	second := ask(t.Context(), "second: ")
	require.Contains(t, <-shown, "Press Enter")
	enter("")
	awaitSecretPrompt("second: ")
	enter("a password")
	require.Equal(t, reply{text: "a password"}, <-second)
	require.True(t, echoes())
}
