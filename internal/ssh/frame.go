package ssh

import (
	"strconv"
	"strings"
)

// A line is a line of output, or with no text the end of a session.
type line struct {
	from        *session
	stderr      bool
	text        []byte
	word, value string // of a marker that follows text
}

func (l line) isEnd() bool { return l.text == nil }

// A frame collects the part of a stream between its begin and end markers.
type frame struct {
	text         []byte
	begun, ended bool
	status       int
	onLine       func(string)
}

// take reports whether the line was inside the frame.
func (f *frame) take(l line) bool {
	if !f.begun || f.ended {
		f.begun = f.begun || l.word == "begin"
		return false
	}
	f.text = append(f.text, l.text...)
	if f.onLine != nil && len(l.text) > 0 {
		f.onLine(strings.TrimRight(string(l.text), "\r\n"))
	}
	if status, err := strconv.Atoi(l.value); err == nil && l.word == "end" {
		f.status, f.ended = status, true
	}
	return true
}
