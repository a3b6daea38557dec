package helm

// MergeValues lays over on base as `helm -f a -f b` does: maps key by key, and anything else replaces.
// base shares no map with over afterwards.
func MergeValues(base, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if !isMap {
			base[key] = value
			continue
		}
		below, _ := base[key].(map[string]any)
		if below == nil {
			below = map[string]any{}
		}
		MergeValues(below, inner)
		base[key] = below
	}
}
