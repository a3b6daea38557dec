package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/pager"
)

// A Removal is one version of a kind that the API serves no more from some minor version of Kubernetes on.
type Removal struct {
	schema.GroupVersionKind
	// In is 25 for 1.25.
	In int
}

func (r Removal) String() string { return r.GroupVersion().String() + " " + r.Kind }

// unlinkedRemovals are the beta kinds whose Go types have left k8s.io/api, or never were in it.
// The numbers are those of their APILifecycleRemoved methods.
func unlinkedRemovals() []Removal {
	removal := func(apiVersion, kind string, in int) Removal {
		return Removal{schema.FromAPIVersionAndKind(apiVersion, kind), in}
	}
	return []Removal{
		removal("extensions/v1beta1", "PodSecurityPolicy", 16),
		removal("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 22),
		removal("apiregistration.k8s.io/v1beta1", "APIService", 22),
		removal("policy/v1beta1", "PodSecurityPolicy", 25),
		removal("autoscaling/v2beta1", "HorizontalPodAutoscaler", 25),
		removal("autoscaling/v2beta2", "HorizontalPodAutoscaler", 26),
	}
}

// RemovalsBetween lists what goes after the minor version from, up to and with to. It asks the types of k8s.io/api,
// as the API server does when it decides what to serve.
func RemovalsBetween(from, to int) []Removal {
	all := unlinkedRemovals()
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object := reflect.New(goType).Interface()
		lifecycle, ends := object.(interface{ APILifecycleRemoved() (major, minor int) })
		if _, stored := object.(metav1.Object); ends && stored {
			_, minor := lifecycle.APILifecycleRemoved()
			all = append(all, Removal{kind, minor})
		}
	}
	all = slices.DeleteFunc(all, func(r Removal) bool { return r.In <= from || r.In > to })
	slices.SortFunc(all, func(a, b Removal) int { return cmp.Or(a.In-b.In, strings.Compare(a.String(), b.String())) })
	return all
}

// A Write says who last set some of an object's fields.
type Write struct {
	Object  Ref
	Manager string
}

// WrittenWith finds the objects that have fields which were last set through an API that is going.
// The server converts what it stores, so nothing else tells which version an object's owner speaks.
func (c *Cluster) WrittenWith(ctx context.Context, going Removal) (writes []Write, _ error) {
	old := going.GroupVersion().String()
	ref := Ref{APIVersion: old, Kind: going.Kind}
	kind, err := c.kind(ctx, ref)
	switch {
	case errors.Is(err, ErrUnknownKind) || err == nil && !slices.Contains(kind.Verbs, "list"):
		return nil, nil
	case err != nil:
		return nil, err
	}
	// A request for the old version would show in the server's count of its users.
	for _, version := range []string{"v2", "v1"} {
		stable := Ref{APIVersion: going.Group + "/" + version, Kind: going.Kind}
		if _, err := c.kind(ctx, stable); err == nil {
			ref = stable
		}
	}
	objects, _, err := c.collection(ctx, ref)
	if err != nil {
		return nil, err
	}
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return objects.List(ctx, options)
	}
	err = pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		for _, entry := range object.GetManagedFields() {
			// The API server keeps its own objects current.
			if entry.APIVersion == old && !strings.HasPrefix(entry.Manager, "api-priority-and-fairness-") && entry.Manager != "kube-apiserver" {
				writes = append(writes, Write{RefOf(object), entry.Manager})
			}
		}
		return nil
	})
	if err != nil {
		return writes, Classify(fmt.Errorf("listing %s: %w", kind.Name, err))
	}
	return slices.Compact(writes), nil
}

var (
	deprecatedRequest = regexp.MustCompile(`(?m)^apiserver_requested_deprecated_apis\{.*\}`)
	metricLabel       = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// RequestedRemovals asks one API server which of the APIs that go in that range anyone has requested since it started.
// The Kind of each is the name of its resource.
func (c *Cluster) RequestedRemovals(ctx context.Context, from, to int) (requested []Removal, _ error) {
	client, err := c.discovery(ctx)
	if err != nil {
		return nil, err
	}
	metrics, err := client.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, Classify(fmt.Errorf("reading the API server's metrics: %w", err))
	}
	for _, line := range deprecatedRequest.FindAllString(string(metrics), -1) {
		labels := map[string]string{}
		for _, label := range metricLabel.FindAllStringSubmatch(line, -1) {
			labels[label[1]] = label[2]
		}
		in, err := strconv.Atoi(strings.TrimPrefix(labels["removed_release"], "1."))
		removal := Removal{schema.GroupVersionKind{Group: labels["group"], Version: labels["version"], Kind: labels["resource"]}, in}
		if err == nil && in > from && in <= to && !slices.Contains(requested, removal) {
			requested = append(requested, removal)
		}
	}
	return requested, nil
}
