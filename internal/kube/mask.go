package kube

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

const (
	hidden = "(hidden)"
	// shortestSecret keeps a Secret's "1" or "on" from blotting out every message.
	shortestSecret = 4
)

var (
	// secretPath matches the paths of fields and environment variables that are named like a secret.
	secretPath = lazy.Regexp(`(?i)(password|passwd|passphrase|token|secret|credentials?|(api|access|licen[cs]e|private|secret|auth)[-_]?key)(\]\.value)?$`)
	// dumpText matches the objects that the server prints in a refusal. They are unreadable, and may hold any secret.
	dumpText    = regexp.MustCompile(`(Invalid value: )"?[\w.]*\{.{80,}?\}"?(: )|(?s)\n[\s\x{a0}]*core\.PodSpec\{.*`)
	wordText    = regexp.MustCompile(`\w{6,}`)
	urlPassword = regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]+@`)
)

// A Mask hides the fields that come from a secret, by their place. In errors, which have no places, and in
// case a secret turns up elsewhere, it also hides the text of those that it knows.
type Mask struct {
	places  Places
	secrets map[string]bool
	// words are the parts of secrets, which a parser may quote in an error.
	words []string
}

// NewMask hides the data of the Secrets among objects, which may hold nil, and what their HiddenAnnotation names.
func NewMask(objects ...*unstructured.Unstructured) *Mask {
	m := &Mask{places: Places{}, secrets: map[string]bool{}}
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		for _, path := range hiddenPaths(obj) {
			value, _ := follow(obj.Object, path)
			m.AddSecret(value)
		}
		if !RefOf(obj).is(secretKind) {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			walk("", obj.Object[field], func(_, value string) {
				m.add(value)
				if plain, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
					m.add(string(plain))
				}
			})
		}
	}
	return m
}

// AddValues also hides those of a chart's values that are named like a secret or end up inside a Secret.
func (m *Mask) AddValues(values map[string]any) {
	known := strings.Join(slices.Collect(maps.Keys(m.secrets)), "\x00")
	walk("", values, func(path, value string) {
		if secretPath().MatchString(path) || strings.Contains(known, value) {
			m.add(value)
		}
	})
}

// AddSecret hides every text in value, and each of its lines, since a chart may indent them.
func (m *Mask) AddSecret(value any) {
	MapLeaves(value, false, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			if m.add(text); !strings.Contains(strings.TrimSpace(text), "\n") {
				m.words = append(m.words, wordText.FindAllString(text, -1)...)
			}
			for line := range strings.Lines(text) {
				m.add(line)
			}
		}
		return nil
	})
}

// Hide hides the values of the fields at places.
func (m *Mask) Hide(places Places) {
	for id, paths := range places {
		m.places[id] = append(m.places[id], paths...)
	}
}

func (m *Mask) add(secret string) {
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < shortestSecret || trimmed == "true" || trimmed == "false" {
		return
	}
	quoted := strconv.Quote(trimmed)
	for _, form := range []string{trimmed, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(secret))} {
		m.secrets[form] = true
	}
}

// Text returns text without the secrets.
func (m *Mask) Text(text string) string {
	var found []string
	for secret := range m.secrets {
		if strings.Contains(text, secret) {
			found = append(found, secret)
		}
	}
	// A secret that contains another must go first, or its remainder would show.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, secret := range found {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return urlPassword.ReplaceAllString(text, "${1}"+hidden+"@")
}

// Err returns err with the secrets taken out of its text. It returns nil for nil.
func (m *Mask) Err(err error) error {
	if err == nil {
		return nil
	}
	text := m.Text(dumpText.ReplaceAllString(err.Error(), "${1}...${2}"))
	return &maskedError{wordText.ReplaceAllStringFunc(text, func(word string) string {
		if slices.Contains(m.words, word) {
			return hidden
		}
		return word
	}), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }
