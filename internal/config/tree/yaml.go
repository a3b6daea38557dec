package tree

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const quoteIt = "Put the value in quotes if it starts with one of ! & * @ % ` # [ { or holds a colon and a space."

// YAML allows a tab at the start of an empty line or of a comment, but the parser does not.
var tabBeforeNothing = regexp.MustCompile(`(?m)^\t[ \t]*(#|$)`)

// ParseYAML reads one YAML document. With problems that leave the rest readable, such as a
// duplicate key, it returns both the tree and an error.
func ParseYAML(source *Source, text string) (*Node, error) {
	document, err := onlyDocument(source, tabBeforeNothing.ReplaceAllString(unixLines(text), "$1"))
	if err != nil {
		return nil, err
	}
	if document == nil {
		return &Node{At: Position{Source: source}}, nil
	}
	b := &builder{source: source}
	root, err := b.fromYAML(document, 0)
	if err != nil {
		return nil, err
	}
	return root, b.Err()
}

// onlyDocument skips empty documents, which a stray --- makes.
func onlyDocument(source *Source, text string) (*yaml.Node, error) {
	var only *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return only, nil
		} else if err != nil {
			return nil, yamlSyntaxError(source, text, err)
		}
		switch root := document.Content[0]; {
		case root.ShortTag() == "!!null":
		case only != nil:
			return nil, Position{source, root.Line, root.Column}.Errorf("Remove the --- line and join the two parts.", "a second YAML document")
		default:
			only = root
		}
	}
}

var (
	yamlMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	oddIndent   = regexp.MustCompile(`^[ -]*(\t)|(?:^ *|[:-])(\x{a0})`)
)

func yamlSyntaxError(source *Source, text string, err error) error {
	at, message := Position{Source: source}, err.Error()
	if parts := yamlMessage.FindStringSubmatch(message); parts != nil {
		at.Line, _ = strconv.Atoi(parts[1])
		message = parts[2]
	}
	if strings.Contains(message, "max depth") {
		return tooDeep(at)
	}
	if strings.Contains(message, "unknown anchor") {
		// The parser quotes the name, which is a password if one starts with a star.
		return at.Errorf(quoteIt, "a value starts with * but no anchor has that name")
	}
	if at.Line == 0 && !strings.Contains(message, "control characters") {
		at.Line = 1 // the parser leaves out the number of the first line
	}
	lines, hint := strings.Split(text, "\n"), "Check the indentation, quotes and brackets from that line on. "
	if message == "did not find expected key" || message == "did not find expected '-' indicator" {
		// The parser names the line where the enclosing block begins, which may be the top of the file.
		at.Line, hint = firstFaultyLine(lines, err), "Check that line's indentation, and the quotes and brackets up to there. "
	}
	// The parser names a line near the fault.
	for i, line := range lines {
		if i+2 < at.Line || i > at.Line+1 {
			continue
		}
		if found := oddIndent.FindStringSubmatchIndex(line); found != nil {
			return badIndent(Position{source, i + 1, max(found[2], found[4]) + 1})
		}
	}
	return at.Errorf(hint+quoteIt, "not valid YAML: %s", message)
}

// firstFaultyLine finds the shortest start of the text that has the same fault as the whole.
func firstFaultyLine(lines []string, fault error) int {
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		for decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines[:last+1], "\n"))); ; {
			if err := decoder.Decode(&yaml.Node{}); err != nil {
				return err.Error() == fault.Error()
			}
		}
	})
}

func badIndent(at Position) error {
	return at.Errorf("Replace it with plain spaces.", "a tab or a no-break space, where YAML allows only spaces")
}

var knownTags = []string{"!!null", "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!seq", "!!map", "!!merge"}

// fromYAML copies an alias at each use, so that the limits see the size that later stages see.
func (b *builder) fromYAML(y *yaml.Node, depth int) (*Node, error) {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	n := &Node{At: Position{b.source, y.Line, y.Column}, Text: y.Value}
	if err := b.count(n.At, depth, y.Value); err != nil {
		return nil, err
	}
	// Text copied from a web page. The parser takes the indentation for a part of the key.
	if y.Style == 0 && strings.HasPrefix(y.Value, "\u00a0") {
		return nil, badIndent(n.At)
	}
	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if children[i], err = b.fromYAML(child, depth+1); err != nil {
			return nil, err
		}
	}
	tag := y.ShortTag()
	switch {
	case !slices.Contains(knownTags, tag), tag == "!!null" && y.Anchor != "" && y.Value == "":
		b.Add(n.At.Errorf(quoteIt, "the value starts with ! or &, which YAML reads as a tag or an anchor"))
		n.Kind, n.Text = Scalar, "?"
	case y.Kind == yaml.SequenceNode:
		n.Kind, n.Items = List, children
	case y.Kind == yaml.MappingNode:
		n.Kind, n.Fields = Map, b.yamlFields(children)
	case tag != "!!null":
		n.Kind, n.Bare = Scalar, y.Style == 0 || tag != "!!str"
	}
	return n, nil
}

// yamlFields pairs keys with values, and adds the keys that << brings in.
func (b *builder) yamlFields(children []*Node) []Field {
	var fields []Field
	var inherited []*Node
	for i := 0; i < len(children) && !b.Full(); i += 2 {
		switch key, value := children[i], children[i+1]; {
		case key.Kind == List || key.Kind == Map:
			b.Add(key.At.Errorf(quoteIt, "a key must be text, not %s", key.Kind))
		case key.Text != "<<" || !key.Bare:
			fields = append(fields, Field{key.Text, key.At, value})
		case value.Kind == List:
			inherited = append(inherited, value.Items...)
		default:
			inherited = append(inherited, value)
		}
	}
	return b.inherit(b.unique(fields), inherited)
}

func (b *builder) inherit(fields []Field, parents []*Node) []Field {
	if len(parents) == 0 {
		return fields
	}
	have := make(map[string]bool, len(fields))
	for _, field := range fields {
		have[field.Key] = true
	}
	for _, parent := range parents {
		if parent.Kind != Map {
			b.Add(parent.At.Errorf("Give << the alias of a map.", "<< cannot merge %s", parent.Kind))
		}
		for _, field := range parent.Fields {
			if !have[field.Key] {
				have[field.Key] = true
				fields = append(fields, field)
			}
		}
	}
	return fields
}
