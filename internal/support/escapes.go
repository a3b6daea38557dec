package support

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strconv"
	"unicode/utf8"
)

// An escape decodes the sequence that text starts with. Its size is zero if there is none.
type escape func(text []byte) (plain []byte, size int)

// findEscaped searches a line with one sort of escape undone.
func (s *scrubber) findEscaped(line []byte, mark byte, decode escape, depth int) []span {
	if bytes.IndexByte(line, mark) < 0 {
		return nil
	}
	// origins has the place in line of each byte of plain, and then of the end.
	plain, origins := make([]byte, 0, len(line)), make([]int, 0, len(line)+1)
	for i := 0; i < len(line); {
		next, size := line[i:i+1], 1
		if line[i] == mark {
			if decoded, n := decode(line[i:]); n > 0 {
				next, size = decoded, n
			}
		}
		for _, b := range next {
			plain, origins = append(plain, b), append(origins, i)
		}
		i += size
	}
	if len(plain) == len(line) {
		return nil
	}
	origins = append(origins, len(line))
	spans := s.find(plain, depth)
	for i, found := range spans {
		spans[i] = span{origins[found.start], origins[found.end]}
	}
	return spans
}

func percentEscape(text []byte) ([]byte, int) {
	const size = len("%2F")
	if len(text) < size {
		return nil, 0
	}
	plain, err := hex.AppendDecode(nil, text[1:size])
	if err != nil {
		return nil, 0
	}
	return plain, size
}

var surrogatePair = regexp.MustCompile(`(?i)^\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}`)

// backslashEscape reads the escapes of JSON and Go, and a shell's before punctuation.
func backslashEscape(text []byte) ([]byte, int) {
	const longest = len(`\ud83d\ude00`)
	text = text[:min(len(text), longest)]
	if len(text) < 2 {
		return nil, 0
	}
	if bytes.IndexByte([]byte("\"'/\\$&!#*?` "), text[1]) >= 0 {
		return text[1:2], 2
	}
	if text[1] == 'u' && surrogatePair.Match(text) {
		var plain string
		if json.Unmarshal([]byte(`"`+string(text)+`"`), &plain) == nil {
			return []byte(plain), longest
		}
	}
	value, multibyte, rest, err := strconv.UnquoteChar(string(text), '"')
	switch {
	case err != nil:
		return nil, 0
	case multibyte:
		return utf8.AppendRune(nil, value), len(text) - len(rest)
	}
	return []byte{byte(value)}, len(text) - len(rest)
}
