package backup

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/chacha20poly1305"
	xssh "golang.org/x/crypto/ssh"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

// age has stanzas for Ed25519 and RSA key files. These two are ours, and age itself passes over them.
// docs/state.md describes them. The first argument of each is the key's tag.
const (
	// ecdsaStanza holds the file key under HPKE, for the key's curve.
	ecdsaStanza = "bootstrap-ssh-ecdsa"
	// agentStanza holds it under a key derived from a signature, which is all that an agent gives.
	agentStanza = "bootstrap-ssh-agent"
)

type wrapFunc func(fileKey []byte) ([]*age.Stanza, error)

func (f wrapFunc) Wrap(fileKey []byte) ([]*age.Stanza, error) { return f(fileKey) }

type unwrapFunc func([]*age.Stanza) ([]byte, error)

func (f unwrapFunc) Unwrap(stanzas []*age.Stanza) ([]byte, error) { return f(stanzas) }

// SSHRecipients returns the ways in which an SSH key can open a backup. If its owner cannot rely on any of them,
// the error says why.
func SSHRecipients(key ssh.UserKey) (recipients []age.Recipient, unreliable error) {
	byFile, fileErr := fileRecipient(key.Public)
	if fileErr == nil {
		recipients = append(recipients, byFile)
	}
	if unreliable = fileErr; key.Private == nil {
		unreliable = errors.New("its private half is in no file")
	}
	if key.Agent != nil {
		if byAgent, err := agentRecipient(key.Agent); err == nil {
			recipients, unreliable = append(recipients, byAgent), nil
		} else if unreliable != nil {
			unreliable = fmt.Errorf("%w, and %w", unreliable, err)
		}
	}
	if key.Certified {
		unreliable = errors.New("it comes with a certificate, and may be replaced when that ends")
	}
	return recipients, unreliable
}

// tag names a key as age does, without giving it away.
func tag(key xssh.PublicKey) string {
	sum := sha256.Sum256(key.Marshal())
	return base64.RawStdEncoding.EncodeToString(sum[:4])
}

func fileRecipient(key xssh.PublicKey) (age.Recipient, error) {
	switch key.Type() {
	case xssh.KeyAlgoED25519:
		return agessh.NewEd25519Recipient(key)
	case xssh.KeyAlgoRSA:
		return agessh.NewRSARecipient(key)
	case xssh.KeyAlgoECDSA256, xssh.KeyAlgoECDSA384, xssh.KeyAlgoECDSA521:
		point, err := key.(xssh.CryptoPublicKey).CryptoPublicKey().(*ecdsa.PublicKey).ECDH()
		if err != nil {
			return nil, err
		}
		public, err := hpke.NewDHKEMPublicKey(point)
		return wrapFunc(func(fileKey []byte) ([]*age.Stanza, error) {
			body, err := hpke.Seal(public, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), []byte(ecdsaStanza), fileKey)
			return []*age.Stanza{{Type: ecdsaStanza, Args: []string{tag(key)}, Body: body}}, err
		}), err
	}
	return nil, fmt.Errorf("a key of type %s cannot decrypt", key.Type())
}

func fileIdentity(key crypto.PrivateKey) (age.Identity, error) {
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		return agessh.NewEd25519Identity(*key)
	case ed25519.PrivateKey:
		return agessh.NewEd25519Identity(key)
	case *rsa.PrivateKey:
		return agessh.NewRSAIdentity(key)
	case *ecdsa.PrivateKey:
		scalar, err := key.ECDH()
		if err != nil {
			return nil, err
		}
		private, err := hpke.NewDHKEMPrivateKey(scalar)
		return firstOf(ecdsaStanza, func(stanza *age.Stanza) ([]byte, error) {
			fileKey, err := hpke.Open(private, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), []byte(ecdsaStanza), stanza.Body)
			if err != nil {
				return nil, age.ErrIncorrectIdentity
			}
			return fileKey, nil
		}), err
	}
	return nil, age.ErrIncorrectIdentity
}

// firstOf opens the first stanza of a kind: a backup is for one SSH key.
func firstOf(kind string, open func(*age.Stanza) ([]byte, error)) unwrapFunc {
	return func(stanzas []*age.Stanza) ([]byte, error) {
		if i := slices.IndexFunc(stanzas, func(s *age.Stanza) bool { return s.Type == kind }); i >= 0 {
			return open(stanzas[i])
		}
		return nil, age.ErrIncorrectIdentity
	}
}

