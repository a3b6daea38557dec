package backupsim

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A restoration is one attempt at a Restore.
type restoration struct {
	*Operator
	set     resourceSet
	objects inventory
	// archived also has the objects that are not to be restored.
	archived, made map[place]bool
	// withStatus are the resources whose definition in the archive has the subresource.
	withStatus map[schema.GroupVersionResource]bool
}

// restore makes the kinds, then the objects outside namespaces, and then those inside. Unlike the real one, it does not stop
// and start a Rancher that the cluster has.
func (o *Operator) restore(ctx context.Context, request request) (status, error) {
	r := &restoration{Operator: o, objects: inventory{}, archived: map[place]bool{}, made: map[place]bool{},
		withStatus: map[schema.GroupVersionResource]bool{}}
	keys, err := o.readEncryption(ctx, request.Spec.EncryptionConfigSecretName)
	if err != nil {
		return status{}, err
	}
	if err := r.load(filepath.Join(o.folder, request.Spec.BackupFilename), keys); err != nil {
		return status{}, err
	}
	for _, stage := range []struct {
		name string
		has  func(place) bool
	}{
		{"CRDs", isDefinition},
		{"cluster-scoped resources", func(p place) bool { return p.namespace == "" }},
		{"namespaced resources", func(p place) bool { return p.namespace != "" }},
	} {
		if err := r.makeAll(ctx, stage.has); err != nil {
			log.Print(err)
			return status{}, fmt.Errorf("error restoring %s, check logs for exact error", stage.name)
		}
	}
	if prune := request.Spec.Prune; prune == nil || *prune {
		err = r.prune(ctx)
	}
	return status{RestoreCompletionTS: now()}, err
}

func isDefinition(p place) bool { return p.Resource == "customresourcedefinitions" }

func (r *restoration) load(name string, keys encryption) error {
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("error opening tarball backup file %w", err)
	}
	defer func() { _ = file.Close() }()
	zip, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(zip); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(archive)
		switch {
		case err != nil:
		case header.Name == setFile:
			err = json.Unmarshal(content, &r.set)
		// The real one takes every path with that word for its own, and so loses such objects without a word.
		case header.Typeflag == tar.TypeReg && !strings.Contains(header.Name, "filters"):
			err = r.add(placeOf(header.Name), content, keys)
		}
		if err != nil {
			return err
		}
	}
}

func (r *restoration) add(p place, content []byte, keys encryption) error {
	content, err := keys.open(p, content)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(content); err != nil {
		return err
	}
	r.archived[p] = true
	switch kind := object.GetAPIVersion() + " " + object.GetKind(); {
	case isRole(object.GetKind()) && object.Object["builtin"] == true,
		kind == "v1 Secret" && object.Object["type"] == "fleet.cattle.io/cluster-registration-values":
		return nil
	case kind == "v1 ServiceAccount":
		delete(object.Object, "secrets")
	case kind == "management.cattle.io/v3 Cluster":
		err = unstructured.SetNestedField(object.Object, "true", "metadata", "annotations", "io.cattle.agent.force.deploy")
	}
	r.objects[p] = object
	return err
}

func isRole(kind string) bool { return kind == "GlobalRole" || kind == "RoleTemplate" }

// makeAll makes each object after its owners. One whose owner is not in the archive is left out, and that is no error.
func (r *restoration) makeAll(ctx context.Context, has func(place) bool) error {
	for more := true; more; {
		more = false
		for p, object := range r.objects {
			if !has(p) || r.made[p] {
				continue
			}
			ready, err := r.findOwners(ctx, object)
			if ready && err == nil {
				r.made[p], more, err = true, true, r.put(ctx, p, object)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", p.file(), err)
			}
		}
	}
	return nil
}

// findOwners gives the references their new UIDs. It drops them if an owner is a role, or of a kind that is not served.
func (r *restoration) findOwners(ctx context.Context, object *unstructured.Unstructured) (ready bool, _ error) {
	var owners []metav1.OwnerReference
	for _, owner := range object.GetOwnerReferences() {
		served, err := r.client.Discovery().ServerResourcesForGroupVersion(owner.APIVersion)
		if err != nil || isRole(owner.Kind) {
			continue
		}
		i := slices.IndexFunc(served.APIResources, func(kind metav1.APIResource) bool {
			return kind.Kind == owner.Kind && !strings.Contains(kind.Name, "/")
		})
		if i < 0 {
			continue
		}
		kind := served.APIResources[i]
		p := place{GroupVersionResource: schema.FromAPIVersionAndKind(owner.APIVersion, "").GroupVersion().WithResource(kind.Name), name: owner.Name}
		if kind.Namespaced {
			p.namespace = object.GetNamespace()
		}
		if !r.made[p] {
			return false, nil
		}
		live, err := r.at(p).Get(ctx, p.name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		owner.UID = live.GetUID()
		owners = append(owners, owner)
	}
	object.SetOwnerReferences(owners)
	return true, nil
}

// put replaces whatever has the object's name.
func (r *restoration) put(ctx context.Context, p place, object *unstructured.Unstructured) error {
	live, err := r.at(p).Get(ctx, p.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live, err = r.at(p).Create(ctx, object, metav1.CreateOptions{})
	} else if err == nil {
		object.SetResourceVersion(live.GetResourceVersion())
		live, err = r.at(p).Update(ctx, object, metav1.UpdateOptions{})
	}
	switch {
	case err != nil:
	case isDefinition(p):
		err = r.awaitKind(ctx, p)
	case r.withStatus[p.GroupVersionResource] && object.Object["status"] != nil:
		live.Object["status"] = object.Object["status"]
		_, err = r.at(p).UpdateStatus(ctx, live, metav1.UpdateOptions{})
	}
	return err
}

func (r *restoration) awaitKind(ctx context.Context, p place) error {
	var definition struct {
		Spec struct {
			Versions []struct {
				Name         string `json:"name"`
				Subresources struct {
					Status *struct{} `json:"status"`
				} `json:"subresources"`
			} `json:"versions"`
		} `json:"spec"`
		Status status `json:"status"`
	}
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		live, err := r.at(p).Get(ctx, p.name, metav1.GetOptions{})
		if err == nil {
			err = decode(live, &definition)
		}
		return slices.ContainsFunc(definition.Status.Conditions, func(c condition) bool { return c.Type == "Established" && c.Status == "True" }), err
	})
	for _, version := range definition.Spec.Versions {
		r.withStatus[schema.ParseGroupResource(p.name).WithVersion(version.Name)] = version.Subresources.Status != nil
	}
	return err
}

// prune deletes what the archive's selectors find in this cluster, and the archive does not have.
func (r *restoration) prune(ctx context.Context) error {
	found, err := r.gather(ctx, r.set)
	for p := range found {
		if !r.archived[p] {
			if deleteErr := r.at(p).Delete(ctx, p.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(deleteErr) {
				err = errors.Join(err, deleteErr)
			}
		}
	}
	return err
}
