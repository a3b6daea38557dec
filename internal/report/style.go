package report

import (
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

// A colour is the parameter of a terminal's code for it.
type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// A style is what a stream can show. The zero value is that of a file or a pipe, which gets text as it is.
type style struct {
	colours bool
	// size is nil unless the stream is a terminal.
	size func() (width, height int)
}

func styleOf(stream any) style {
	fd, ok := terminal(stream)
	if !ok || os.Getenv("TERM") == "dumb" {
		return style{}
	}
	return style{colours: os.Getenv("NO_COLOR") == "", size: func() (int, int) {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			return width, height
		}
		return 80, 24
	}}
}

// paint colours each line by itself, so that the lines can still be indented and cut apart.
func (s style) paint(c colour, text string) string {
	if !s.colours || c == "" {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = "\x1b[" + string(c) + "m" + line + "\x1b[0m"
		}
	}
	return strings.Join(lines, "\n")
}

// fit breaks the lines that are wider than the terminal.
func (s style) fit(text string) string {
	if s.size == nil {
		return text
	}
	width, _ := s.size()
	var out strings.Builder
	for line := range strings.Lines(text) {
		words := strings.TrimLeft(line, " ")
		lead := line[:len(line)-len(words)]
		if row, rest, found := cutColumns(words, width-len(lead)); found {
			out.WriteString(lead + row + "\n" + Wrap(rest, lead+"  ", lead+"  ", width))
		} else {
			out.WriteString(Wrap(words, lead, lead+"  ", width))
		}
	}
	return out.String()
}

// cutColumns takes the cells that do not fit off a row of a table, so that no cell is broken in two.
func cutColumns(row string, width int) (fitting, rest string, found bool) {
	if utf8.RuneCountInString(strings.TrimSuffix(row, "\n")) <= width {
		return "", "", false
	}
	for _, gap := range columnGap.FindAllStringIndex(row, -1) {
		if utf8.RuneCountInString(row[:gap[0]]) <= width {
			fitting, rest, found = row[:gap[0]], row[gap[1]:], true
		}
	}
	return fitting, rest, found
}

var columnGap = regexp.MustCompile(`  +`)

// typed matches what the user may want to copy in one piece.
var typed = regexp.MustCompile("`[^`]+`|run: bootstrap .*")

// narrowest keeps a deep indent on a small terminal from leaving one word on each line.
const narrowest = 20

// Wrap breaks one line of text at spaces. The first line begins with first, and the others with rest.
// A command or a word that is too long is left for the terminal to break, which keeps it whole when it is copied.
func Wrap(text, first, rest string, width int) string {
	const glue = "\u00a0"
	words, ended := strings.CutSuffix(text, "\n")
	if len([]rune(first+words)) <= width {
		return first + text
	}
	words = typed.ReplaceAllStringFunc(words, func(command string) string { return strings.ReplaceAll(command, " ", glue) })
	wrap := func(words, lead string) string {
		return wordwrap.WrapString(words, uint(max(width-len(lead), narrowest)))
	}
	head, _, broken := strings.Cut(wrap(words, first), "\n")
	out := first + head
	if broken {
		out += "\n" + rest + strings.ReplaceAll(wrap(strings.TrimLeft(string([]rune(words)[len([]rune(head)):]), " "), rest), "\n", "\n"+rest)
	}
	if out = strings.ReplaceAll(out, glue, " "); ended {
		out += "\n"
	}
	return out
}
