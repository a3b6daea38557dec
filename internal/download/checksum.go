package download

import (
	"fmt"
	"path"
	"strings"
)

// ChecksumOf finds the SHA-256 of the file at fileURL in the list from listURL: a bare hash, or lines as sha256sum writes them.
func ChecksumOf(fileURL, listURL string, list []byte) (string, error) {
	name, text := path.Base(Redact(fileURL)), strings.TrimSpace(strings.TrimPrefix(string(list), "\ufeff"))
	if IsSHA256(text) {
		return strings.ToLower(text), nil
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 2 && IsSHA256(fields[0]) && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("%s holds no SHA-256 for %s", Redact(listURL), name)
}
