package backupsim

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

type resourceSet struct {
	ResourceSelectors []selector `json:"resourceSelectors"`
}

// A selector takes what passes all of its tests. Within one test, a list and an expression add to each other.
type selector struct {
	APIVersion                string                `json:"apiVersion"`
	Kinds                     []string              `json:"kinds"`
	KindsRegexp               string                `json:"kindsRegexp"`
	ExcludeKinds              []string              `json:"excludeKinds"`
	ResourceNames             []string              `json:"resourceNames"`
	ResourceNameRegexp        string                `json:"resourceNameRegexp"`
	ExcludeResourceNameRegexp string                `json:"excludeResourceNameRegexp"`
	Namespaces                []string              `json:"namespaces"`
	NamespaceRegexp           string                `json:"namespaceRegexp"`
	LabelSelectors            *metav1.LabelSelector `json:"labelSelectors"`
	FieldSelectors            fields.Set            `json:"fieldSelectors"`
}

func matches(expression, text string) bool {
	return expression != "" && regexp.MustCompile(expression).MatchString(text)
}

func (s selector) takesKind(r metav1.APIResource) bool {
	among := func(names []string) bool { return slices.Contains(names, r.Kind) || slices.Contains(names, r.Name) }
	return s.KindsRegexp == "" && len(s.Kinds) == 0 || among(s.Kinds) ||
		(matches(s.KindsRegexp, r.Kind) || matches(s.KindsRegexp, r.Name)) && !among(s.ExcludeKinds)
}

func (s selector) takesName(name string) bool {
	if s.ResourceNameRegexp+s.ExcludeResourceNameRegexp == "" {
		return len(s.ResourceNames) == 0 || slices.Contains(s.ResourceNames, name)
	}
	return slices.Contains(s.ResourceNames, name) ||
		(s.ResourceNameRegexp == "" || matches(s.ResourceNameRegexp, name)) && !matches(s.ExcludeResourceNameRegexp, name)
}

func (s selector) takesNamespace(name string) bool {
	return name == "" || len(s.Namespaces) == 0 && s.NamespaceRegexp == "" || slices.Contains(s.Namespaces, name) || matches(s.NamespaceRegexp, name)
}

// A place is where an object is, in a cluster and in an archive.
type place struct {
	schema.GroupVersionResource
	namespace, name string
}

// file is like serviceaccounts.#v1/cattle-system/rancher.json.
func (p place) file() string {
	return path.Join(p.Resource+"."+p.Group+"#"+p.Version, p.namespace, p.name+".json")
}

func placeOf(file string) (p place) {
	parts := strings.Split(strings.TrimSuffix(file, ".json"), "/")
	kind, version, _ := strings.Cut(parts[0], "#")
	p.Resource, p.Group, _ = strings.Cut(kind, ".")
	if p.Version, p.name = version, parts[len(parts)-1]; len(parts) > 2 {
		p.namespace = parts[1]
	}
	return p
}

func (o *Operator) at(p place) dynamic.ResourceInterface {
	return o.dynamic.Resource(p.GroupVersionResource).Namespace(p.namespace)
}

type inventory map[place]*unstructured.Unstructured

// gather passes over a group that the cluster does not serve.
func (o *Operator) gather(ctx context.Context, set resourceSet) (inventory, error) {
	found := inventory{}
	for _, s := range set.ResourceSelectors {
		served, err := o.client.Discovery().ServerResourcesForGroupVersion(s.APIVersion)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		options := metav1.ListOptions{FieldSelector: s.FieldSelectors.String()}
		if s.LabelSelectors != nil {
			options.LabelSelector = metav1.FormatLabelSelector(s.LabelSelectors)
		}
		for _, kind := range served.APIResources {
			if strings.Contains(kind.Name, "/") || !slices.Contains(kind.Verbs, "list") || !s.takesKind(kind) {
				continue
			}
			resource := schema.FromAPIVersionAndKind(s.APIVersion, "").GroupVersion().WithResource(kind.Name)
			all, err := o.dynamic.Resource(resource).List(ctx, options)
			if err != nil {
				return nil, err
			}
			for _, object := range all.Items {
				if s.takesName(object.GetName()) && s.takesNamespace(object.GetNamespace()) {
					found[place{resource, object.GetNamespace(), object.GetName()}] = &object
				}
			}
		}
	}
	return found, nil
}
