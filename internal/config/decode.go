package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// One value can be split into many items and an alias can repeat it, so the tree's limits do not bound lists.
const (
	maxListItems = 2000
	maxItems     = 20_000
)

const maxRepeatedFaults = 10 * tree.MaxProblems

// decoder fills Go values from a tree. It is forgiving about the form of a value, since the target's
// type says what is meant, and strict about keys.
type decoder struct {
	tree.Problems
	// ownKeys is set for the keys of the configuration itself, whose text is printed and so cannot be secret.
	ownKeys bool
	// origins says, by its address, where each value was given, for the checks that come later.
	origins map[any]origin
	// enclosing stands in for the origin of a value that was not given.
	enclosing origin
	// failed holds the addresses of values that have an error, so that they get no second one.
	failed map[any]bool
	// remarks explain, by its address, a value that the file does not spell out.
	remarks map[any]remark
	items   int
	// reported holds the text of each error, since defaults and aliases repeat their mistakes. faults counts the repeats too.
	reported map[string]bool
	faults   int
	// onSecrets, if set, sees each Secret, and each Settings since they may hold some.
	onSecrets func(target any, n *tree.Node)
}

type origin struct {
	at   tree.Position
	name string
	null bool
}

// A remark is added to an error and to its hint.
type remark struct{ cause, hint string }

func newDecoder() *decoder {
	return &decoder{origins: map[any]origin{}, failed: map[any]bool{}, remarks: map[any]remark{}, reported: map[string]bool{}}
}

// Full also bounds the work that goes into repeats.
func (d *decoder) Full() bool { return d.Problems.Full() || d.faults > maxRepeatedFaults }

// Add records the errors that are new.
func (d *decoder) Add(err error) {
	for _, one := range fail.Split(err) {
		d.faults++
		if text := one.Error(); !d.reported[text] && !d.Full() {
			d.reported[text] = true
			d.Problems.Add(one)
		}
	}
}

// into decodes n into what target points to. Errors call the value by name.
func (d *decoder) into(target any, n *tree.Node, name string) {
	d.decode(n, reflect.ValueOf(target).Elem(), key{name: name})
}

func (d *decoder) decode(n *tree.Node, v reflect.Value, in key) {
	if n == nil || d.Full() {
		return
	}
	target := v.Addr().Interface()
	d.origins[target] = origin{n.At, in.name, n.IsNull()}
	switch target.(type) {
	case *Secret, *Settings:
		if d.onSecrets != nil {
			d.onSecrets(target, n)
		}
	}
	if settings, ok := target.(*Settings); ok {
		settings.root = n
		return
	}
	if n.Kind == tree.Null {
		if _, secret := target.(*Secret); secret && d.ownKeys && n.Text == "" {
			d.reject(target, "Remove the key, or put the value in quotes if it starts with #.", "has no value")
		}
		return
	}
	switch _, textual := target.(encoding.TextUnmarshaler); {
	case textual, v.Type() == reflect.TypeFor[Secret]():
		d.scalar(n, v, in)
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.decode(n, v.Elem(), in)
	case v.Kind() == reflect.Interface:
		if data := plainData(n, &d.Problems); data != nil {
			v.Set(reflect.ValueOf(data))
		}
	case v.Kind() == reflect.Struct:
		d.structure(n, v)
	case v.Kind() == reflect.Map:
		d.mapping(n, v)
	case v.Kind() == reflect.Slice:
		d.list(n, v, in)
	default:
		d.scalar(n, v, in)
	}
}

// reject reports a problem with the value at target.
func (d *decoder) reject(target any, hint, format string, args ...any) {
	if d.failed[target] || d.Full() {
		return
	}
	d.failed[target] = true
	from, err := d.originOf(target), fmt.Errorf(format, args...)
	if from.name != "" && from.at.Line != 0 {
		err = fmt.Errorf("%s: %w", from.name, err)
	}
	if r := d.remarks[target]; r.cause != "" {
		err, hint = fmt.Errorf("%w; %s", err, r.cause), strings.TrimSpace(r.hint+" "+hint)
	}
	d.Add(from.at.Errorf(hint, "%w", err))
}

func (d *decoder) originOf(target any) origin { return cmp.Or(d.origins[target], d.enclosing) }

// stated reports whether the input gives the value at target, be it zero.
func (d *decoder) stated(target any) bool {
	from, ok := d.origins[target]
	return ok && !from.null
}

// takeOrigin makes errors about a copy point to where the original was given.
func (d *decoder) takeOrigin(duplicate, original any) {
	if from, ok := d.origins[original]; ok {
		d.origins[duplicate], d.failed[duplicate] = from, d.failed[original]
	}
}

func (d *decoder) expect(kind tree.Kind, n *tree.Node, v reflect.Value) bool {
	if n.Kind != kind {
		hint := "Write `key: value` lines, indented below it, with a space after each colon."
		if kind == tree.Scalar {
			hint = "Give one value, in quotes if it holds brackets, braces or a colon."
		}
		d.reject(v.Addr().Interface(), hint, "expected %s, found %s", kind, n.Kind)
	}
	return n.Kind == kind
}

func (d *decoder) structure(n *tree.Node, v reflect.Value) {
	keys := keysOf(v.Type())
	if short := shortKey(keys); short != "" && n.Kind == tree.Scalar {
		n = tree.Nest(n, short)
	}
	if !d.expect(tree.Map, n, v) {
		return
	}
	hint := suggestKey
	if v.Type() == reflect.TypeFor[document]() {
		hint = suggestAtTop
	}
	for _, field := range n.Fields {
		if k, ok := findKey(keys, field.Key); ok {
			d.decode(field.Value, v.FieldByIndex(k.Index), k)
		} else if !d.Full() {
			d.Add(field.At.Errorf(hint(field.Key, keys), "unknown key %+q", field.Key))
		}
	}
	if entry, ok := v.Addr().Interface().(*Entry); ok {
		d.finishEntry(entry, n.At)
	}
}

func (d *decoder) mapping(n *tree.Node, v reflect.Value) {
	if !d.expect(tree.Map, n, v) {
		return
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, field := range n.Fields {
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(field.Value, value, key{name: field.Key})
		v.SetMapIndex(reflect.ValueOf(field.Key).Convert(v.Type().Key()), value)
	}
}

func (d *decoder) list(n *tree.Node, v reflect.Value, in key) {
	items := listItems(n, in.has(optionSplit))
	if d.items += len(items); len(items) > maxListItems || d.items > maxItems {
		d.reject(v.Addr().Interface(), "Shorten the list, or split the file.", "more than the limit of %d items in one list, or of %d in all", maxListItems, maxItems)
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, v.Index(i), key{name: in.name})
	}
}

// listItems takes a single value for a list of one, and skips items with no value.
func listItems(n *tree.Node, split bool) (items []*tree.Node) {
	given := n.Items
	if n.Kind != tree.List {
		given = []*tree.Node{n}
	}
	for _, item := range given {
		if item.Kind == tree.Scalar && split {
			items = append(items, splitScalar(item)...)
		} else if !item.IsNull() {
			items = append(items, item)
		}
		if len(items) > maxListItems {
			break
		}
	}
	return items
}

// splitScalar stops one item past the limit of a list.
func splitScalar(n *tree.Node) []*tree.Node {
	var parts []*tree.Node
	for text := range strings.FieldsFuncSeq(n.Text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		part := *n
		part.Text = text
		if parts = append(parts, &part); len(parts) > maxListItems {
			break
		}
	}
	return parts
}
