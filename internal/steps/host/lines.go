package host

import (
	"encoding/base64"
	"io/fs"
	"strconv"
	"strings"
)

// Lines is the output of a script that prints "key value" lines. A key may repeat, or have no value.
type Lines map[string][]string

// ParseLines reads such output.
func ParseLines(output string) Lines {
	lines := Lines{}
	for line := range strings.Lines(output) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key != "" {
			lines[key] = append(lines[key], strings.TrimSpace(value))
		}
	}
	return lines
}

// Has reports whether the key was printed.
func (l Lines) Has(key string) bool { return len(l[key]) > 0 }

// Get returns the key's first value, or "".
func (l Lines) Get(key string) string {
	if !l.Has(key) {
		return ""
	}
	return l[key][0]
}

// Int returns the key's first value as a number, or 0.
func (l Lines) Int(key string) int64 {
	number, _ := strconv.ParseInt(l.Get(key), 10, 64)
	return number
}

// Text joins the key's values into lines again.
func (l Lines) Text(key string) string { return strings.Join(l[key], "\n") }

// Pairs reads the key's values as "name rest".
func (l Lines) Pairs(key string) Lines { return ParseLines(l.Text(key)) }

// File reads the line "file PATH MODE CONTENT", whose mode is in octal and whose content is in base64.
func (l Lines) File(path string) (mode fs.FileMode, text string, exists bool) {
	files := l.Pairs("file")
	octal, encoded, _ := strings.Cut(files.Get(path), " ")
	bits, _ := strconv.ParseUint(octal, 8, 32)
	content, _ := base64.StdEncoding.DecodeString(encoded)
	return fs.FileMode(bits), string(content), files.Has(path)
}
