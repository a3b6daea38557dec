package ssh_test

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestKeyFormats(t *testing.T) {
	f := setup(t)
	f.options.Passphrase = "secret"
	f.local(`ssh-keygen -q -t rsa -b 2048 -N '' -f rsa; ssh-keygen -q -t ecdsa -N '' -f ec; ssh-keygen -q -t ed25519 -N '' -f k
		convert() { cp $1 $2; ssh-keygen -q -p -m $3 -N "$4" -f $2; }
		convert rsa pkcs1 PEM ''; convert rsa pkcs8 PKCS8 ''; convert ec sec1 PEM ''
		convert rsa pkcs1-locked PEM secret; convert ec pkcs8-locked PKCS8 secret`)
	key := f.read(f.path("k"))
	f.write("crlf", "\ufeff"+strings.ReplaceAll(key, "\n", "\r\n"))
	f.write("ci-secret", `"`+strings.ReplaceAll(key, "\n", `\n`)+`"`)
	f.write("indented", "  "+strings.ReplaceAll(strings.TrimSpace(key), "\n", " \n  "))
	f.write("utf-16", "\xff\xfe"+strings.Join(strings.Split(key, ""), "\x00")+"\x00")
	f.write("parameters", "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"+f.read(f.path("sec1")))
	s := f.sshd()
	s.put("keys", f.local("cat rsa.pub ec.pub k.pub"))
	pool := f.pool()
	for _, name := range strings.Fields("k rsa ec pkcs1 pkcs8 sec1 pkcs1-locked pkcs8-locked crlf ci-secret indented utf-16 parameters") {
		require.NoError(t, f.try(f.hostIn(pool, s.target(lab.User, f.path(name)))), name)
	}
}

// hardwareKey is the file that ssh-keygen -t ed25519-sk writes, up to its private part.
func hardwareKey() string {
	public := gossh.Marshal(struct{ Kind, Key, Application string }{gossh.KeyAlgoSKED25519, strings.Repeat("k", 32), "ssh:"})
	body := gossh.Marshal(struct {
		Cipher, KDF, Options string
		Keys                 uint32
		Public, Private      []byte
	}{"none", "none", "", 1, public, nil})
	return string(pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: append([]byte("openssh-key-v1\x00"), body...)}))
}

func TestUnusableKeysAreNamedBeforeConnecting(t *testing.T) {
	f := setup(t)
	f.options.Dial = nil // and the target is a closed port on loopback
	key := f.read(f.key("key"))
	f.local("ssh-keygen -q -t ed25519 -a 1 -N secret -f locked")
	for path, says := range map[string]string{
		f.write("putty", "PuTTY-User-Key-File-3: ssh-ed25519\n"):        "puttygen",
		f.write("sk", hardwareKey()):                                    "hardware-backed",
		f.write("empty", ""):                                            "is empty",
		f.write("flat", strings.ReplaceAll(key, "\n", " ")):             "lost its line breaks",
		f.write("text", base64.StdEncoding.EncodeToString([]byte(key))): "not a private key",
		f.path("key.pub"):                                               "is a public key",
		f.path("locked"):                                                "BOOTSTRAP_SSH_PASSPHRASE",
		f.dir:                                                           "is a directory",
		"x":                                                             "x: no such file",
		key:                                                             "holds a private key itself",
	} {
		err := f.try(f.host(ssh.Target{Endpoint: ssh.Endpoint{Host: "127.0.0.1", Port: 1, KeyPath: path}}))
		f.refused(err, "no usable SSH key", says)
		require.NotContains(t, err.Error(), strings.Split(key, "\n")[2])
	}
}

func TestPassphrase(t *testing.T) {
	f := setup(t)
	key, s := f.key("key"), f.sshd()
	s.admit(key)
	socket := f.agent(key)
	f.local("ssh-keygen -q -p -a 1 -N secret -f key; ssh-keygen -q -t ed25519 -a 1 -N other -f unrelated")

	f.options.Passphrase = "wrong"
	f.refused(f.try(f.host(s.target(lab.User, key))), "does not open with the passphrase")

	f.options.Passphrase = ""
	asked, pool := f.answer("secret"), f.pool()
	users := []string{lab.User, "root", f.user("sh", "")}
	require.NoError(t, errors.Join(atOnce(3, func(i int) error { return f.try(f.hostIn(pool, s.target(users[i], key))) })...))
	require.EqualValues(t, 1, asked.Swap(0))

	f.config("IdentityFile %s\nIdentityFile %s", f.path("unrelated"), key)
	f.works(s.target(lab.User, ""))
	require.EqualValues(t, 1, asked.Swap(0), "only the key that the server wants is unlocked")

	f.config("IdentityAgent %s", socket)
	f.works(s.target(lab.User, key))
	f.works(s.target(lab.User, key+".pub"))
	require.Zero(t, asked.Load(), "the agent has a copy")
}

func TestRSASignatureIsNegotiated(t *testing.T) {
	f := setup(t)
	f.local("ssh-keygen -q -t rsa -b 2048 -N '' -f rsa")
	f.config("IdentityAgent %s", f.agent("rsa"))
	for _, algorithm := range []string{"rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"} {
		s := f.sshd("PubkeyAcceptedAlgorithms " + algorithm)
		s.admit(f.path("rsa"))
		f.works(s.target(lab.User, f.path("rsa")))
		f.works(s.target(lab.User, f.path("rsa.pub")))
	}
}

