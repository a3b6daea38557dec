package tree

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const plainValues = `Write name = "text" or name = ["a", "b"]. Inside quotes, write \\ for a backslash and $${ for ${.`

// ParseHCL reads a tfvars file into a map. It takes plain values only: evaluating an expression
// could take any time. With problems that leave the rest readable, it returns both the tree and an error.
func ParseHCL(source *Source, text string) (*Node, error) {
	r := &hclReader{builder{source: source}, []byte(unixLines(text))}
	if err := r.screen(); err != nil {
		return nil, err
	}
	file, diagnostics := hclsyntax.ParseConfig(r.text, source.Name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, r.syntaxError(diagnostics[0])
	}
	body, _ := file.Body.(*hclsyntax.Body)
	for _, block := range body.Blocks {
		r.Add(r.at(block.TypeRange).Errorf("Name the .tfvars file, not a .tf file. "+plainValues, "a block, where only values belong"))
	}
	root := &Node{At: Position{Source: source}, Kind: Map}
	inOrder := func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte }
	for _, attribute := range slices.SortedFunc(maps.Values(body.Attributes), inOrder) {
		root.Fields = append(root.Fields, Field{attribute.Name, r.at(attribute.NameRange), r.value(attribute.Expr)})
	}
	return root, r.Err()
}

type hclReader struct {
	builder
	text []byte
}

func (r *hclReader) at(where hcl.Range) Position {
	return Position{r.source, where.Start.Line, where.Start.Column}
}

// syntaxError leaves out the diagnostic's detail, which may quote a secret.
func (r *hclReader) syntaxError(d *hcl.Diagnostic) error {
	at := Position{Source: r.source}
	if d.Subject != nil {
		at = r.at(*d.Subject)
	}
	if d.Summary == "Attribute redefined" {
		return at.Errorf("Keep one of them.", "duplicate key %q", d.Subject.SliceBytes(r.text))
	}
	return at.Errorf(plainValues, "not valid tfvars: %s", strings.ToLower(d.Summary))
}

// screen looks at the tokens, because the parser recurses without limit on brackets and operators.
func (r *hclReader) screen() error {
	// The parser repeats the lexer's diagnostics.
	tokens, _ := hclsyntax.LexConfig(r.text, r.source.Name, hcl.InitialPos)
	depth, pieces := 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack:
			if depth++; depth > MaxDepth {
				return tooDeep(r.at(token.Range))
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack:
			depth = max(depth-1, 0)
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			pieces = 0
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			if pieces++; pieces > MaxHCLPieces {
				return r.at(token.Range).Errorf("Shorten it, or use a .tfvars.json file.", "one string has more than the limit of %d lines, $ and %%", MaxHCLPieces)
			}
		case hclsyntax.TokenMinus:
			if tokens[i+1].Type != hclsyntax.TokenNumberLit {
				return notPlain(r.at(token.Range))
			}
		case hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl,
			hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			return notPlain(r.at(token.Range))
		}
	}
	return nil
}

func notPlain(at Position) error {
	return at.Errorf(plainValues, "an expression or text without quotes, where a plain value belongs")
}

func (r *hclReader) value(expression hclsyntax.Expression) *Node {
	n := &Node{At: r.at(expression.Range()), Kind: Scalar, Final: true}
	switch e := expression.(type) {
	case *hclsyntax.TupleConsExpr:
		n.Kind = List
		for _, item := range e.Exprs {
			n.Items = append(n.Items, r.value(item))
		}
	case *hclsyntax.ObjectConsExpr:
		n.Kind = Map
		for _, item := range e.Items {
			key := r.value(item.KeyExpr)
			n.Fields = append(n.Fields, Field{key.Text, key.At, r.value(item.ValueExpr)})
		}
		n.Fields = r.unique(n.Fields)
	case *hclsyntax.ObjectConsKeyExpr:
		if n.Text = hcl.ExprAsKeyword(e.Wrapped); n.Text == "" {
			return r.value(e.Wrapped)
		}
	case *hclsyntax.TemplateExpr:
		// screen has left it nothing to evaluate.
		value, _ := e.Value(nil)
		n.Text = value.AsString()
		r.Add(CheckText(n.At, n.Text))
	case *hclsyntax.LiteralValueExpr, *hclsyntax.UnaryOpExpr:
		// As typed, so that 2.10 does not become 2.1.
		if n.Text, n.Bare = string(e.Range().SliceBytes(r.text)), true; n.Text == "null" {
			n.Kind = Null
		}
	default:
		r.Add(notPlain(n.At))
	}
	return n
}
