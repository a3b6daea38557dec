package config

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
)

// Schema returns a JSON Schema of the file, for editors. It follows the decoder's rules for forms,
// such as a single value for a list. Checks that involve several values are left to Load.
func Schema() ([]byte, error) {
	schema := objectSchema(reflect.TypeFor[document]())
	// Draft 7 is the newest that every editor reads.
	schema.Version, schema.Title, schema.Required = "http://json-schema.org/draft-07/schema#", DefaultFile, []string{"clusters"}
	clusters := schema.Properties.Value("clusters")
	*clusters = jsonschema.Schema{
		Type:                 "object",
		Description:          clusters.Description,
		PropertyNames:        &jsonschema.Schema{Pattern: clusterName.String()},
		AdditionalProperties: objectSchema(reflect.TypeFor[Cluster]()),
	}
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

func objectSchema(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	for _, k := range keysOf(t) {
		property := valueSchema(k.Type)
		if choices := k.Tag.Get("enum"); choices != "" {
			property = &jsonschema.Schema{}
			for choice := range strings.SplitSeq(choices, ",") {
				property.Enum = append(property.Enum, choice)
			}
			property.Enum = append(property.Enum, nil)
		}
		property.Description = k.Tag.Get("doc")
		if k.Type == reflect.TypeFor[Secret]() {
			property.Description += " A literal, env::NAME, file::PATH or sensitive::KEY."
		}
		schema.Properties.Set(k.name, property)
	}
	return schema
}

func valueSchema(t reflect.Type) *jsonschema.Schema {
	text := []string{"string", "number", "boolean", "null"}
	switch {
	case t == reflect.TypeFor[Settings]():
		return ofTypes(&jsonschema.Schema{}, "object", "null")
	case t == reflect.TypeFor[*Rancher]():
		return ofTypes(objectSchema(t), "object", "boolean", "null")
	case t.Kind() == reflect.Slice:
		item := valueSchema(t.Elem())
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: item}, item}}
	case t.Kind() == reflect.Int:
		return ofTypes(&jsonschema.Schema{Pattern: `^\s*\d+\s*$`}, "integer", "string", "null")
	case len(keysOf(t)) == 0:
		return ofTypes(&jsonschema.Schema{}, text...)
	}
	if _, short := shortKey(keysOf(t)); short {
		return ofTypes(objectSchema(t), "object", "string", "number", "null")
	}
	return ofTypes(objectSchema(t), "object", "null")
}

// ofTypes sets a list of types, which the library's Type field cannot hold.
func ofTypes(schema *jsonschema.Schema, types ...string) *jsonschema.Schema {
	schema.Type, schema.Extras = "", map[string]any{"type": types}
	return schema
}