func TestCrowdedAgent(t *testing.T) {
	f := setup(t)
	var keys []string
	for i := range 7 {
		keys = append(keys, f.key(fmt.Sprint("key", i)))
	}
	socket, s := f.agent(keys...), f.sshd("MaxAuthTries 2")
	s.admit(keys[6])

	f.config("IdentityAgent %s", socket)
	f.refused(f.try(f.host(s.target(lab.User, ""))), "keys tried: 2 of 7", "MaxAuthTries", f.fingerprint(f.read(keys[0]+".pub")))
	f.works(s.target(lab.User, keys[6]))

	s.admit(keys[0])
	f.refused(f.try(f.host(s.target(lab.User, keys[6]))), "keys tried: 1 of 1")
	f.config("IdentityAgent %s\nIdentityFile %s", socket, keys[6])
	f.works(s.target(lab.User, ""))
	f.config("IdentityAgent %s\nIdentityFile %s\nIdentitiesOnly yes", socket, keys[6])
	f.refused(f.try(f.host(s.target(lab.User, ""))), "keys tried: 1 of 1")
}

func TestUsualPlacesAndUselessAgents(t *testing.T) {
	f := setupAlone(t)
	t.Setenv("HOME", f.dir)
	f.local("mkdir .ssh")
	key, s := f.key(".ssh/id_ed25519"), f.sshd()
	for socket, says := range map[string]string{"": "SSH_AUTH_SOCK is not set", f.path("gone"): "ssh-agent: dial unix", f.agent(): "holds no keys"} {
		t.Setenv("SSH_AUTH_SOCK", socket)
		s.admit(key)
		f.works(s.target("", ""))
		s.put("keys", "")
		f.refused(f.try(f.host(s.target("", ""))), "admin@", says)
	}
	t.Setenv("SSH_AUTH_SOCK", f.agent(f.key("in-agent")))
	s.admit(f.path("in-agent"))
	f.works(s.target("", ""))

	s.admit(key)
	f.write(".ssh/config", "User root")
	require.Equal(t, "root\n", f.output(f.host(s.target("", `"~/.ssh/id_ed25519"`)), ssh.Command{Script: "id -un"}))
	f.options.ConfigFile = "none"
	require.Equal(t, "admin", f.host(s.target("", "")).Endpoint().User)
}

func TestRejectedLoginIsNotRepeated(t *testing.T) {
	f := setup(t)
	s, key := f.sshd(), f.key("key")
	host := f.host(s.target(lab.User, key))
	for _, err := range append(atOnce(5, func(int) error { return f.try(host) }), f.try(host)) {
		f.refused(err, fmt.Sprintf("admin@%s:%d rejected the login", f.node.Address, s.port), f.fingerprint(f.read(key+".pub")))
	}
	require.Equal(t, 1, s.logged("Connection from"))
}

func TestOtherAuthenticationMethods(t *testing.T) {
	f := setup(t)
	f.refused(f.try(f.host(f.sshd("PubkeyAuthentication no", "PasswordAuthentication yes").as(lab.User))), "wants password authentication")
	f.refused(f.try(f.host(f.sshd("AuthenticationMethods publickey,keyboard-interactive", "KbdInteractiveAuthentication yes").as(lab.User))),
		"wants keyboard-interactive authentication", "ProxyCommand")

	s := f.sshd("AuthenticationMethods publickey,publickey")
	f.config("IdentityFile %s\nIdentityFile %s", f.key("one"), f.key("two"))
	s.put("keys", f.local("cat one.pub two.pub"))
	f.works(s.target(lab.User, ""))
}

func TestUserCertificates(t *testing.T) {
	f := setup(t)
	key, ca := f.key("key"), f.key("ca")
	var servers []*server
	for range 2 {
		s := f.sshd("TrustedUserCAKeys DIR/ca", "AuthorizedKeysFile none")
		s.put("ca", f.read(ca+".pub"))
		servers = append(servers, s)
	}
	target := servers[1].target(lab.User, key)
	target.Jumps = append(target.Jumps, servers[0].target("", "").Endpoint)
	host := f.host(target)

	f.local("ssh-keygen -q -s ca -I test -n admin -V 20200101:20200202 key.pub")
	f.refused(f.try(host), "jump host admin@", "that expired at 2020-02-0")
	f.local("ssh-keygen -q -s ca -I test -n ops,dba key.pub")
	f.refused(f.try(host), "principals [ops, dba]")
	f.local("ssh-keygen -q -s ca -I test -n admin -V -5m:+1h key.pub")
	require.NoError(t, f.try(host), "a renewed certificate is read again")

	socket := f.agent(key)
	f.local("mv key-cert.pub elsewhere")
	f.config("CertificateFile %s", f.path("elsewhere"))
	f.works(target)
	f.config("IdentityAgent %s", socket)
	f.works(target)
	f.works(servers[0].target(lab.User, ""))
}
