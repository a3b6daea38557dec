package ssh

import (
	"errors"
	"io"
	"net"
	"time"
)

// flushTime is how long a closed stream may take to send what was written to it.
const flushTime = 5 * time.Second

// A duplex is a byte stream that can be half closed: an SSH channel or a process.
type duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// A stream gives a duplex the deadlines and the prompt Close of a net.Conn.
// It has one net.Pipe for each direction, so that each can end alone.
type stream struct {
	in, out net.Conn
	remote  streamAddr
	raw     duplex
	broken  func() error // why the far end went away, if it did not just finish
	fence   func() error // if set, is asked before each write
	sent    chan struct{}
}

func newStream(raw duplex, remote streamAddr, broken func() error) *stream {
	in, received := net.Pipe()
	out, toSend := net.Pipe()
	s := &stream{in: in, out: out, remote: remote, raw: raw, broken: broken, sent: make(chan struct{})}
	go func() {
		_, _ = io.Copy(received, raw)
		_ = received.Close()
	}()
	go func() {
		_, _ = io.Copy(raw, toSend)
		_ = toSend.Close()
		_ = raw.CloseWrite()
		close(s.sent)
	}()
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	return n, s.explain(err)
}

func (s *stream) Write(p []byte) (int, error) {
	if s.fence != nil {
		if err := s.fence(); err != nil {
			return 0, err
		}
	}
	n, err := s.out.Write(p)
	return n, s.explain(err)
}

func (s *stream) explain(err error) error {
	closed := errors.Is(err, io.ErrClosedPipe)
	if closed || errors.Is(err, io.EOF) {
		if broken := s.broken(); broken != nil {
			return broken
		}
	}
	if closed {
		return net.ErrClosed
	}
	return err
}

// CloseWrite sends end-of-file and leaves the other direction open.
func (s *stream) CloseWrite() error { return s.out.Close() }

func (s *stream) Close() error {
	go func() {
		select {
		case <-s.sent:
		case <-time.After(flushTime):
		}
		_ = s.raw.Close()
	}()
	return errors.Join(s.in.Close(), s.out.Close())
}

func (s *stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// A pipe refuses a deadline once its far end is closed, where a socket does
// not. The next Read or Write reports the end.

func (s *stream) SetReadDeadline(t time.Time) error {
	_ = s.in.SetReadDeadline(t)
	return nil
}

func (s *stream) SetWriteDeadline(t time.Time) error {
	_ = s.out.SetWriteDeadline(t)
	return nil
}

func (s *stream) LocalAddr() net.Addr  { return streamAddr{s.remote.network, "ssh"} }
func (s *stream) RemoteAddr() net.Addr { return s.remote }

type streamAddr struct{ network, address string }

func (a streamAddr) Network() string { return a.network }
func (a streamAddr) String() string  { return a.address }
