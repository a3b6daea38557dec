package ssh_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

// echoSocket starts an echo server on a socket that only root and a new group may use.
func (f *fixture) echoSocket() (path, group string) {
	group = f.user("nologin", "")
	f.onNode(`cd /etc/systemd/system
		printf '[Socket]\nListenStream=/run/%s.sock\nSocketGroup=%[1]s\nSocketMode=0660\nAccept=yes\n' >%[1]s.socket
		printf '[Service]\nExecStart=/bin/cat\nStandardInput=socket\n' >%[1]s@.service
		systemctl start %[1]s.socket`, group)
	return "/run/" + group + ".sock", group
}

func echo(conn net.Conn, data []byte) error {
	defer func() { _ = conn.Close() }()
	go func() {
		_, _ = conn.Write(data)
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	}()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, data) {
		return errors.Join(fmt.Errorf("%d of %d bytes came back", len(got), len(data)), err)
	}
	return nil
}

func TestSocketsAndRelogin(t *testing.T) {
	f := setup(t)
	socket, group := f.echoSocket()
	s, user := f.sshd(), f.user("sh", "")
	host := f.host(s.as(user))
	_, err := host.DialContext(t.Context(), "unix", socket)
	f.refused(err, socket, user+" may not use it")

	shared.passwd.Lock()
	_, err = f.node.Run("usermod -aG " + group + " " + user)
	shared.passwd.Unlock()
	require.NoError(t, err)
	host.Relogin()
	earlier, err := host.DialContext(t.Context(), "unix", socket)
	require.NoError(t, err)

	host.Relogin()
	require.NoError(t, errors.Join(atOnce(20, func(i int) error {
		conn, err := host.DialContext(t.Context(), "unix", socket)
		if err != nil {
			return err
		}
		return echo(conn, randomBytes(i*20_000))
	})...))
	require.NoError(t, echo(earlier, randomBytes(5<<20)), "a connection outlives Relogin")
	require.Equal(t, 3, s.logged("Accepted publickey"))
	f.eventually(func() bool { return s.logged("Closing connection") == 2 })
}

func TestTCP(t *testing.T) {
	f := setup(t)
	host := f.host(f.usual(lab.User))
	_, err := host.DialContext(t.Context(), "tcp", "127.0.0.1:1")
	require.ErrorIs(t, err, ssh.ErrRefused)

	conn, err := host.DialContext(t.Context(), "tcp", "localhost:22")
	require.NoError(t, err)
	reader := bufio.NewReader(conn)
	greeting, err := reader.ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, greeting, "OpenSSH")

	require.NoError(t, conn.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	_, err = reader.ReadByte()
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, conn.SetDeadline(time.Time{}))
	_, err = io.WriteString(conn, "SSH-2.0-test\r\n")
	require.NoError(t, err)
	_, err = reader.ReadByte()
	require.NoError(t, err, "a deadline that has passed does not break the connection")

	require.NoError(t, conn.Close())
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestForwardingSwitchedOff(t *testing.T) {
	f := setup(t)
	pool := f.pool()
	check := func(target ssh.Target) error { return f.hostIn(pool, target).CheckForwarding(t.Context()) }
	require.NoError(t, check(f.usual(lab.User)))
	for setting, says := range map[string]string{
		"AllowTcpForwarding no":             "AllowTcpForwarding",
		"AllowTcpForwarding remote":         "AllowTcpForwarding",
		"DisableForwarding yes":             "DisableForwarding",
		"PermitOpen 127.0.0.1:80":           "PermitOpen",
		"AllowStreamLocalForwarding no":     "AllowStreamLocalForwarding",
		"AllowStreamLocalForwarding remote": "AllowStreamLocalForwarding",
	} {
		f.refused(check(f.sshd(setting).as(lab.User)), "sshd on "+f.node.Address, says)
	}
	s := f.sshd()
	s.put("keys", "restrict "+f.read(f.lab.KeyPath+".pub"))
	f.refused(check(s.as(lab.User)), "restrict")

	target := f.usual(lab.User)
	target.Jumps = append(target.Jumps, f.sshd("PermitOpen 127.0.0.1:80").as(lab.User).Endpoint)
	f.refused(check(target), "jump host", "does not allow forwarding to "+f.node.Address+":22", "PermitOpen")
}
