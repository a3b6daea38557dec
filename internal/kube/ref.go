package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Domain starts the names of our labels and annotations.
const Domain = "bootstrap-k8s.github.io/"

// Digest shortens any text to something that fits a name or a label.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// A Ref names an object. Without APIVersion, the cluster is searched for the kind.
type Ref struct {
	APIVersion string `yaml:"api_version" json:"apiVersion" doc:"Needed only when several API groups have this kind."`
	Kind       string `yaml:"kind" json:"kind" doc:"The object's kind, such as Deployment."`
	Namespace  string `yaml:"namespace" json:"namespace,omitempty" doc:"The object's namespace. Default: default."`
	Name       string `yaml:"name" json:"name" doc:"The object's name."`
}

// RefOf names obj.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// String reads "Deployment cattle-system/rancher".
func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// ID is the same for every API version of one object.
func (r Ref) ID() string { return r.groupKind().String() + " " + path.Join(r.Namespace, r.Name) }

func (r Ref) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// The kinds that get special treatment.
const (
	crdKind       = "CustomResourceDefinition.apiextensions.k8s.io"
	namespaceKind = "Namespace"
	secretKind    = "Secret"
)

func (r Ref) is(kinds ...string) bool { return slices.Contains(kinds, r.groupKind().String()) }

// IsNamespace reports whether r names a namespace.
func (r Ref) IsNamespace() bool { return r.is(namespaceKind) }

// HoldsData reports whether deleting the object would take data or other objects with it.
func (r Ref) HoldsData() bool {
	return r.is(crdKind, namespaceKind, "PersistentVolume", "PersistentVolumeClaim")
}

// Get returns an object, or nil if it or its kind does not exist.
func (c *Cluster) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	client, err := c.resource(ctx, ref)
	if errors.Is(err, ErrUnknownKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := client.Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, failure("reading", ref, err)
}

// Create makes an object.
func (c *Cluster) Create(ctx context.Context, obj *unstructured.Unstructured, options metav1.CreateOptions) error {
	client, err := c.resource(ctx, RefOf(obj))
	if err != nil {
		return err
	}
	_, err = client.Create(ctx, obj, options)
	return failure("creating", RefOf(obj), err)
}

// Patch changes an object and returns the result.
func (c *Cluster) Patch(ctx context.Context, ref Ref, patch Patch, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	client, err := c.resource(ctx, ref)
	if err != nil {
		return nil, err
	}
	result, err := client.Patch(ctx, ref.Name, patch.Type, patch.Data, options)
	return result, failure("applying", ref, err)
}

// A Patch is a change in one of the API's formats.
type Patch struct {
	Type types.PatchType
	Data []byte
}

// Delete removes the object that was seen as live, and never a successor of the same name.
func (c *Cluster) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	client, err := c.resource(ctx, RefOf(live))
	if err != nil {
		return err
	}
	err = client.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return failure("deleting", RefOf(live), err)
}

func failure(doing string, ref Ref, err error) error {
	if err == nil {
		return nil
	}
	return Classify(fmt.Errorf("%s %s: %w", doing, ref, err))
}
