package addon

import (
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// maxValuesBytes is more than fits into a release.
const maxValuesBytes = 4 << 20

func (s *HelmSpec) values() (map[string]any, error) {
	merged := map[string]any{}
	for _, file := range s.ValuesFiles {
		values, err := readValues(string(file))
		if err != nil {
			return nil, err
		}
		mergeValues(merged, values)
	}
	inline, err := s.Values.Values()
	mergeValues(merged, inline)
	return merged, err
}

func readValues(file string) (map[string]any, error) {
	text, err := readTextFile(file, maxValuesBytes)
	if err != nil {
		return nil, err
	}
	merged := map[string]any{}
	for _, document := range kube.Documents(file, text) {
		data, err := document.Data(true)
		if err != nil {
			return nil, err
		}
		values, ok := data.(map[string]any)
		if !ok && data != nil {
			return nil, document.Errorf("Write `key: value` lines.", "a values file must hold a map")
		}
		mergeValues(merged, values)
	}
	return merged, nil
}

// mergeValues merges as `helm -f a -f b` does: maps key by key, and anything else replaces.
func mergeValues(into, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if base, ok := into[key].(map[string]any); ok && isMap {
			mergeValues(base, inner)
		} else {
			into[key] = value
		}
	}
}
