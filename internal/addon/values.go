package addon

import (
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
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
		helm.MergeValues(merged, values)
	}
	inline, err := s.Values.Values()
	helm.MergeValues(merged, inline)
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
		helm.MergeValues(merged, values)
	}
	return merged, nil
}
