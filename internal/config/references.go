package config

import (
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// ExpandUnder is Expand for names that start with prefix alone. Every other ${ stays as it was typed,
// since scripts and chart values use it for their own ends.
func (s Settings) ExpandUnder(prefix string, lookup func(name string) (any, bool, error)) (Settings, error) {
	if s.root == nil {
		return s, nil
	}
	// Earlier pairs win, so a reference is kept and any other opening is escaped.
	escape := strings.NewReplacer("${"+prefix, "${"+prefix, "${", "$${")
	return Settings{rewrite(s.root, escape)}.Expand(lookup)
}

func rewrite(n *tree.Node, replacer *strings.Replacer) *tree.Node {
	out := *n
	out.Items, out.Fields = nil, nil
	if !n.Final {
		out.Text = replacer.Replace(n.Text)
	}
	for _, item := range n.Items {
		out.Items = append(out.Items, rewrite(item, replacer))
	}
	for _, field := range n.Fields {
		field.Value = rewrite(field.Value, replacer)
		out.Fields = append(out.Fields, field)
	}
	return &out
}

// Keys returns the keys at the top, in the order of the file.
func (s Settings) Keys() []string {
	var keys []string
	if s.root != nil {
		for _, field := range s.root.Fields {
			keys = append(keys, field.Key)
		}
	}
	return keys
}

// Get returns the value under a key, which is zero if the key is absent.
func (s Settings) Get(key string) Settings { return Settings{s.root.Get(key)} }

// Over lays s over defaults of ours and returns the data. A null takes one of ours away.
func (s Settings) Over(ours Settings) (map[string]any, error) {
	values, err := ours.Merge(s).Values()
	dropCancelled(values, ours.root)
	return values, err
}

func dropCancelled(values map[string]any, ours *tree.Node) {
	for key, value := range values {
		if inner, isMap := value.(map[string]any); isMap {
			dropCancelled(inner, ours.Get(key))
		} else if value == nil && ours.Get(key) != nil {
			delete(values, key)
		}
	}
}

// Under returns Settings with one key, whose value is s.
func (s Settings) Under(key string) Settings { return Settings{tree.Nest(s.root, key)} }
