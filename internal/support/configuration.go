package support

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

const withheld = "(withheld)"

// Free-form settings may hold a secret under any key, so a value is shown only where it is known to be harmless.
var (
	shownOfAddon = regexp.MustCompile(`^with\.(chart|version|repository|namespace|release|path)$`)
	// ofChartOrAddon are the settings whose keys bootstrap knows nothing about.
	ofChartOrAddon = regexp.MustCompile(`(?i)^with\.|values`)
	delicatePath   = regexp.MustCompile(`(?i)pass|token|secret|key|credential|auth|env`)
	plainWord      = lazy.Regexp(`^[\w./:,-]{0,64}$`)
)

// urlQuery ends a URL. It may be a credential under any name, as in a signed link.
var urlQuery = regexp.MustCompile(`(://[^\s?]+\?)[^\s"']+`)

// describe returns the resolved configuration, which unlike the file also holds what flags and defaults have set.
func describe(cluster *config.Cluster, secrets *scrubber) ([]byte, error) {
	keys := describeKeys(secrets, reflect.ValueOf(*cluster))
	if !cluster.Options.IsZero() {
		keys[cluster.Provider] = describeValue(secrets, cluster.Provider, reflect.ValueOf(cluster.Options))
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(keys)
	return urlQuery.ReplaceAll(text.Bytes(), []byte("${1}"+withheld)), err
}

// describeKeys turns the configuration's types into plain data, and learns the secrets that it passes.
func describeKeys(secrets *scrubber, v reflect.Value) map[string]any {
	keys := map[string]any{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if value := v.FieldByIndex(field.Index); name != "" && name != "-" && !value.IsZero() {
			keys[name] = describeValue(secrets, name, value)
		}
	}
	return keys
}

func describeValue(secrets *scrubber, name string, v reflect.Value) any {
	switch value := reflect.Indirect(v).Interface().(type) {
	case config.Secret:
		return blank
	case config.Duration:
		return value.String()
	case config.Settings:
		values, _ := value.Values() // checks.json reports a reference that is missing
		secrets.learnValues("", values)
		return withhold(name, values)
	}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		return describeKeys(secrets, v)
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = describeValue(secrets, name, v.Index(i))
		}
		return items
	default:
		return v.Interface()
	}
}

// withhold keeps the keys of free-form settings.
func withhold(path string, value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		shown := make(map[string]any, len(value))
		for key, inner := range value {
			shown[key] = withhold(path+"."+key, inner)
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = withhold(path, item)
		}
		return shown
	}
	_, isSwitch := value.(bool)
	harmless := isSwitch || !delicatePath.MatchString(path) && plainWord().MatchString(fmt.Sprint(value))
	if shownOfAddon.MatchString(path) || harmless && !ofChartOrAddon.MatchString(path) {
		return value
	}
	return withheld
}
