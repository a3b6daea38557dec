package download

import (
	"fmt"
	"net/url"
	"path"
	"strings"
)

// ChecksumOf finds the SHA-256 of the file at fileURL in the list from listURL: a bare hash, or lines as sha256sum writes them.
func ChecksumOf(fileURL, listURL string, list []byte) (string, error) {
	name, text := path.Base(Redact(fileURL)), strings.TrimSpace(strings.TrimPrefix(string(list), "\ufeff"))
	if IsSHA256(text) {
		return strings.ToLower(text), nil
	}
	// The URL escapes characters such as a version's +. The list has the name on disk, which may be either form.
	unescaped, _ := url.PathUnescape(name) // Redact returns only valid escapes
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t")
		if end < 0 || !IsSHA256(line[:end]) {
			continue
		}
		if listed := path.Base(strings.TrimPrefix(strings.TrimSpace(line[end:]), "*")); listed == name || listed == unescaped {
			return strings.ToLower(line[:end]), nil
		}
	}
	return "", fmt.Errorf("%s holds no SHA-256 for %s", Redact(listURL), name)
}
