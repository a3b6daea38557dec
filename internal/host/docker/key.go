package docker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
)

// The fingerprints of "Docker Release (CE deb)" and "Docker Release (CE rpm)", from Docker's installation manuals.
const (
	debFingerprint = "9DC858229FC7DD38854AE2D88D81803C0EBFCD88"
	rpmFingerprint = "060A61C51B558A7F742B77AAC52FEB6B621E9F35"
)

const armorStart = "-----BEGIN "

// The tags of the packets that make up a public key, from RFC 9580 section 5.
const (
	tagSignature     = 2
	tagPublicKey     = 6
	tagUserID        = 13
	tagPublicSubkey  = 14
	tagUserAttribute = 17
)

// A keyFile is a repository's signing keys.
type keyFile struct {
	keys openpgp.EntityList
	// armored holds the packets that were checked and nothing else, so that apt or rpm cannot find more in it than we did.
	armored string
}

// trustedKeys accepts the key file at url only if every key in it is pinned.
func (s Spec) trustedKeys(url string, family host.Family, text []byte) (keyFile, error) {
	file, err := readKeyFile(string(text))
	if err != nil {
		return keyFile{}, fail.Hint(fmt.Errorf("%s is not a signing key: %w", download.Redact(url), err),
			"Check docker.repository, and that no proxy answers in its place.")
	}
	pinned := s.Config.KeyFingerprints
	if len(pinned) == 0 {
		pinned = []string{map[host.Family]string{host.Debian: debFingerprint, host.RedHat: rpmFingerprint}[family]}
	}
	for _, key := range file.keys {
		if found := fmt.Sprintf("%X", key.PrimaryKey.Fingerprint); !slices.Contains(pinned, found) {
			return keyFile{}, fail.Hint(
				fmt.Errorf("%s cannot be trusted: it holds the key %s, and the pinned one is %s",
					download.Redact(url), found, strings.Join(pinned, " or ")),
				"If this is a mirror that signs with a key of its own, ask its owner for the fingerprint and set "+
					"docker.key_fingerprints. Otherwise something else answers in the repository's place.")
		}
	}
	return file, nil
}

// readKeyFile reads every armored block, as apt and rpm do. The library would stop after the first.
func readKeyFile(text string) (file keyFile, _ error) {
	var armored strings.Builder
	for _, rest := range strings.Split(text, armorStart)[1:] {
		block, err := armor.Decode(strings.NewReader(armorStart + rest))
		if err != nil || block.Type != openpgp.PublicKeyType {
			return file, errors.New("it holds a block that is no public key")
		}
		packets, err := io.ReadAll(block.Body)
		if err != nil {
			return file, err
		}
		keys, err := readKeys(packets)
		if err != nil {
			return file, err
		}
		file.keys = append(file.keys, keys...)
		if err := writeArmored(&armored, packets); err != nil {
			return file, err
		}
	}
	if file.armored = armored.String(); len(file.keys) == 0 {
		return file, errors.New("it holds no public key")
	}
	return file, nil
}

// readKeys counts the keys as well, because the library passes over one that it cannot verify, and rpm may not.
func readKeys(packets []byte) (openpgp.EntityList, error) {
	keys, err := openpgp.ReadKeyRing(bytes.NewReader(packets))
	if err != nil {
		return nil, err
	}
	unread := 0
	for _, key := range keys {
		unread -= 1 + len(key.Subkeys)
	}
	for reader := packet.NewOpaqueReader(bytes.NewReader(packets)); ; {
		switch p, err := reader.Next(); {
		case errors.Is(err, io.EOF) && unread == 0:
			return keys, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it holds a key that cannot be verified")
		case err != nil:
			return nil, err
		case p.Tag == tagPublicKey || p.Tag == tagPublicSubkey:
			unread++
		case p.Tag != tagSignature && p.Tag != tagUserID && p.Tag != tagUserAttribute:
			return nil, fmt.Errorf("it holds a packet of type %d, which is no part of a public key", p.Tag)
		}
	}
}

func writeArmored(to *strings.Builder, packets []byte) error {
	encoder, err := armor.Encode(to, openpgp.PublicKeyType, nil)
	if err != nil {
		return err
	}
	_, err = encoder.Write(packets)
	err = errors.Join(err, encoder.Close())
	to.WriteString("\n")
	return err
}
