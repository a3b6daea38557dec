package download

import (
	"crypto/sha256"
	"fmt"
	"net/url"
)

// Name is what a file is called in a bundle. A query may be a credential and may also choose the file, so its digest stands in for it.
func Name(rawURL string) string {
	if u, err := url.Parse(rawURL); err == nil && u.RawQuery != "" {
		return fmt.Sprintf("%s?%.6x", Redact(rawURL), sha256.Sum256([]byte(u.RawQuery)))
	}
	return Redact(rawURL)
}
