package ssh_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestMaxSessions(t *testing.T) {
	f := setup(t)
	s := f.sshd("MaxSessions 1")
	host := f.host(s.as(lab.User))
	for range 5 {
		require.NoError(t, f.try(host))
	}
	require.Equal(t, 1, s.logged("Accepted publickey"))

	// These run while another session stays open, as one that holds a lock does.
	stdin, release := io.Pipe()
	_, err := host.Run(t.Context(), ssh.Command{Script: "echo holding; cat", Stdin: stdin, OnLine: func(string) {
		release.CloseWithError(errors.Join(atOnce(6, func(int) error { return f.try(host) })...))
	}})
	require.NoError(t, err)

	f.refused(f.try(f.host(f.sshd("MaxSessions 0").as(lab.User))), "MaxSessions")
}

func TestDroppedConnectionIsTransientAndRedialled(t *testing.T) {
	f := setup(t)
	host := f.host(f.usual(lab.User))
	const killOwnSSHD = `p=$$; until grep -q sshd /proc/$p/comm; do p=$(cut -d' ' -f4 /proc/$p/stat); done; kill -9 $p; sleep 5`
	_, err := host.Run(t.Context(), ssh.Command{Script: killOwnSSHD})
	require.True(t, fail.IsTransient(err), err)
	require.NoError(t, f.try(host))
}

// A muffled connection swallows bytes once told to, as a dead VPN does.
type muffled struct {
	net.Conn
	dead atomic.Bool
}

func (m *muffled) Write(p []byte) (int, error) {
	if m.dead.Load() {
		return len(p), nil
	}
	return m.Conn.Write(p)
}

func TestSilentLine(t *testing.T) {
	f := setup(t)
	var line atomic.Pointer[muffled]
	f.options.Timeout, f.options.BootWait = time.Second, time.Minute
	f.options.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := f.lab.DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		line.Store(&muffled{Conn: conn})
		return line.Load(), nil
	}
	host := f.host(f.usual(lab.User))
	require.Equal(t, "alive\n", f.output(host, ssh.Command{Script: "sleep 3; echo alive"}), "a quiet command is not a dead line")

	_, err := host.Run(t.Context(), ssh.Command{Script: "echo started; sleep 60", OnLine: func(string) { line.Load().dead.Store(true) }})
	require.True(t, fail.IsTransient(err), err)
	require.ErrorContains(t, err, "lost the SSH connection")
	require.NoError(t, f.try(host))

	line.Load().dead.Store(true)
	require.NoError(t, f.try(host), "a line that died while idle is replaced unnoticed")
}

func TestUnreachable(t *testing.T) {
	f := setup(t)
	f.refused(f.try(f.host(f.stoppedSSHD().as(lab.User))), "cannot reach admin@"+f.node.Address, "from jump host", "connection refused")

	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = mute.Close() }()
	f.options.Dial, f.options.Timeout = nil, 300*time.Millisecond
	target := ssh.Target{Endpoint: ssh.Endpoint{Host: "127.0.0.1", Port: mute.Addr().(*net.TCPAddr).Port, KeyPath: f.lab.KeyPath}}
	f.refused(f.try(f.host(target)), "handshake timed out")

	f.options.BootWait = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = f.host(target).Run(ctx, ssh.Command{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestARequiredMachineIsGivenUpForGood(t *testing.T) {
	f := setup(t)
	f.options.BootWait = time.Hour
	require.NoError(t, f.host(f.usual(lab.User)).Require(t.Context(), time.Millisecond))

	s := f.stoppedSSHD()
	dead := f.host(s.as(lab.User))
	require.ErrorContains(t, dead.Require(t.Context(), time.Millisecond), "connection refused")
	f.onNode("/usr/sbin/sshd -p %d -f %s/config -E %[2]s/log", s.port, s.dir)
	f.works(s.as(lab.User))
	require.ErrorContains(t, f.try(dead), "connection refused", "a run goes by one answer")

	f.options.BootWait = 0
	behind := f.usual(lab.User)
	behind.Jumps = append(behind.Jumps, f.stoppedSSHD().as(lab.User).Endpoint)
	hidden := f.host(behind)
	require.NoError(t, hidden.Require(t.Context(), time.Millisecond), "a dead jump host says nothing about the machine")
	require.ErrorContains(t, f.try(hidden), "cannot reach")
}

func TestBootingMachine(t *testing.T) {
	f := setup(t)
	f.options.BootWait = time.Minute
	// pam_nologin's file would keep out the other tests too, so this sshd gets a /run of its own.
	s := f.stoppedSSHD()
	done := make(chan error, 1)
	jump := f.sshd()
	target := s.as(lab.User)
	target.Jumps = append(target.Jumps, jump.as(lab.User).Endpoint)
	host := f.host(target)
	go func() { done <- f.try(host) }()
	f.eventually(func() bool { return jump.logged("connect_to") > 1 })

	f.onNode(`cd %s; mkdir -p run/sshd; echo '"System is booting up. Unprivileged users are not permitted to log in yet."' >run/nologin
		unshare -m sh -c "mount --bind run /run; /usr/sbin/sshd -p %d -f $PWD/config -E $PWD/log"`, s.dir, s.port)
	f.eventually(func() bool { return s.logged("Access denied") > 0 })
	f.onNode("rm %s/run/nologin", s.dir)
	require.NoError(t, <-done)
}

func TestCloseEndsCommands(t *testing.T) {
	f := setup(t)
	pool := f.pool()
	host := f.hostIn(pool, f.usual(lab.User))
	require.Same(t, host, f.hostIn(pool, f.usual(lab.User)))
	_, err := host.Run(t.Context(), ssh.Command{Script: "echo started; sleep 60", OnLine: func(string) { pool.Close() }})
	f.refused(err, "closed")
	f.refused(f.try(host), "closed")
}
