package kube

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An ImageUse is an image that a container names.
type ImageUse struct {
	Image string
	// Always means that the kubelet asks the registry even if the node has the image.
	Always bool
}

// ImagesIn finds the containers of objects at any depth, so also those in a CronJob or a custom resource.
func ImagesIn(objects []*unstructured.Unstructured) []ImageUse {
	var uses []ImageUse
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			uses = appendImages(uses, "", obj.Object)
		}
	}
	slices.SortFunc(uses, func(a, b ImageUse) int { return cmp.Compare(a.Image, b.Image) })
	return slices.Compact(uses)
}

func appendImages(uses []ImageUse, key string, value any) []ImageUse {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			uses = appendImages(uses, key, item)
		}
	case map[string]any:
		if image, _ := value["image"].(string); image != "" && (key == "containers" || key == "initContainers") {
			policy, _ := value["imagePullPolicy"].(string)
			floats := strings.HasSuffix(image, ":latest") || !strings.Contains(path.Base(image), ":")
			return append(uses, ImageUse{image, policy == "Always" || policy == "" && floats})
		}
		for key, inner := range value {
			uses = appendImages(uses, key, inner)
		}
	}
	return uses
}
