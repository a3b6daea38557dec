// Package sshconfig reads the settings that decide how to reach a host from an
// OpenSSH client configuration.
//
// A user's file mostly describes other hosts and other programs, so a line is
// judged only when it applies to the host asked about. The Go parsers for this
// format refuse a whole file over one Match block they do not know.
package sshconfig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds every file that ReadText reads.
const MaxFileSize = 32 << 20

// ReadText reads one of ssh's text files, without a byte-order mark and with \n for every line end.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if len(text) > MaxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, MaxFileSize>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

// A directive is one line: a lower-cased keyword and the text after it.
type directive struct {
	keyword, rest string
	file          string
	line          int
}

func (d directive) wrap(err error) error {
	return fmt.Errorf("%s:%d: %s: %w", d.file, d.line, d.keyword, err)
}

// parse keeps the lines that structure the file or hold a setting we use.
func parse(file, text string) []directive {
	var directives []directive
	text = strings.ReplaceAll(text, "\u00a0", " ") // pasted from a web page
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end < 0 {
			end = len(line)
		}
		keyword := strings.ToLower(line[:end])
		rest := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[end:]), "="))
		if startsBlock(keyword) || keyword == "include" || isSetting(keyword) {
			directives = append(directives, directive{keyword, rest, file, number})
		}
	}
	return directives
}

func startsBlock(keyword string) bool { return keyword == "host" || keyword == "match" }

// words splits arguments by ssh's rules: either kind of quote, a backslash only
// before a quote, a backslash or a space, and # as a comment between words.
// An unclosed quote is an error that comes with the words read.
func words(text string) ([]string, error) {
	var all []string
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] == '#' {
			return all, nil
		}
		word, rest, closed := firstWord(text)
		all, text = append(all, word), rest
		if !closed {
			return all, errors.New("a quote is not closed")
		}
	}
}

func firstWord(text string) (word, rest string, closed bool) {
	var b strings.Builder
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (strings.IndexByte(`\"'`, text[i+1]) >= 0 || quote == 0 && text[i+1] == ' '):
			i++
			b.WriteByte(text[i])
		case quote == 0 && (c == ' ' || c == '\t'):
			return b.String(), text[i:], true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			b.WriteByte(c)
		}
	}
	return b.String(), "", quote == 0
}