// agentRecipient serves one backup, since its key seals with a fixed nonce. It relies on the same text getting the
// same signature, which holds for Ed25519 and RSA. Some hardware adds randomness even so, so it asks twice.
func agentRecipient(signer xssh.Signer) (age.Recipient, error) {
	unrepeatable := errors.New("the agent signs differently every time")
	if kind := signer.PublicKey().Type(); kind != xssh.KeyAlgoED25519 && kind != xssh.KeyAlgoRSA {
		return nil, unrepeatable
	}
	salt := rand.Text()
	secret, err := signedSecret(signer, salt)
	if err != nil {
		return nil, err
	}
	if again, err := signedSecret(signer, salt); err != nil {
		return nil, err
	} else if !bytes.Equal(secret, again) {
		return nil, unrepeatable
	}
	cipher, err := chacha20poly1305.New(secret)
	return wrapFunc(func(fileKey []byte) ([]*age.Stanza, error) {
		body := cipher.Seal(nil, make([]byte, cipher.NonceSize()), fileKey, nil)
		return []*age.Stanza{{Type: agentStanza, Args: []string{tag(signer.PublicKey()), salt}, Body: body}}, nil
	}), err
}

// signedSecret has the agent sign in the format of `ssh-keygen -Y sign`, under a namespace of ours. So the salt in a
// stranger's file cannot make the signature a login, or good for any other purpose.
func signedSecret(signer xssh.Signer, salt string) ([]byte, error) {
	sum := sha256.Sum256([]byte(salt))
	text := append([]byte("SSHSIG"), xssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Sum                       []byte
	}{Namespace: agentStanza, Hash: "sha256", Sum: sum[:]})...)
	var signature *xssh.Signature
	var err error
	if choosing, ok := signer.(xssh.AlgorithmSigner); ok && signer.PublicKey().Type() == xssh.KeyAlgoRSA {
		signature, err = choosing.SignWithAlgorithm(rand.Reader, text, xssh.KeyAlgoRSASHA512)
	} else {
		signature, err = signer.Sign(rand.Reader, text)
	}
	if err != nil {
		return nil, fmt.Errorf("the agent does not sign: %w", err)
	}
	return hkdf.Key(sha256.New, signature.Blob, []byte(salt), agentStanza, chacha20poly1305.KeySize)
}

func agentIdentity(signer xssh.Signer) age.Identity {
	return firstOf(agentStanza, func(stanza *age.Stanza) ([]byte, error) {
		if len(stanza.Args) != 2 {
			return nil, age.ErrIncorrectIdentity
		}
		secret, err := signedSecret(signer, stanza.Args[1])
		if err != nil {
			return nil, err
		}
		cipher, err := chacha20poly1305.New(secret)
		if err != nil {
			return nil, err
		}
		return cipher.Open(nil, make([]byte, cipher.NonceSize()), stanza.Body, nil)
	})
}

// sshIdentity tries the agent first, which needs no passphrase.
func sshIdentity(ctx context.Context, key ssh.UserKey) unwrapFunc {
	return func(stanzas []*age.Stanza) (fileKey []byte, err error) {
		stanzas = slices.DeleteFunc(slices.Clone(stanzas), func(s *age.Stanza) bool {
			forSSH := slices.Contains([]string{xssh.KeyAlgoED25519, xssh.KeyAlgoRSA, ecdsaStanza, agentStanza}, s.Type)
			return !forSSH || len(s.Args) == 0 || key.Public != nil && s.Args[0] != tag(key.Public)
		})
		if len(stanzas) == 0 {
			return nil, age.ErrIncorrectIdentity
		}
		if key.Agent != nil {
			if fileKey, err = agentIdentity(key.Agent).Unwrap(stanzas); err == nil {
				return fileKey, nil
			}
		}
		if key.Private == nil {
			return nil, fmt.Errorf("it is for %s, whose private key file is needed", key)
		}
		private, err := key.Private(ctx)
		if err != nil {
			return nil, err
		}
		identity, err := fileIdentity(private)
		if err != nil {
			return nil, err
		}
		return identity.Unwrap(stanzas)
	}
}
