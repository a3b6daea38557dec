package lab

import (
	"bytes"
	"fmt"
	"os"

	"github.com/ProtonMail/go-crypto/openpgp"
)

// readFingerprints returns those of the keys that sign the lab's Docker repositories.
func (l *Lab) readFingerprints() (fingerprints []string, _ error) {
	for _, name := range []string{"deb.pub", "rpm.pub"} {
		text, err := os.ReadFile(l.cache.Path("signing", name))
		if err != nil {
			return nil, err
		}
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("the lab's key %s: %w", name, err)
		}
		for _, key := range keys {
			fingerprints = append(fingerprints, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
		}
	}
	return fingerprints, nil
}
