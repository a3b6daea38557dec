package cloudsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Decodes reports whether the request's body is JSON that fits into.
func Decodes(r *http.Request, into any) bool { return json.NewDecoder(r.Body).Decode(into) == nil }

// Body returns the body of a request that an Account has in memory, and leaves it to be read again.
func Body(r *http.Request) []byte {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// Reply writes a JSON answer.
func Reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Page returns up to size items from offset on, and whether more follow.
func Page[T any](items []T, offset, size int) (page []T, more bool) {
	offset = min(max(offset, 0), len(items))
	end := min(offset+size, len(items))
	return items[offset:end], end < len(items)
}

// UUID is an ID for a cloud that has such.
func UUID(id int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", id) }

// TagMap is a cluster's Tags for a cloud that has keys and values.
func TagMap(tags []string) map[string]string {
	all := map[string]string{}
	for _, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		all[key] = value
	}
	return all
}

// TagList undoes TagMap, in the order of the keys.
func TagList(tags map[string]string) (all []string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		all = append(all, key+"="+tags[key])
	}
	return all
}

// BadEffect reports whether a taint has an effect that Kubernetes lacks.
func BadEffect(t corev1.Taint) bool {
	return !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, t.Effect)
}
