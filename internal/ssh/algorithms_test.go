package ssh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	cryptossh "golang.org/x/crypto/ssh"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestAnSSHDWithOnlyOneSoundAlgorithm(t *testing.T) {
	f := setup(t)
	sound := cryptossh.SupportedAlgorithms()
	s := f.stoppedSSHD("Include DIR/only")
	s.put("only", "")
	f.onNode(`cd %s; ssh-keygen -q -t ed25519 -N '' -f ca; ssh-keygen -q -t rsa -b 2048 -N '' -f rsa
		for bits in 384 521; do ssh-keygen -q -t ecdsa -b $bits -N '' -f ecdsa$bits; done
		for key in rsa ecdsa384 ecdsa521 ecdsa ed25519; do
			ssh-keygen -q -s ca -h -I host $key.pub
			printf 'HostKey %%s\nHostCertificate %%s-cert.pub\n' $PWD/$key $PWD/$key >>config
		done`, s.dir)
	s.start()
	f.options.KnownHostsFile = ""
	for keyword, algorithms := range map[string][]string{
		"KexAlgorithms":     append(sound.KeyExchanges, "curve25519-sha256@libssh.org"),
		"Ciphers":           sound.Ciphers,
		"MACs":              sound.MACs,
		"HostKeyAlgorithms": sound.HostKeys,
	} {
		known := strings.Fields(f.onNode("ssh -Q %s", keyword))
		require.NotEmpty(t, known)
		for _, algorithm := range algorithms {
			if !slices.Contains(known, algorithm) {
				continue // newer than the lab's OpenSSH
			}
			// The first value counts. The fallback is a cipher that needs a MAC.
			f.onNode("cd %s; printf '%s %s\\nCiphers aes128-ctr\\n' >only; kill $(cat pid); while [ -e pid ]; do sleep 0.01; done", s.dir, keyword, algorithm)
			s.start()
			require.NoError(t, f.try(f.host(s.as(lab.User))), algorithm)
		}
	}
}

func TestAliasesWithAnUnderscore(t *testing.T) {
	f := setup(t)
	f.config("Host web_01\nHostName %s\nProxyJump my_bastion\nHost my_bastion\nHostName %s\nHost *\nUser %s\nIdentityFile %s\n",
		f.node.Address, f.lab.Jump.Address, lab.User, f.lab.KeyPath)
	f.works(ssh.Target{Endpoint: ssh.Endpoint{Host: "web_01"}})
	f.works(ssh.Target{Endpoint: ssh.Endpoint{Host: "web_01"}, Jumps: []ssh.Endpoint{{Host: "my_bastion"}}})
}
