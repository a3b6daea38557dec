package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ParseJSON reads one JSON value. With problems that leave the rest readable, it returns both the tree and an error.
func ParseJSON(source *Source, text string) (*Node, error) {
	r := &jsonReader{builder: builder{source: source}, text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	root, err := r.value(0)
	if err != nil {
		return nil, err
	}
	at := r.next()
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, at.Errorf("Remove what follows the first value.", "not valid JSON: text after the end")
	}
	return root, r.Err()
}

type jsonReader struct {
	builder
	text    string
	decoder *json.Decoder
	// Lines are counted up to offset.
	offset, line, lineStart int
}

// next returns the position of the next token.
func (r *jsonReader) next() Position {
	for consumed := int(r.decoder.InputOffset()); r.offset < len(r.text); r.offset++ {
		c := r.text[r.offset]
		if r.offset >= consumed && strings.IndexByte(" \t\r\n,:", c) < 0 {
			break
		}
		if c == '\n' {
			r.line, r.lineStart = r.line+1, r.offset+1
		}
	}
	return Position{r.source, r.line, r.offset - r.lineStart + 1}
}

func (r *jsonReader) token() (json.Token, Position, error) {
	at := r.next()
	token, err := r.decoder.Token()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, at, at.Errorf("Terraform writes JSON only with -json. JSON has double quotes, no comments and no comma before ] or }.",
			"not valid JSON: %w", err)
	}
	return token, at, nil
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, at, err := r.token()
	if err != nil {
		return nil, err
	}
	n := &Node{At: at, Kind: Scalar, Final: true}
	switch token := token.(type) {
	case nil:
		n.Kind = Null
	case string:
		n.Text = token
	case json.Delim:
		n.Kind = List
		if token == '{' {
			n.Kind = Map
		}
	default:
		n.Text, n.Bare = fmt.Sprint(token), true
	}
	if err := r.count(at, depth, n.Text); err != nil {
		return nil, err
	}
	if n.Kind == List || n.Kind == Map {
		err = r.children(n, depth+1)
	}
	return n, err
}

func (r *jsonReader) children(n *Node, depth int) error {
	var key *Node
	for r.decoder.More() || key != nil {
		child, err := r.value(depth)
		switch {
		case err != nil:
			return err
		case n.Kind == List:
			n.Items = append(n.Items, child)
		case key == nil:
			key = child
		default:
			n.Fields, key = append(n.Fields, Field{key.Text, key.At, child}), nil
		}
	}
	n.Fields = r.unique(n.Fields)
	_, _, err := r.token()
	return err
}
