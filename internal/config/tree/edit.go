package tree

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// An Edit gives a scalar another text. The new text must need no quotes or escapes that the old one lacks.
type Edit struct{ From, To string }

var (
	// lineEnd has all that the parser counts.
	lineEnd = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	// beforeText is what lies between a scalar's position and its text: an anchor, a tag and an opening quote.
	beforeText = regexp.MustCompile(`^([&!]\S*\s+)*["']?[ \t]*`)
)

// EditYAML replaces the text of scalars in the file that root was parsed from, and leaves every other byte as it is.
// It parses the result, and refuses one that differs in anything else.
func EditYAML(file []byte, root *Node, edits map[Position]Edit) ([]byte, error) {
	const hint = "Write the value on one line, as plain text or in quotes."
	codec, mark := encodingOf(file)
	text, err := codec.NewDecoder().Bytes(file[len(mark):])
	if err != nil {
		return nil, err
	}
	lineEnds := lineEnd.FindAllIndex(text, -1)
	// From the end, so that an edit moves none that is still to come.
	places := slices.SortedFunc(maps.Keys(edits), func(a, b Position) int { return cmp.Or(b.Line-a.Line, b.Column-a.Column) })
	for _, at := range places {
		offset := 0
		if at.Line > 1 {
			offset = lineEnds[at.Line-2][1]
		}
		for range at.Column - 1 {
			_, size := utf8.DecodeRune(text[offset:])
			offset += size
		}
		offset += len(beforeText.Find(text[offset:]))
		edit := edits[at]
		if !bytes.HasPrefix(text[offset:], []byte(edit.From)) {
			return nil, at.Errorf(hint, "cannot change %s where it stands", edit.From)
		}
		text = slices.Concat(text[:offset], []byte(edit.To), text[offset+len(edit.From):])
	}
	if text, err = codec.NewEncoder().Bytes(text); err != nil {
		return nil, err
	}
	edited, source := slices.Concat(mark, text), root.At.Source
	read, err := ReadText(source.Name, bytes.NewReader(edited), MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	if again, err := ParseYAML(source, read); err != nil || !differsOnlyBy(root, again, edits) {
		return nil, Position{Source: source}.Errorf(hint, "cannot change the versions without changing more")
	}
	return edited, nil
}

// encodingOf returns the byte-order mark too. UTF-8 is not decoded, so that a comment in another encoding keeps its bytes.
func encodingOf(file []byte) (codec encoding.Encoding, mark []byte) {
	for mark, codec := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": encoding.Nop,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if bytes.HasPrefix(file, []byte(mark)) {
			return codec, []byte(mark)
		}
	}
	return encoding.Nop, nil
}

func differsOnlyBy(before, after *Node, edits map[Position]Edit) bool {
	text := before.Text
	if edit, edited := edits[before.At]; edited && before.Kind == Scalar {
		text = strings.Replace(text, edit.From, edit.To, 1)
	}
	return before.Kind == after.Kind && after.Text == text &&
		slices.EqualFunc(before.Items, after.Items, func(a, b *Node) bool { return differsOnlyBy(a, b, edits) }) &&
		slices.EqualFunc(before.Fields, after.Fields, func(a, b Field) bool { return a.Key == b.Key && differsOnlyBy(a.Value, b.Value, edits) })
}
