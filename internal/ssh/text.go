package ssh

import (
	"crypto/rand"
	"fmt"
	"strings"
	"unicode"
)

const (
	shownLines = 10
	shownBytes = 4096
)

// Quote makes text one word for a POSIX shell. No word can hold a NUL byte.
func Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// encode turns a script into one line of ASCII for printf %b. The line has
// nothing that sh, fish or csh treat specially between single quotes.
func encode(script string) string {
	var b strings.Builder
	for _, c := range []byte(script) {
		if c < ' ' || c > '~' || c == '\\' || c == '\'' || c == '!' {
			fmt.Fprintf(&b, `\0%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// assign returns shell assignments for name, value pairs.
func assign(pairs ...string) string {
	var b strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		b.WriteString(pairs[i] + "=" + Quote(pairs[i+1]) + "\n")
	}
	return b.String()
}

// newMarker returns a word that no output holds by chance.
func newMarker() string { return "bootstrap-" + rand.Text() }

// printable drops what a remote machine could use to drive the user's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// lastLines returns as much of the end of an output as suits an error message.
func lastLines(output string) string {
	output = strings.TrimSpace(printable(output[max(0, len(output)-shownBytes):]))
	lines := strings.Split(output, "\n")
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}

// withOutput adds the end of an output to a message.
func withOutput(message, output string) string {
	switch output = lastLines(output); {
	case output == "":
		return message
	case strings.Contains(output, "\n"):
		return message + ":\n    " + strings.ReplaceAll(output, "\n", "\n    ")
	}
	return message + ": " + output
}

// withList adds items to a message, one on each line.
func withList(message string, items []string) string {
	if len(items) == 0 {
		return message
	}
	return message + ":\n    " + strings.Join(items, "\n    ")
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-shownBytes):]
	return len(p), nil
}
