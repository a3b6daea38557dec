package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// The options of a field's config tag.
const (
	// optionSplit lets one value hold several items, separated by commas or spaces.
	optionSplit = "split"
	// optionShort marks the field that a single value sets when it stands for the whole struct.
	optionShort = "short"
	// optionPublic marks a Secret that is redacted only when it comes from a reference.
	optionPublic = "public"
)

// key is a struct field as YAML sees it.
type key struct {
	reflect.StructField
	name string
}

func (k key) has(option string) bool { return k.Tag.Get("config") == option }

// keysOf lists the keys of a struct, with those of inline structs. Other types have none.
func keysOf(t reflect.Type) []key {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var keys []key
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if options == "inline" {
			for _, inner := range keysOf(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				keys = append(keys, inner)
			}
		} else if name != "" && name != "-" && field.IsExported() {
			keys = append(keys, key{field, name})
		}
	}
	return keys
}

func findKey(keys []key, name string) (key, bool) {
	for _, k := range keys {
		if k.name == name {
			return k, true
		}
	}
	return key{}, false
}

func keyNames(keys []key) []string { return mapSlice(keys, func(k key) string { return k.name }) }

// mapSlice never returns nil.
func mapSlice[In, Out any](items []In, f func(In) Out) []Out {
	results := make([]Out, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// shortKey returns the key that a single value sets, or "".
func shortKey(keys []key) string {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.has(optionShort) }); i >= 0 {
		return keys[i].name
	}
	return ""
}

// suggestKey names the key that was probably meant, here or one level down.
func suggestKey(unknown string, keys []key) string {
	here := keyNames(keys)
	var below []string
	for _, k := range keys {
		for _, inner := range keysOf(k.Type) {
			below = append(below, k.name+"."+inner.name)
		}
	}
	if match, ok := nearest(unknown, slices.Concat(here, below)); ok {
		if outer, inner, nested := strings.Cut(match, "."); nested {
			match = inner + ", indented under " + outer
		}
		return "Did you mean " + match + "?"
	}
	if len(here) == 0 {
		return "Remove it: no keys are valid here."
	}
	return "The valid keys here are " + strings.Join(here, ", ") + "."
}

// cloudsWords are the clouds' own names for keys of a cluster.
var cloudsWords = map[string]string{"region": "location", "zone": "location", "compartment": "project", "subscription": "project"}

// suggestInCluster is suggestKey among a cluster's keys.
func suggestInCluster(unknown string, keys []key) string {
	if ours := cloudsWords[unknown]; ours != "" {
		return "Did you mean " + ours + "?"
	}
	if _, atTop := findKey(keysOf(reflect.TypeFor[document]()), unknown); atTop {
		return "It belongs at the top of the file. Take its indentation away."
	}
	return suggestKey(unknown, keys)
}

// suggestAtTop is suggestKey among the file's own keys.
func suggestAtTop(unknown string, keys []key) string {
	if _, ofCluster := findKey(clusterKeys(nil), unknown); ofCluster {
		return "It belongs to a cluster. Indent it under that cluster's name, in clusters."
	}
	return suggestKey(unknown, keys)
}

// suggest names the choice that was probably meant, or else all of them.
func suggest(unknown string, choices []string) string {
	// Three letters are near too much: oke is as like rke as it is like gke.
	if match, ok := nearest(unknown, choices); ok && (len(unknown) > 3 || len(match) > 3) {
		return "Did you mean " + match + "?"
	}
	return "Choose from " + strings.Join(choices, ", ") + "."
}

// Nearest returns the choice that is most like unknown, however far off it is.
func Nearest(unknown string, choices []string) string {
	match, _ := nearest(unknown, choices)
	return match
}

// nearest also reports whether the match is close. It ignores case and punctuation, so that sshKeyPath finds ssh.key_path.
func nearest(unknown string, choices []string) (string, bool) {
	const longest, threshold = 64, 0.6
	unknown = squash(unknown[:min(len(unknown), longest)])
	best, bestScore := "", -1.0
	for _, choice := range choices {
		plain := squash(choice)
		score := levenshtein.Match(unknown, plain, levenshtein.NewParams().BonusThreshold(0.5))
		if len(unknown) > 3 && (strings.HasSuffix(unknown, plain) || strings.HasSuffix(plain, unknown)) {
			score = max(score, 0.7)
		}
		if score > bestScore {
			best, bestScore = choice, score
		}
	}
	return best, bestScore >= threshold
}

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

func squash(name string) string { return punctuation.Replace(strings.ToLower(name)) }
