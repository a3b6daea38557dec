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
)

const (
	hidden = "(hidden)"
	// shortestSecret keeps a Secret's "1" or "on" from blotting out every message.
	shortestSecret = 4
)

var (
	// secretPath matches the paths of fields and environment variables that are named like a secret.
	secretPath  = regexp.MustCompile(`(?i)(password|passwd|passphrase|token|secret|credentials?|(api|access|licen[cs]e|private|secret|auth)[-_]?key)(\]\.value)?$`)
	urlPassword = regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]+@`)
)

// A Mask hides known secrets wherever they turn up: in other objects, in Helm values and in errors.
type Mask struct{ secrets map[string]bool }

// NewMask hides the data of the Secrets among objects, which may hold nil.
func NewMask(objects ...*unstructured.Unstructured) *Mask {
	m := &Mask{secrets: map[string]bool{}}
	for _, obj := range objects {
		if obj == nil || !RefOf(obj).is(secretKind) {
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
		if secretPath.MatchString(path) || strings.Contains(known, value) {
			m.add(value)
		}
	})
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
	return &maskedError{m.Text(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }
