package helm

import (
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// The annotations by which Helm knows its objects.
const (
	NameAnnotation      = "meta.helm.sh/release-name"
	NamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// contents are the objects of one revision. crds are those of the chart's crds folder.
type contents struct{ objects, hooks, crds []*unstructured.Unstructured }

// contentsOf parses a revision, which may be nil.
func contentsOf(ctx context.Context, api *kube.Cluster, revision *release.Release) (found contents, err error) {
	if revision == nil {
		return found, nil
	}
	if found, err = parseTemplated(revision); err != nil {
		return found, err
	}
	var crds []string
	for _, crd := range revision.Chart.CRDObjects() {
		crds = append(crds, string(crd.File.Data))
	}
	if found.crds, err = kube.Parse("the chart's crds", strings.Join(crds, "\n---\n")); err != nil {
		return found, err
	}
	for _, obj := range found.objects {
		kube.Mark(obj, "labels", "app.kubernetes.io/managed-by", "Helm")
		kube.Mark(obj, "annotations", NameAnnotation, revision.Name)
		kube.Mark(obj, "annotations", NamespaceAnnotation, revision.Namespace)
	}
	return found, api.Place(ctx, found.all(), revision.Namespace)
}

// parseTemplated reads the objects and hooks of a revision, without its tests.
func parseTemplated(revision *release.Release) (found contents, err error) {
	if found.objects, err = kube.Parse("the chart's manifest", revision.Manifest); err != nil {
		return found, err
	}
	var hooks []string
	for _, hook := range revision.Hooks {
		if !slices.Equal(hook.Events, []release.HookEvent{release.HookTest}) {
			hooks = append(hooks, hook.Manifest)
		}
	}
	found.hooks, err = kube.Parse("the chart's hooks", strings.Join(hooks, "\n---\n"))
	return found, err
}

func (c contents) all() []*unstructured.Unstructured {
	return slices.Concat(c.crds, c.objects, c.hooks)
}

// BelongsTo reports whether a live object is marked as part of a release.
func BelongsTo(live *unstructured.Unstructured, namespace, name string) bool {
	annotations := live.GetAnnotations()
	return annotations[NameAnnotation] == name && annotations[NamespaceAnnotation] == namespace
}
