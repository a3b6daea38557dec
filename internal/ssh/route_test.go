package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh/sshconfig"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func named(host string) ssh.Target { return ssh.Target{Endpoint: ssh.Endpoint{Host: host}} }

func TestRoutes(t *testing.T) {
	route := func(config string, target ssh.Target) (string, error) {
		path := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
		host, err := ssh.NewPool(ssh.Options{ConfigFile: path}).Host(target)
		if err != nil {
			return "", err
		}
		var hops []string
		for _, e := range append(host.Jumps(), host.Endpoint()) {
			hops = append(hops, fmt.Sprintf("%s@%s:%d", e.User, e.Host, e.Port))
		}
		require.Equal(t, len(hops) > 1, host.Proxied())
		return strings.Join(hops, " "), nil
	}
	local := sshconfig.LocalUser()
	given := ssh.Target{Endpoint: ssh.Endpoint{Host: "n", User: "given", Port: 1}, Jumps: []ssh.Endpoint{{Host: "j"}}}
	for _, c := range []struct {
		config string
		target ssh.Target
		want   string
	}{
		{"", named("n"), "admin@n:22"},
		{"Host n\nUser u\nPort 2\nHostName real", named("n"), "u@real:2"},
		{"Host n\nUser u\nPort 2\nProxyJump other", given, "given@j:22 given@n:1"},
		{"Host n\nProxyJump a,ssh://x@b:3\nHost a\nUser ua\nProxyJump c\nHost b\nProxyJump unused", named("n"), local + "@c:22 ua@a:22 x@b:3 admin@n:22"},
		{"Host *\nProxyJump j", named("n"), local + "@j:22 admin@n:22"},
		{"Host n\nUser u\nProxyJump j", named("n"), local + "@j:22 u@n:22"},
		{"Host n\nProxyJump none\nHost *\nProxyJump j", named("n"), "admin@n:22"},
	} {
		got, err := route(c.config, c.target)
		require.NoError(t, err)
		require.Equal(t, c.want, got, c.config)
	}
	_, err := route("Host a\nProxyJump b\nHost b\nProxyJump a", named("a"))
	require.ErrorContains(t, err, "more than 16 jump hosts")
	_, err = ssh.NewPool(ssh.Options{ConfigFile: "/nonexistent"}).Host(named("n"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestEachHopHasItsOwnSettings(t *testing.T) {
	f := setup(t)
	config := fmt.Sprintf("Host edge\nHostName %s\nUser admin\nIdentityFile %s\n", f.lab.Jump.Address, f.lab.KeyPath)
	var servers []*server
	for _, name := range []string{"a", "b", "node"} {
		user, sessions, address := lab.User, 10, "localhost" // a name that only the far end resolves rightly
		if name != "node" {
			user, sessions = f.user("nologin", ""), 0
		}
		if name == "a" {
			address = f.node.Address
		}
		s := f.sshd("MaxAuthTries 1", fmt.Sprint("MaxSessions ", sessions))
		s.admit(f.key(name))
		servers = append(servers, s)
		config += fmt.Sprintf("Host %s\nHostName %s\nPort %d\nUser %s\nIdentityFile %s/%%n\n", name, address, s.port, user, f.dir)
	}
	f.config("%sHost node\nProxyJump edge,a,b", config)
	f.works(named("node"))

	servers[1].put("keys", "")
	f.refused(f.try(f.host(named("node"))), "jump host b (user", "rejected the login")
}

func TestProxyCommand(t *testing.T) {
	f := setup(t)
	f.options.BootWait = time.Minute
	f.options.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("must not dial") }
	through := func(key string) string {
		words := f.lab.Laptop(t.Context(), "ssh", "-F", "none", "-i", key, "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new",
			"-o", "IdentitiesOnly=yes", "-o", "UserKnownHostsFile="+f.path("proxy-known"), "admin@"+f.lab.Jump.Address).Args
		for i, word := range words {
			words[i] = ssh.Quote(word)
		}
		return strings.Join(words, " ") + " -W '[%h]:%p'"
	}
	target := f.usual(lab.User)
	target.Jumps = nil

	f.config("ProxyCommand %s", through(f.lab.KeyPath))
	host := f.host(target)
	require.True(t, host.Proxied())
	f.checkExact(host, true, "root")

	f.config("ProxyCommand echo >>%s; %s", f.path("tries"), through(f.key("wrong")))
	f.refused(f.try(f.host(target)), "ProxyCommand ended with status 255", "Permission denied")
	require.Equal(t, "\n", f.read(f.path("tries")))

	f.config("ProxyCommand no-such-program %%h")
	f.refused(f.try(f.host(target)), "no-such-program", "not found")
}

func TestNodesShareTheJumpHost(t *testing.T) {
	f := setup(t)
	jump, s, pool := f.sshd("MaxStartups 2"), f.sshd("MaxStartups 2"), f.pool()
	require.NoError(t, errors.Join(atOnce(30, func(i int) error {
		target := s.as(lab.User)
		target.Host = fmt.Sprint("127.0.0.", 1+i%15)
		target.Jumps = append(target.Jumps, ssh.Endpoint{Host: f.node.Address, Port: jump.port})
		return f.try(f.hostIn(pool, target))
	})...))
	require.Equal(t, 1, jump.logged("Connection from"))
	require.Equal(t, 15, s.logged("Accepted publickey"))
	require.Positive(t, s.logged("MaxStartups"), "the limit was never met")
}
