package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

const (
	// CreateManager is the field manager under which Helm's own client creates objects for us.
	CreateManager      = "bootstrap"
	patchManagerPrefix = "bootstrap-patch/"
	longestManager     = 128
)

// ApplyManager is the field manager of an Applier.
func ApplyManager(owner string) string { return clip("bootstrap/" + owner) }

// PatchManager is the field manager of a deliberate patch. The fields it holds are nobody's drift.
func PatchManager(owner string) string { return clip(patchManagerPrefix + owner) }

func clip(manager string) string { return manager[:min(len(manager), longestManager)] }

// A role says what a field manager is to the Applier of an object.
type role int

const (
	// ours is the Applier's own server-side apply.
	ours role = iota
	// former wrote an earlier definition of the object by other means, as Helm does. Its fields count as ours.
	former
	// A person's change is drift.
	person
	// A controller's change stays until the definition of that field changes. Any manager that is not known is one.
	controller
	// pinned is a patch add-on or an autoscaler, whose change stays in any case.
	pinned
)

// personalTools matches the managers of the programs with which people edit objects. Most are the start of a user agent.
var personalTools = lazy.Regexp(`(?i)^(kubectl|k9s|oc$|curl|mozilla|dashboard|headlamp|\w*lens$|node-fetch|before-first-apply)`)

// A holder is an entry of managedFields.
type holder struct {
	metav1.ManagedFieldsEntry
	role   role
	fields *fieldpath.Set
}

// holdersOf reads live's managedFields for the given manager. If that is to own the object, any other owner is former.
func holdersOf(live *unstructured.Unstructured, manager string, owns bool) ([]holder, error) {
	var holders []holder
	for _, entry := range live.GetManagedFields() {
		h := holder{entry, controller, fieldpath.NewSet()}
		if entry.FieldsV1 != nil {
			if err := h.fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
				return nil, fmt.Errorf("reading the managedFields of %s: %w", RefOf(live), err)
			}
		}
		marked := func(name string) bool { return h.fields.Has(fieldpath.MakePathOrDie("metadata", "annotations", name)) }
		switch {
		case entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply:
			h.role = ours
		case personalTools().MatchString(entry.Manager):
			h.role = person
		case entry.Subresource == "scale", strings.HasPrefix(entry.Manager, patchManagerPrefix):
			h.role = pinned
		case entry.Subresource != "":
		case slices.Contains([]string{manager, CreateManager, "helm"}, entry.Manager),
			owns && (strings.HasPrefix(entry.Manager, ApplyManager("")) || marked(OwnerAnnotation) || marked(ReleaseAnnotation)):
			h.role = former
		}
		holders = append(holders, h)
	}
	if len(holders) == 0 { // the server makes the same assumption, at the first apply
		holders = []holder{{role: person, fields: fieldpath.SetFromValue(value.NewValueInterface(content(live)))}}
	}
	return holders, nil
}

func heldBy(holders []holder, roles ...role) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, h := range holders {
		if slices.Contains(roles, h.role) {
			all = all.Union(h.fields)
		}
	}
	return all
}

// Made reports whether an object without any owner's mark was written by the Applier, by Helm or by bootstrap.
func (a Applier) Made(live *unstructured.Unstructured) bool {
	holders, _ := holdersOf(live, a.Manager, false) // what cannot be read is not ours
	return ownerOf(live) == "" && !heldBy(holders, ours, former).Empty()
}

// claim moves fields from their holders to the manager, whose next apply removes those that it does not set.
func (c *Cluster) claim(ctx context.Context, live *unstructured.Unstructured, holders []holder, manager string, fields *fieldpath.Set,
) (*unstructured.Unstructured, error) {
	own := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion()}
	var entries []metav1.ManagedFieldsEntry
	for i, h := range append([]holder{{own, ours, heldBy(holders, ours).Union(fields)}}, holders...) {
		if i > 0 {
			if h.fields = h.fields.Difference(fields); h.role == ours || h.Manager == "" || h.fields.Empty() {
				continue
			}
		}
		data, err := h.fields.ToJSON()
		if err != nil {
			return nil, err
		}
		h.FieldsType, h.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(data))
		entries = append(entries, h.ManagedFieldsEntry)
	}
	return c.patchMetadata(ctx, live, "managedFields", entries)
}

// Disown takes its fields from a manager, and leaves their values.
func (c *Cluster) Disown(ctx context.Context, ref Ref, manager string) error {
	live, err := c.Get(ctx, ref)
	if live == nil {
		return err
	}
	entries := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
	if len(entries) == len(live.GetManagedFields()) {
		return nil
	}
	if len(entries) == 0 { // the API reads an empty list as "no change", and one empty entry as "none"
		entries = append(entries, metav1.ManagedFieldsEntry{})
	}
	_, err = c.patchMetadata(ctx, live, "managedFields", entries)
	return err
}

func (c *Cluster) patchMetadata(ctx context.Context, live *unstructured.Unstructured, field string, value any) (*unstructured.Unstructured, error) {
	patch := MergePatch(map[string]any{"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), field: value}})
	return c.Patch(ctx, RefOf(live), patch, metav1.PatchOptions{})
}
