package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A plan stays readable when a whole CRD or dashboard changes.
const (
	shownFields = 60
	shownRunes  = 160
)

// Fields lists what differs between two versions of an object, without what the server keeps for itself.
func (m *Mask) Fields(from, to *unstructured.Unstructured) []step.Field {
	secret := slices.Concat(m.places[RefOf(to).ID()], m.places[""], hiddenIn(from), hiddenIn(to))
	if RefOf(to).is(secretKind) {
		secret = append(secret, "data", "stringData")
	}
	return m.ValueFields(content(from), content(to), secret...)
}

func content(obj *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(obj.Object)
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, name := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		delete(metadata, name)
	}
	if annotations, ok := metadata["annotations"].(map[string]any); ok {
		annotations = maps.Clone(annotations)
		// These describe the rest. The first repeats it, a Secret's data included.
		for _, name := range []string{"kubectl.kubernetes.io/last-applied-configuration", definitionAnnotation, HiddenAnnotation, patchedAnnotation} {
			delete(annotations, name)
		}
		if metadata["annotations"] = annotations; len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	fields["metadata"] = metadata
	return fields
}

// ValueFields lists what differs between two sets of values, and hides what lies at the dotted paths of secret.
func (m *Mask) ValueFields(from, to map[string]any, secret ...string) []step.Field {
	var fields []step.Field
	total := 0
	differences("", from, to, func(path, before, after string) {
		isProse := strings.HasSuffix(path, ".description") && strings.Contains(path, ".openAPIV3Schema")
		if total++; len(fields) < shownFields && !isProse {
			isSecret := slices.ContainsFunc(secret, func(other string) bool { return within(path, other) || within(other, path) })
			fields = append(fields, m.field(m.Text(path), before, after, isSecret || secretPath().MatchString(path)))
		}
	})
	if total > len(fields) {
		fields = append(fields, step.Field{Path: "...", To: fmt.Sprintf("%d more fields", total-len(fields))})
	}
	return fields
}

func (m *Mask) field(path, before, after string, secret bool) step.Field {
	show := func(value string) string {
		if secret && value != "" {
			return hidden
		}
		return m.Text(value)
	}
	from, to := show(before), show(after)
	if from == to {
		return step.Field{Path: path, From: hidden, To: "(hidden, changed)"}
	}
	from, to = differingLines(from, to)
	return step.Field{Path: path, From: oneLine(from), To: oneLine(to)}
}

// differingLines drops the lines that two texts start and end with alike.
func differingLines(from, to string) (string, string) {
	a, b := strings.Split(from, "\n"), strings.Split(to, "\n")
	for len(a) > 1 && len(b) > 1 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 1 && len(b) > 1 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return strings.Join(a, "\n"), strings.Join(b, "\n")
}

func oneLine(value string) string {
	if runes := []rune(value); len(runes) > shownRunes {
		value = string(runes[:shownRunes]) + "..."
	}
	if strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(value)
	}
	return value
}

// differences reports each leaf that differs, as text. An absent or null leaf is "".
func differences(path string, from, to any, report func(path, from, to string)) {
	before, beforeOrder := branches(path, from)
	after, afterOrder := branches(path, to)
	a, b := leaf(from), leaf(to)
	switch {
	case len(before)+len(after) == 0 && a == b && isText(from) != isText(to):
		report(path, quoteText(from), quoteText(to))
	case a != b && (len(before)+len(after) == 0 || isScalar(from) || isScalar(to)):
		report(path, a, b)
	}
	if a, b := shared(beforeOrder, path, after), shared(afterOrder, path, before); a != b {
		report(path+" (order)", a, b)
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	for _, inner := range slices.Compact(paths) {
		differences(inner, before[inner], after[inner], report)
	}
}

// walk visits each leaf of a value.
func walk(path string, value any, visit func(path, value string)) {
	differences(path, nil, value, func(path, _, value string) { visit(path, value) })
}

// branches returns what a map or list holds, by path. Items that have distinct names go by those,
// so that an insertion shows as one change; order then lists the names.
func branches(path string, value any) (inner map[string]any, order []string) {
	inner = map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			inner[strings.TrimPrefix(path+"."+key, ".")] = item
		}
	case []any:
		order = names(value)
		for i, item := range value {
			inner[path+"["+itemName(order, i)+"]"] = item
		}
	}
	return inner, order
}

func names(list []any) []string {
	var found []string
	seen := map[string]bool{"": true}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if seen[name] {
			return nil
		}
		seen[name], found = true, append(found, name)
	}
	return found
}

// shared joins the names that the other list has too.
func shared(order []string, path string, other map[string]any) string {
	return strings.Join(slices.DeleteFunc(order, func(name string) bool { return other[path+"["+name+"]"] == nil }), ", ")
}

func leaf(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return cmp.Or(value, `""`)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case map[string]any:
		return emptyAs("{}", len(value))
	case []any:
		return emptyAs("[]", len(value))
	}
	return fmt.Sprint(value)
}

func emptyAs(text string, length int) string {
	if length > 0 {
		return ""
	}
	return text
}

func isText(value any) bool {
	_, ok := value.(string)
	return ok
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, map[string]any, []any:
		return false
	}
	return true
}

func quoteText(value any) string {
	if isText(value) {
		return `"` + leaf(value) + `"`
	}
	return leaf(value)
}
