package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// distribution is where the Cluster local says what it runs on. Left as it is, Rancher would treat the new cluster as the old.
var distribution = [][]string{
	{"status", "provider"}, {"status", "version"}, {"spec", "rke2Config"}, {"spec", "k3sConfig"},
	{"metadata", "labels", "provider.cattle.io"}, {"metadata", "annotations", "management.cattle.io/current-cluster-controllers-version"},
}

// resetLocal has Rancher detect the distribution anew. Up to Rancher 2.11 that kind's status is no subresource.
func (s *Side) resetLocal() action {
	const imported = "imported"
	ref := kube.Ref{APIVersion: management.String(), Kind: "Cluster", Name: "local"}
	var patch map[string]any
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		live, err := s.API.Get(ctx, ref)
		if err != nil {
			return diff, err
		} else if live == nil {
			return diff, errors.New("the restore has not brought the " + s.in(ref.String()))
		}
		patch = map[string]any{}
		if driver, _, _ := unstructured.NestedString(live.Object, "status", "driver"); driver != imported {
			patch["status"] = map[string]any{"driver": imported}
		}
		for _, path := range distribution {
			if _, found, _ := unstructured.NestedFieldNoCopy(live.Object, path...); found {
				err = errors.Join(err, unstructured.SetNestedField(patch, nil, path...))
			}
		}
		if len(patch) > 0 {
			diff.Add(step.Update, s.in(ref.String()), "forget the old distribution")
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		_, err := s.API.Patch(ctx, ref, kube.MergePatch(patch), metav1.PatchOptions{})
		return err
	}}
}

// madeAgain reports a Secret that is of no use in another cluster.
func madeAgain(secretType string) bool {
	return slices.Contains([]string{string(corev1.SecretTypeServiceAccountToken), "fleet.cattle.io/cluster-registration-values", "helm.sh/release.v1"}, secretType)
}

// copySecrets brings those that even the full resource set leaves out: the admin's first password, and the ones that users have
// put into Fleet's workspaces, such as the credentials of a Git repository.
func (m *Migration) copySecrets() action {
	var due []corev1.Secret
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		left, err := m.Old.unselectedSecrets(ctx)
		if err != nil {
			return diff, err
		}
		due = nil
		for _, secret := range left {
			if copied, err := m.New.API.Secret(ctx, secret.Namespace, secret.Name); err != nil {
				return diff, err
			} else if copied == nil {
				due = append(due, secret)
				diff.Add(step.Create, m.New.in("Secret "+secret.Namespace+"/"+secret.Name), "the operator leaves it out")
			}
		}
		return diff, nil
	}, apply: func(ctx context.Context) error {
		for _, secret := range due {
			secret.ObjectMeta = metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name, Labels: secret.Labels, Annotations: secret.Annotations}
			if err := m.New.API.PutSecret(ctx, &secret); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (s *Side) unselectedSecrets(ctx context.Context) (found []corev1.Secret, _ error) {
	client, err := s.API.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	if first, err := s.API.Secret(ctx, rancher.Namespace, rancher.PasswordSecret); err != nil {
		return nil, err
	} else if first != nil {
		found = append(found, *first)
	}
	objects, err := s.API.Dynamic(ctx)
	if err != nil {
		return nil, err
	}
	workspaces, err := namesIn(ctx, objects, management.WithResource("fleetworkspaces"))
	if err != nil {
		return nil, err
	}
	workspaces["fleet-default"], workspaces["fleet-local"] = true, true
	for _, workspace := range slices.Sorted(maps.Keys(workspaces)) {
		all, err := client.CoreV1().Secrets(workspace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, kube.Classify(err)
		}
		// One with an owner is a controller's, which writes it again.
		found = append(found, slices.DeleteFunc(all.Items, func(secret corev1.Secret) bool {
			return secret.OwnerReferences != nil || secret.DeletionTimestamp != nil || madeAgain(string(secret.Type))
		})...)
	}
	return found, nil
}

// namesIn returns NAMESPACE/NAME or NAME of each object, and none for a kind that is not served.
func namesIn(ctx context.Context, client dynamic.Interface, kind schema.GroupVersionResource) (map[string]bool, error) {
	names := map[string]bool{}
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := kube.IfExists(client.Resource(kind).List(ctx, options))
		if page == nil {
			return names, err
		}
		for _, item := range page.Items {
			names[strings.TrimPrefix(item.GetNamespace()+"/"+item.GetName(), "/")] = true
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return names, nil
		}
	}
}

// compare looks for each object of the archive in the new cluster. The operator calls a restore completed although it has left out
// objects whose owner is not in the archive, and those with the word "filters" in their name.
func (m *Migration) compare() action {
	const shown = 10
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		lost, err := m.lost(ctx)
		if len(lost) == 0 || err != nil {
			return diff, err
		}
		step.Logf(ctx, "not restored: %s", strings.Join(lost, ", "))
		for _, object := range lost {
			for _, kind := range []string{"users", "clusters", "projects"} {
				if strings.HasPrefix(object, kind+"."+management.Group+" ") {
					return diff, m.errDiverged("the operator has not restored " + object)
				}
			}
		}
		diff.Warnings = []string{fmt.Sprintf("the operator has not restored %d of Rancher's objects. They stay in %s, and the log lists them all: %s",
			len(lost), m.Old.Name, strings.Join(lost[:min(len(lost), shown)], ", "))}
		return diff, nil
	}}
}

func (m *Migration) lost(ctx context.Context) (lost []string, _ error) {
	file, err := m.exported(ctx)
	if err != nil {
		return nil, err
	}
	archived, listErr := m.New.Folder.list(ctx, file)
	from, fromErr := m.Old.API.Dynamic(ctx)
	to, toErr := m.New.API.Dynamic(ctx)
	if err := errors.Join(listErr, fromErr, toErr); err != nil {
		return nil, err
	}
	present := map[schema.GroupVersionResource]map[string]bool{}
	for _, entry := range slices.Sorted(slices.Values(archived)) {
		// An entry is like serviceaccounts.#v1/cattle-system/rancher.
		folder, object, _ := strings.Cut(entry, "/")
		resource, version, _ := strings.Cut(folder, "#")
		kind := schema.ParseGroupResource(resource).WithVersion(version)
		if present[kind] == nil {
			if present[kind], err = namesIn(ctx, to, kind); err != nil {
				return nil, err
			}
		}
		if present[kind][object] {
			continue
		}
		namespace, name, namespaced := strings.Cut(object, "/")
		if !namespaced {
			namespace, name = "", object
		}
		original, err := kube.IfExists(from.Resource(kind).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}))
		if err != nil {
			return nil, err
		}
		if original != nil && isMissed(original) {
			lost = append(lost, kind.GroupResource().String()+" "+object)
		}
	}
	return lost, nil
}

// isMissed is false for what Rancher or Kubernetes makes anew.
func isMissed(object *unstructured.Unstructured) bool {
	builtin, _, _ := unstructured.NestedBool(object.Object, "builtin")
	secretType, _, _ := unstructured.NestedString(object.Object, "type")
	return !builtin && !madeAgain(secretType) && object.GetDeletionTimestamp() == nil
}
