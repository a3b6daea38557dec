package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

const (
	// SealedVersion is the format of the backups that servers take. Their small members are encrypted once more, ahead
	// of time, so that a server can pack keys that it must not read.
	SealedVersion = 2
	// SealedSuffix ends the name of such a member.
	SealedSuffix = ".age"
)

// Seal encrypts what fits in memory, such as a small member.
func Seal(content []byte, recipients []age.Recipient) ([]byte, error) {
	var sealed bytes.Buffer
	plain, err := age.Encrypt(&sealed, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = plain.Write(content)
	err = errors.Join(err, plain.Close())
	return sealed.Bytes(), err
}

func unseal(name string, sealed []byte, keys func() (*Keyring, error)) (content []byte, err error) {
	keyring, err := keys()
	if err != nil {
		return nil, fail.Hint(err, identityHint)
	}
	plain, err := age.Decrypt(bytes.NewReader(sealed), keyring)
	if err == nil {
		content, err = io.ReadAll(plain)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}
