package support

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

// minUnnamed is for a value that is secret only by where it is kept. A shorter one is mostly a word that logs need.
const minUnnamed = 8

var (
	namedLikeSecret = lazy.Regexp(`(?i)(` + secretName + `|(^|[^a-z])pass|credentials?|key-data|^auth)$`)
	// namedLikePublic are the keys that Secrets hold beside their secrets.
	namedLikePublic = lazy.Regexp(`(?i)(^|[-_.])(namespace|user|username|name|host|hostname|port|database|region|expiration)$`)
	// namesASecret are the chart values that hold the name of a Secret.
	namesASecret = regexp.MustCompile(`(?i)(existing|pull|tls)[-_]?secret$`)
)

// learnEnvironment takes the variables that are named like a secret, such as a cloud's credentials.
func (s *scrubber) learnEnvironment(variables []string) {
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); namedLikeSecret().MatchString(name) && len(value) >= minUnnamed {
			s.add(value)
		}
	}
}

// learnStored takes a value from a place for secrets, such as the key name of a Secret.
func (s *scrubber) learnStored(name string, value []byte) {
	switch {
	case bytes.HasPrefix(value, []byte("-----BEGIN ")), namedLikePublic().MatchString(name):
	case namedLikeSecret().MatchString(name), len(value) >= minUnnamed:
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
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return
		}
		for _, top := range document.Content {
			if top.Kind != yaml.ScalarNode { // which is only the text again
				s.learnNode("", top)
			}
		}
	}
}

// learnNode is learnValues for a document as it is written. Decoding would make another number of 0123456, and
// would give up on a repeated key.
func (s *scrubber) learnNode(name string, node *yaml.Node) {
	switch node.Kind {
	case yaml.MappingNode:
		variable := "value"
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == "name" { // as in a container's env
				variable = cmp.Or(scalarText(pair[1]), variable)
			}
		}
		for pair := range slices.Chunk(node.Content, 2) {
			key := pair[0].Value
			if key == "value" {
				key = variable
			}
			s.learnNode(key, pair[1])
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			s.learnNode(name, item)
		}
	case yaml.AliasNode: // what it stands for is walked where that is written
		s.learnNamed(name, scalarText(node.Alias))
	default:
		s.learnValues(name, scalarText(node))
	}
}

// scalarText is empty for a collection, a switch and a null.
func scalarText(node *yaml.Node) (text string) {
	if node.ShortTag() == "!!bool" || node.Decode(&text) != nil {
		return ""
	}
	return text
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
	case float64:
		s.learnValues(name, strconv.FormatFloat(value, 'f', -1, 64))
	case string:
		s.learnNamed(name, value)
		if strings.ContainsAny(value, "\n{=@") {
			s.learnDocument([]byte(value))
		}
	}
}

func (s *scrubber) learnNamed(name, value string) {
	if namedLikeSecret().MatchString(name) && !namesASecret.MatchString(name) {
		s.add(value)
	}
}
