package ssh_test

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestInteractWithoutTerminal(t *testing.T) {
	f := setup(t)
	host := f.host(f.sshd().as(f.user("bash", "")))
	neverEnds, _ := io.Pipe()
	for _, c := range []struct {
		terminal ssh.Terminal
		code     int
		stdout   string
	}{
		{ssh.Terminal{Command: "[[ a == a ]] && printf bash", Stdin: neverEnds}, 0, "bash"},
		{ssh.Terminal{Command: "kill -9 $$"}, 137, ""},
		{ssh.Terminal{Command: "no-such-command"}, 127, ""},
	} {
		var stdout bytes.Buffer
		c.terminal.Stdout = &stdout
		code, err := host.Interact(t.Context(), c.terminal)
		require.NoError(t, err)
		require.Equal(t, c.code, code)
		require.Equal(t, c.stdout, stdout.String())
	}
}

func TestInteractOnTerminal(t *testing.T) {
	f := setup(t)
	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = keyboard.Close(), tty.Close() }()
	require.NoError(t, pty.Setsize(tty, &pty.Winsize{Rows: 31, Cols: 101}))
	before, err := term.GetState(int(tty.Fd()))
	require.NoError(t, err)

	host, exit := f.host(f.usual(lab.User)), make(chan int, 1)
	go func() {
		code, _ := host.Interact(t.Context(), ssh.Terminal{Stdin: tty, Stdout: tty, Stderr: tty, TTY: true})
		exit <- code
	}()
	screen := bufio.NewScanner(keyboard)
	typeAndSee := func(keys, text string) {
		_, err := io.WriteString(keyboard, keys)
		require.NoError(t, err)
		for !strings.Contains(screen.Text(), text) {
			require.True(t, screen.Scan())
		}
	}
	typeAndSee(`exec sh -c 'trap "exit 7" INT; while stty size; do sleep 0.1; done'`+"\n", "31 101")
	require.NoError(t, pty.Setsize(tty, &pty.Winsize{Rows: 32, Cols: 102}))
	typeAndSee("", "32 102")
	typeAndSee("\x03", "") // reaches the node only in raw mode
	require.Equal(t, 7, <-exit)
	after, err := term.GetState(int(tty.Fd()))
	require.NoError(t, err)
	require.Equal(t, before, after)
}
