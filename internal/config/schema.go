package config

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
)

// Schema returns a JSON Schema of the file, for editors. It follows the decoder's rules for forms,
// such as a single value for a list. Checks that involve several values are left to Load.
func Schema(providers Providers) ([]byte, error) {
	schema := objectSchema(reflect.TypeFor[document]())
	// Draft 7 is the newest that every editor reads.
	schema.Version, schema.Title = "http://json-schema.org/draft-07/schema#", DefaultFile
	schema.AnyOf = []*jsonschema.Schema{{Required: []string{"clusters"}}, {Required: []string{"environments"}}}

	clusters := schema.Properties.Value("clusters")
	clusters.PropertyNames = &jsonschema.Schema{Pattern: clusterName().String()}
	clusters.AdditionalProperties = clusterSchema(providers, "name")

	environment := ofTypes(objectSchema(reflect.TypeFor[environmentKeys]()), "object", "null")
	environment.Properties.Value("clusters").AdditionalProperties = ofTypes(clusterSchema(providers), "object", "null")
	schema.Properties.Value("environments").AdditionalProperties = environment

	defaults := schema.Properties.Value("defaults").Properties
	restrict(defaults.Value("provider"), providers.names())
	defaults.Value("providers").PropertyNames = restrict(&jsonschema.Schema{}, providers.names())
	defaults.Value("providers").AdditionalProperties = ofTypes(clusterSchema(providers, neverDefault()...), "object", "null")

	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

func clusterSchema(providers Providers, without ...string) *jsonschema.Schema {
	schema := keysSchema(clusterKeys(providers.Clouds))
	restrict(schema.Properties.Value("provider"), providers.names())
	for _, name := range without {
		schema.Properties.Delete(name)
	}
	return schema
}

// restrict allows the choices, and no value.
func restrict(schema *jsonschema.Schema, choices []string) *jsonschema.Schema {
	schema.Extras = nil
	for _, choice := range choices {
		schema.Enum = append(schema.Enum, choice)
	}
	schema.Enum = append(schema.Enum, nil)
	return schema
}

func objectSchema(t reflect.Type) *jsonschema.Schema { return keysSchema(keysOf(t)) }

func keysSchema(keys []key) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	for _, k := range keys {
		property := valueSchema(k.Type)
		if choices := k.Tag.Get("enum"); choices != "" {
			property = restrict(&jsonschema.Schema{}, strings.Split(choices, ","))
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
	case t == reflect.TypeFor[struct{}]():
		return ofTypes(objectSchema(t), "object", "null")
	case t.Kind() == reflect.Pointer:
		return valueSchema(t.Elem())
	case t.Kind() == reflect.Map:
		return ofTypes(&jsonschema.Schema{AdditionalProperties: valueSchema(t.Elem())}, "object", "null")
	case t.Kind() == reflect.Slice:
		item := valueSchema(t.Elem())
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: item}, item}}
	case t.Kind() == reflect.Int:
		return ofTypes(&jsonschema.Schema{Pattern: `^\s*\d+\s*$`}, "integer", "string", "null")
	case len(keysOf(t)) == 0:
		return ofTypes(&jsonschema.Schema{}, text...)
	case shortKey(keysOf(t)) != "":
		return ofTypes(objectSchema(t), "object", "string", "number", "null")
	}
	return ofTypes(objectSchema(t), "object", "null")
}

// ofTypes sets a list of types, which the library's Type field cannot hold.
func ofTypes(schema *jsonschema.Schema, types ...string) *jsonschema.Schema {
	schema.Type, schema.Extras = "", map[string]any{"type": types}
	return schema
}
