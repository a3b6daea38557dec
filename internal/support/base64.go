package support

import (
	"bytes"
	"encoding/base64"
	"slices"
	"unicode/utf8"
)

const (
	// minWord is the length of the shortest secret in base64.
	minWord = (minSecret*8 + 5) / 6
	// A word shorter than minLongWord, as most in a log are, gets the whole search only if it decodes to text.
	minLongWord = 24
)

// findInBase64 returns every word that decodes to something with a secret in it. A word goes as a whole, since its
// edges hold some of the secret's bits.
func (s *scrubber) findInBase64(text []byte, depth int) (spans []span) {
	// wrapped is the full lines so far of base64 that a program has folded. Each may stand behind a log's prefix.
	var wrapped []span
	check := func(words ...span) {
		if s.decodesToSecret(text, words, depth) {
			spans = append(spans, words...)
		}
	}
	offset := 0
	for line := range bytes.Lines(text) {
		words := base64Words(line, offset)
		offset += len(line)
		for _, word := range words {
			check(word)
		}
		if i := slices.IndexFunc(words, isFullLine); i >= 0 {
			wrapped = append(wrapped, words[i])
			continue
		}
		if len(wrapped) > 0 {
			check(wrapped...)
			for _, last := range words { // any of them may be the short last line
				if s.decodesToSecret(text, slices.Concat(wrapped[max(0, len(wrapped)-linesBeforeLast):], []span{last}), depth) {
					spans = append(append(spans, wrapped...), last)
				}
			}
		}
		wrapped = nil
	}
	check(wrapped...)
	return spans
}

// linesBeforeLast bounds the work on a long list of hashes, which looks like folded base64.
const linesBeforeLast = 32

// isFullLine knows the widths at which Ruby, OpenSSL and MIME fold.
func isFullLine(word span) bool {
	width := word.end - word.start
	return width == 60 || width == 64 || width == 76
}

// decodesToSecret tries all four starting points, since a word may begin with letters that are not part of the encoding.
func (s *scrubber) decodesToSecret(text []byte, words []span, depth int) bool {
	if len(words) == 0 || len(words) == 1 && words[0].end-words[0].start < minWord {
		return false
	}
	encoded := make([]byte, 0, 128)
	for _, word := range words {
		for _, c := range text[word.start:word.end] {
			encoded = append(encoded, standardDigit(c))
		}
	}
	plain := make([]byte, len(encoded))
	for skip := 0; skip < 4 && len(encoded)-skip >= minWord; skip++ {
		rest := encoded[skip:]
		if len(rest)%4 == 1 {
			rest = rest[:len(rest)-1]
		}
		n, _ := base64.RawStdEncoding.Decode(plain, rest) // it holds nothing but digits
		worthMore := len(rest) >= minLongWord || utf8.Valid(plain[:n])
		if len(s.findKnown(plain[:n])) > 0 || worthMore && len(s.find(plain[:n], depth)) > 0 {
			return true
		}
	}
	return false
}

// base64Words returns the runs of base64's digits in line, which starts at offset.
func base64Words(line []byte, offset int) (words []span) {
	for i := 0; i < len(line); i++ {
		start := i
		for i < len(line) && standardDigit(line[i]) != 0 {
			i++
		}
		if i > start {
			words = append(words, span{offset + start, offset + i})
		}
	}
	return words
}

// standardDigit takes a digit of the standard or the URL alphabet, and returns 0 for any other byte.
func standardDigit(c byte) byte {
	switch {
	case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '+', c == '/':
		return c
	case c == '-':
		return '+'
	case c == '_':
		return '/'
	}
	return 0
}
