package ssh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestChangedHostKey(t *testing.T) {
	f := setup(t)
	jump, s := f.sshd(), f.sshd()
	target := s.as(lab.User)
	target.Jumps = append(target.Jumps, jump.as(lab.User).Endpoint)
	f.works(target)
	require.Len(t, strings.Split(strings.TrimSpace(f.read(f.options.KnownHostsFile)), "\n"), 3)

	for _, rebuilt := range []*server{s, jump} {
		old := f.fingerprint(rebuilt.get("ed25519.pub"))
		rebuilt.newHostKeys()
		fresh, logins := f.fingerprint(rebuilt.get("ed25519.pub")), rebuilt.logged("publickey")
		host := f.host(target)
		err := f.try(host)
		f.refused(err, "has changed", old, "bootstrap trust "+f.node.Address+" --fingerprint "+fresh)
		require.ErrorAs(t, err, new(*ssh.HostKeyError))

		require.Error(t, host.AcceptHostKey(t.Context(), old))
		f.refused(host.AcceptHostKey(t.Context(), "MD5:aa:bb"), "neither a public key nor")
		require.Error(t, f.try(host))
		require.Equal(t, logins, rebuilt.logged("publickey"), "no key is offered to a stranger")

		if rebuilt == jump { // the console may show any of the machine's keys
			fresh = f.fingerprint(rebuilt.get("ecdsa.pub"))
		}
		require.NoError(t, host.AcceptHostKey(t.Context(), fresh))
		require.NoError(t, f.try(host))
		f.works(target)
	}
	require.Len(t, strings.Split(strings.TrimSpace(f.read(f.options.KnownHostsFile)), "\n"), 3)
}

func TestUsersKnownHosts(t *testing.T) {
	f := setup(t)
	s, stranger := f.sshd(), f.read(f.key("stranger")+".pub")
	ecdsa, name := s.get("ecdsa.pub")+" and more words\r\n", s.knownName()
	hashed := func(line string) string {
		f.write("hashed", line)
		f.local("ssh-keygen -q -H -f hashed; rm hashed.old")
		return f.read(f.path("hashed"))
	}
	for _, c := range []struct{ file, config, says string }{
		{file: "\ufeff# mine\r\nrubbish\nold ssh-new AAAA\n" + name + " " + ecdsa},
		{file: hashed(name + " " + ecdsa)},
		{file: name + " " + stranger + name + " " + ecdsa + name + " " + s.get("ed25519.pub")},
		{file: "alias " + ecdsa, config: "HostKeyAlias Alias\nStrictHostKeyChecking yes"},
		{file: "*,!" + name + " " + stranger},
		{file: name + " " + stranger, config: "StrictHostKeyChecking no"},
		{file: hashed(name + " " + stranger), says: "known:1"},
		{file: "other,[198.*]:* " + stranger, says: "has changed"},
		{file: "@revoked * " + s.get("ed25519.pub"), says: "is revoked"},
		{config: "StrictHostKeyChecking yes", says: "bootstrap trust"},
	} {
		f.local("rm -rf state")
		f.config("Host %s\nUserKnownHostsFile /nonexistent %s\n%s", f.node.Address, f.write("known", c.file), c.config)
		if err := f.try(f.host(s.as(lab.User))); c.says == "" {
			require.NoError(t, err, c.file)
		} else {
			f.refused(err, c.says)
		}
		require.Equal(t, c.file, f.read(f.path("known")))
	}

	// Accepting a key overrules the user's stale file without editing it.
	f.write("known", name+" "+stranger)
	require.NoError(t, f.host(s.as(lab.User)).AcceptHostKey(t.Context(), f.fingerprint(s.get("ed25519.pub"))))
	f.works(s.as(lab.User))
	require.Equal(t, name+" "+stranger, f.read(f.path("known")))
}

func TestPinnedHostKeys(t *testing.T) {
	f := setup(t)
	s, stranger := f.sshd(), f.read(f.key("stranger")+".pub")
	target := s.as(lab.User)
	for _, pin := range []string{s.get("ecdsa.pub"), f.fingerprint(s.get("ecdsa.pub")), "host " + s.get("ed25519.pub") + "\n"} {
		target.HostKeys = []string{stranger, pin}
		f.works(target)
	}
	for _, pin := range []string{stranger, f.fingerprint(stranger)} {
		target.HostKeys = []string{pin}
		f.refused(f.try(f.host(target)), "not the pinned one", f.fingerprint(stranger))
		f.refused(f.host(target).AcceptHostKey(t.Context(), f.fingerprint(s.get("ed25519.pub"))), "update its pinned key")
	}
	for _, pin := range []string{"", "SHA256:short"} {
		target.HostKeys = []string{pin}
		_, err := f.pool().Host(target)
		f.refused(err, "pinned host key of "+f.node.Address)
	}
}

func TestHostCertificates(t *testing.T) {
	f := setup(t)
	s, ca := f.sshd("HostCertificate DIR/ed25519-cert.pub"), f.read(f.key("ca")+".pub")
	f.config("Host %s\nStrictHostKeyChecking yes\nUserKnownHostsFile %s", f.node.Address, f.write("known", "@cert-authority 198.18.* "+ca))
	rebuild := func(options string) error {
		s.newHostKeys()
		f.write("host.pub", s.get("ed25519.pub"))
		s.put("ed25519-cert.pub", f.local("ssh-keygen -q -h -I test "+options+" host.pub; cat host-cert.pub"))
		return f.try(f.host(s.as(lab.User)))
	}
	valid := "-s ca -n " + f.node.Address
	require.NoError(t, rebuild(valid))
	require.NoError(t, rebuild(valid), "the authority vouches for a rebuilt machine")
	f.refused(rebuild("-s ca -n elsewhere"), "host certificate", "principal")
	f.refused(rebuild(valid+" -V 20200101:20200202"), "host certificate", "expired")
	f.refused(rebuild("-s "+f.key("other")+" -n "+f.node.Address), "has changed")
	f.write("known", "@cert-authority * "+ca+"@revoked * "+ca)
	f.refused(rebuild(valid), "revoked")
}

func TestIPv6(t *testing.T) {
	f := setup(t)
	if f.node.Address6 == "" {
		t.Skip("this kernel has no IPv6")
	}
	s := f.sshd()
	f.config("IdentityFile %s\nHost node\nHostName %s\nPort %d\nProxyJump admin@[%s]", f.lab.KeyPath, f.node.Address6, s.port, f.lab.Jump.Address6)
	target := ssh.Target{Endpoint: ssh.Endpoint{Host: "node"}}
	f.works(target)
	recorded := f.read(f.options.KnownHostsFile)
	f.works(target)
	require.Equal(t, recorded, f.read(f.options.KnownHostsFile))
	for _, name := range []string{f.lab.Jump.Address6, fmt.Sprintf("[%s]:%d", f.node.Address6, s.port)} {
		f.local("ssh-keygen -f state/known_hosts -F " + ssh.Quote(name))
	}
}
