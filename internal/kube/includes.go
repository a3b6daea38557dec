package kube

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Includes reports whether stored is value as the server keeps it: with defaults, and without empty fields.
func Includes(stored, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for key, inner := range value {
			if !Includes(fields[key], inner) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, value, Includes)
	}
	return stored == value || stored == nil && reflect.ValueOf(value).IsZero() || sameQuantity(stored, value)
}

// sameQuantity knows that the server rewrites 0.5 as "500m".
func sameQuantity(stored, value any) bool {
	a, errA := resource.ParseQuantity(fmt.Sprint(stored))
	b, errB := resource.ParseQuantity(fmt.Sprint(value))
	return errA == nil && errB == nil && a.Cmp(b) == 0 && a.String() == stored
}
