package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Objects is the step kind that keeps a set of objects in place. It deletes only a StorageClass, to replace it.
type Objects struct {
	API *Cluster
	// Owner names the set, in its field manager and in OwnerAnnotation. It must stay the same between runs.
	Owner string
	// Source is asked at every observation. What it returns is not changed.
	Source func(ctx context.Context) ([]*unstructured.Unstructured, error)
	// Namespace is for namespaced objects that name none.
	Namespace string
	// Wait makes readiness part of the desired state.
	Wait bool
	// Rules and Force are the Applier's.
	Rules Rules
	Force bool
}

// Wanted returns the objects in their namespaces and in the order in which they are applied.
func (o Objects) Wanted(ctx context.Context) ([]*unstructured.Unstructured, error) {
	given, err := o.Source(ctx)
	if err != nil {
		return nil, err
	}
	wanted := make([]*unstructured.Unstructured, len(given))
	for i, obj := range given {
		// A round trip copies any Go value, where DeepCopy panics on an int or a []string.
		data, err := json.Marshal(obj.Object)
		if wanted[i] = new(unstructured.Unstructured); err == nil {
			err = wanted[i].UnmarshalJSON(data)
		}
		if err != nil {
			return nil, NewMask(obj).Err(fmt.Errorf("%s: %w", RefOf(obj), err))
		}
	}
	if err := o.API.Place(ctx, wanted, o.Namespace); err != nil {
		return nil, err
	}
	slices.SortStableFunc(wanted, func(a, b *unstructured.Unstructured) int { return rank(RefOf(a)) - rank(RefOf(b)) })
	return wanted, requireDistinct(wanted)
}

// rank orders objects so that each finds what it needs. Webhooks come last, or they would hold up their own backend.
func rank(ref Ref) int {
	switch {
	case ref.is(namespaceKind, crdKind):
		return 0
	case ref.is("ServiceAccount", secretKind, "ConfigMap", "PriorityClass.scheduling.k8s.io", storageClassKind,
		"ClusterRole.rbac.authorization.k8s.io", "Role.rbac.authorization.k8s.io"):
		return 1
	case ref.groupKind().Group == "admissionregistration.k8s.io", ref.is(apiServiceKind):
		return 3
	}
	return 2
}

func requireDistinct(objects []*unstructured.Unstructured) error {
	seen := map[string]bool{}
	for _, obj := range objects {
		ref := RefOf(obj)
		if seen[ref.ID()] {
			return fail.Hint(fmt.Errorf("%s is defined twice", ref), "Keep one definition.")
		}
		seen[ref.ID()] = true
	}
	return nil
}

// Observe compares the objects with the cluster by a server-side dry run.
func (o Objects) Observe(ctx context.Context) (Comparisons, error) {
	wanted, err := o.Wanted(ctx)
	if err != nil {
		return nil, err
	}
	comparisons, err := o.applier(wanted).Compare(ctx, wanted)
	return comparisons, cmp.Or(err, comparisons.Err(false))
}

func (o Objects) applier(wanted []*unstructured.Unstructured) Applier {
	return Applier{API: o.API, Manager: ApplyManager(o.Owner), Owner: o.Owner, Rules: o.Rules, Force: o.Force, Mask: NewMask(wanted...)}
}

// Diff lists the objects that differ and, with Wait, the first that is not ready.
func (o Objects) Diff(observed Comparisons) (step.Diff, error) {
	diff := step.Diff{Changes: observed.Changes(), Warnings: append(observed.Warnings(), o.Rules.Unused(observed)...)}
	for _, c := range observed {
		namespace := Ref{APIVersion: "v1", Kind: namespaceKind, Name: c.Wanted.GetNamespace()}
		if c.lacksNamespace && !slices.ContainsFunc(observed, func(other Comparison) bool { return RefOf(other.Wanted) == namespace }) {
			diff.Warnings = append(diff.Warnings, namespace.String()+" does not exist yet, and this add-on does not create it")
		}
	}
	if len(diff.Changes) > 0 {
		return diff, nil
	}
	awaited := observed.Live()
	if !o.Wait {
		// An object on its way out has to be made again once it has gone.
		awaited = slices.DeleteFunc(awaited, func(live *unstructured.Unstructured) bool { return live.GetDeletionTimestamp() == nil })
	}
	var err error
	diff.Waiting, err = o.API.FirstUnready(awaited)
	return diff, err
}

// Apply applies the objects that differ.
func (o Objects) Apply(ctx context.Context, observed Comparisons) error {
	// A kind that neither exists nor comes with the set stops it before the first write.
	for _, c := range observed {
		if errors.Is(c.Unknown, ErrUnknownKind) {
			if err := o.API.awaitKind(ctx, RefOf(c.Wanted)); err != nil {
				return err
			}
		}
	}
	return o.applier(observed.Wanted()).Apply(ctx, observed)
}

// Explain describes the workloads that are not ready.
func (o Objects) Explain(ctx context.Context) string {
	wanted, err := o.Wanted(ctx)
	if err != nil {
		return ""
	}
	return o.API.ExplainObjects(ctx, wanted)
}
