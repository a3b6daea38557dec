package addon

import (
	"errors"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

// expand fills in ${name} in the values of parsed data, in place, by the rules of the configuration file.
func expand(data any, lookup func(string) (any, bool, error)) (_ any, err error) {
	switch data := data.(type) {
	case string:
		return expandText(data, lookup)
	case []any:
		kept := data[:0]
		for _, item := range data {
			expanded, err := expand(item, lookup)
			if err != nil {
				return nil, err
			}
			if expanded != nil || item == nil {
				kept = append(kept, expanded)
			}
		}
		return kept, nil
	case map[string]any:
		for key, value := range data {
			if data[key], err = expand(value, lookup); err != nil {
				return nil, err
			}
			if data[key] == nil && value != nil {
				delete(data, key)
			}
		}
	}
	return data, nil
}

func expandText(text string, lookup func(string) (any, bool, error)) (any, error) {
	start := strings.Index(text, "${")
	if start < 0 {
		return text, nil
	}
	// What precedes the first placeholder stays out, so that a manifest's "file::${x}" never reads a file.
	head := strings.TrimSuffix(text[:start], "$")
	rest, guard := text[len(head):], ""
	if head != "" {
		guard = "-"
	}
	settings, err := config.SettingsOf("value: " + strconv.QuoteToASCII(guard+rest))
	if err == nil {
		settings, err = settings.Expand(lookup)
	}
	if err != nil {
		// The position is in the line made above, and means nothing to the user.
		first := fail.Split(err)[0]
		_, message, _ := strings.Cut(first.Error(), ": ")
		return nil, fail.Hint(errors.New(message), "%s", fail.HintOf(first))
	}
	values, err := settings.Values()
	if filled, ok := values["value"].(string); ok {
		return head + strings.TrimPrefix(filled, guard), err
	}
	return values["value"], err
}
