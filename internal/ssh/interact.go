package ssh

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
)

// resizeCheck is how often the window is measured; Windows has no signal for it.
const resizeCheck = 200 * time.Millisecond

// Terminal connects the user to a command or, without one, to a login shell.
type Terminal struct {
	Command        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	TTY            bool
}

// Interact passes bytes and the exit code through unchanged. The command runs
// in bash if that is the login shell, otherwise in sh. Without a TTY, what rc
// files print is left out. A command killed by a signal gives 128 plus its number.
func (h *Host) Interact(ctx context.Context, t Terminal) (exitCode int, err error) {
	s, err := h.openSession(ctx)
	if err != nil {
		return noStatus, err
	}
	defer s.hangUp()
	if t.TTY {
		restore, err := attachTerminal(ctx, s, t)
		if err != nil {
			return noStatus, err
		}
		defer restore()
	}
	marker := start(s, t)
	go func() {
		if t.Stdin != nil {
			_, _ = io.Copy(s, t.Stdin)
		}
		_ = s.CloseWrite()
	}()
	copied := make(chan error, 1)
	go func() { copied <- relayOutput(s, t, marker) }()
	select {
	case err = <-copied:
	case <-ctx.Done():
		s.abort()
		return noStatus, ctx.Err()
	}
	if err == nil && !s.exited {
		err = s.interrupted(ctx)
	}
	if err != nil {
		return noStatus, err
	}
	return s.status, nil
}

// start returns the line that precedes the command's own output, if there is one.
func start(s *session, t Terminal) (marker string) {
	if t.Command == "" {
		_, _ = s.SendRequest("shell", false, nil)
		return ""
	}
	if !t.TTY {
		marker = newMarker()
	}
	script := encode(assign("marker", marker, "command", t.Command) + interactScript)
	s.tell("exec", textPayload{`/bin/sh -c 'eval "$(printf %b "$1")"' sh '` + script + `'`})
	return marker
}

func relayOutput(s *session, t Terminal, marker string) error {
	var group errgroup.Group
	relay := func(w io.Writer, r io.Reader) {
		group.Go(func() error {
			err := copyAfter(cmp.Or(w, io.Discard), r, marker)
			if err != nil {
				s.abort()
			}
			return err
		})
	}
	relay(t.Stdout, s)
	relay(t.Stderr, s.Stderr())
	if err := group.Wait(); err != nil {
		return err
	}
	<-s.ended
	return nil
}

// copyAfter copies what follows the marker line. If that never comes, as under
// a forced command, it copies what did.
func copyAfter(w io.Writer, r io.Reader, marker string) error {
	reader := bufio.NewReader(r)
	for before := []byte(nil); marker != "" && !bytes.HasSuffix(before, []byte(marker+"\n")); {
		line, err := reader.ReadBytes('\n')
		if before = append(before, line...); err != nil {
			_, err = w.Write(before)
			return err
		}
	}
	_, err := io.Copy(w, reader)
	return err
}

// attachTerminal gives the session a terminal like the user's and makes theirs
// raw. If sshd grants none, the session goes on without, as with ssh.
func attachTerminal(ctx context.Context, s *session, t Terminal) (restore func(), err error) {
	size := windowSize(t)
	granted, err := s.ask(ctx, "pty-req", ptyPayload{Term: cmp.Or(os.Getenv("TERM"), "xterm"), Columns: size.Columns, Rows: size.Rows, Modes: "\x00"})
	fd, local := terminalOf(t.Stdin)
	if !granted || !local {
		return func() {}, err
	}
	state, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	go followWindow(s, t, size)
	return func() { _ = term.Restore(fd, state) }, nil
}

// window follows RFC 4254 section 6.7.
type window struct{ Columns, Rows, Width, Height uint32 }

func windowSize(t Terminal) window {
	for _, stream := range []any{t.Stdout, t.Stdin} {
		if fd, ok := terminalOf(stream); ok {
			if columns, rows, err := term.GetSize(fd); err == nil {
				return window{Columns: uint32(columns), Rows: uint32(rows)}
			}
		}
	}
	return window{Columns: 80, Rows: 24}
}

func followWindow(s *session, t Terminal, size window) {
	for tick := time.Tick(resizeCheck); ; {
		select {
		case <-s.ended:
			return
		case <-tick:
		}
		if now := windowSize(t); now != size {
			size = now
			s.tell("window-change", size)
		}
	}
}

func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
