package ssh_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func (f *fixture) sudo(host *ssh.Host) error {
	_, err := host.Run(f.Context(), ssh.Command{Script: `[ "$(id -u)" = 0 ] && [ -z "$(cat)" ]`, Root: true})
	return err
}

func TestSudoPasswordIsAskedOnce(t *testing.T) {
	f := setup(t)
	asked := f.answer(password)
	s, pool := f.sshd(), f.pool()
	hosts := []*ssh.Host{f.hostIn(pool, s.as(lab.User)), f.hostIn(pool, s.as(f.user("sh", "ALL"))), f.hostIn(pool, s.as(f.user("sh", "ALL")))}
	require.NoError(t, f.sudo(hosts[0]))
	require.Zero(t, asked.Load())
	require.NoError(t, errors.Join(atOnce(9, func(i int) error { return f.sudo(hosts[i%3]) })...))
	require.EqualValues(t, 1, asked.Load())
}

func TestSudoPasswordIsAskedAgainAfterACancelledCall(t *testing.T) {
	f := setup(t)
	first, cancel := context.WithCancel(t.Context())
	f.options.AskSecret = func(ctx context.Context, _ string) (string, error) {
		cancel()
		return password, ctx.Err()
	}
	host := f.host(f.sshd().as(f.user("sh", "ALL")))
	_, err := host.Run(first, ssh.Command{Script: "true", Root: true})
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, f.sudo(host))
}

func TestWrongSudoPasswordIsTriedOnce(t *testing.T) {
	f := setup(t)
	f.options.SudoPassword = "not-the-password"
	user, pool := f.user("sh", "ALL"), f.pool()
	hosts := []*ssh.Host{f.hostIn(pool, f.sshd().as(user)), f.hostIn(pool, f.sshd().as(user))}
	for _, err := range atOnce(4, func(i int) error { return f.sudo(hosts[i%2]) }) {
		f.refused(err, "sudo rejected the password of "+user, "BOOTSTRAP_SUDO_PASSWORD")
		require.NotContains(t, err.Error(), "not-the-password")
	}
	require.Equal(t, "1", f.onNode("journalctl --sync; journalctl | grep -c 'sudo:auth.*authentication failure.* user=%s$'", user))
}

func TestSudoRefusals(t *testing.T) {
	f := setup(t)
	s := f.sshd()
	f.refused(f.sudo(f.host(s.as(f.user("sh", "ALL")))), "sudo wants a password", "BOOTSTRAP_SUDO_PASSWORD")
	f.options.SudoPassword = password + "\n"
	f.refused(f.sudo(f.host(s.as(f.user("sh", "")))), "sudo refuses", "not in the sudoers file", "visudo")
	f.refused(f.sudo(f.host(s.as(f.user("sh", "NOPASSWD: /usr/bin/id")))), "sudo refuses", "not allowed to execute")
	f.refused(f.sudo(f.host(f.sshd("PermitTTY no").as(f.user("sh", "NOPASSWD: ALL", "requiretty")))), "requires a terminal", "PermitTTY")
}

func TestSudoersChangeDuringARun(t *testing.T) {
	f := setup(t)
	f.options.SudoPassword = password
	user := f.user("sh", "NOPASSWD: ALL")
	host := f.host(f.sshd().as(user))
	require.NoError(t, f.sudo(host))
	f.onNode("sed -i s/NOPASSWD:// /etc/sudoers.d/%s", user)
	f.checkExact(host, true, "root")
}

func TestMachineWithoutSudo(t *testing.T) {
	f := setup(t)
	f.node = f.lab.Nodes[1]
	f.onNode("rm -f /usr/bin/sudo; mount -t tmpfs -o noexec tmpfs /tmp")
	s := f.sshd(withSFTP)
	f.refused(f.sudo(f.host(s.as(lab.User))), "sudo is not installed")
	root := f.host(s.as("root"))
	f.checkExact(root, true, "root")
	f.checkUpload(root, "/opt/as-root/file", 1<<20)
}
