package support

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// minUnnamed is for a value that is secret only by where it is kept. A shorter one is mostly a word that logs need.
const minUnnamed = 8

var (
	namedLikeSecret = regexp.MustCompile(`(?i)(` + secretName + `|(^|[^a-z])pass|credentials?|key-data|^auth)$`)
	// namedLikePublic are the keys that Secrets hold beside their secrets.
	namedLikePublic = regexp.MustCompile(`(?i)(^|[-_.])(namespace|user|username|name|host|hostname|port|database|region|expiration)$`)
	// namesASecret are the chart values that hold the name of a Secret.
	namesASecret = regexp.MustCompile(`(?i)(existing|pull|tls)[-_]?secret$`)
)

// learnEnvironment takes the variables that are named like a secret, such as a cloud's credentials.
func (s *scrubber) learnEnvironment(variables []string) {
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); namedLikeSecret.MatchString(name) && len(value) >= minUnnamed {
			s.add(value)
		}
	}
}

// learnStored takes a value from a place for secrets, such as the key name of a Secret.
func (s *scrubber) learnStored(name string, value []byte) {
	switch {
	case bytes.HasPrefix(value, []byte("-----BEGIN ")), namedLikePublic.MatchString(name):
	case namedLikeSecret.MatchString(name), len(value) >= minUnnamed:
		s.add(string(value))
	}
	s.learnDocument(value)
}

// learnDocument takes the private keys in a text and, if it is YAML or JSON, the values that are named like a secret.
func (s *scrubber) learnDocument(text []byte) {
	for _, found := range append(findPrivateKeys(text), findShapes(text)...) {
		if found.end-found.start >= minSecretLine {
			s.add(string(text[found.start:found.end]))
		}
	}
	var document any
	if yaml.Unmarshal(text, &document) == nil {
		if _, scalar := document.(string); !scalar {
			s.learnValues("", document)
		}
	}
}

// learnValues walks decoded data, and documents that are kept in it as text.
func (s *scrubber) learnValues(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if variable, ok := value["name"].(string); ok && key == "value" { // as in a container's env
				key = variable
			}
			s.learnValues(key, inner)
		}
	case []any:
		for _, item := range value {
			s.learnValues(name, item)
		}
	case int:
		s.learnValues(name, strconv.Itoa(value))
	case float64:
		s.learnValues(name, strconv.FormatFloat(value, 'f', -1, 64))
	case string:
		if namedLikeSecret.MatchString(name) && !namesASecret.MatchString(name) {
			s.add(value)
		}
		if strings.ContainsAny(value, "\n{=@") {
			s.learnDocument([]byte(value))
		}
	}
}
