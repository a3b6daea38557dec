package ssh

import "golang.org/x/crypto/ssh"

// transportAlgorithms are all that the library counts as sound. Its defaults leave out some that a hardened sshd
// insists on, and end with two of SHA-1, which stay the last resort for an old one.
func transportAlgorithms() ssh.Config {
	sound := ssh.SupportedAlgorithms()
	return ssh.Config{
		KeyExchanges: append(sound.KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1),
		Ciphers:      sound.Ciphers,
		MACs:         append(sound.MACs, ssh.InsecureHMACSHA196),
	}
}
