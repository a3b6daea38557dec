package health

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// A Release is Helm's record, and what has become of the workloads that it made.
type Release struct {
	helm.Summary
	Ready bool `json:"ready"`
	// Unready has a line for each workload that lacks pods or is gone.
	Unready []string `json:"unready,omitempty"`
}

var (
	workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet"}
	// platformNamespaces hold what the cluster needs in order to work, whoever put it there.
	platformNamespaces = []string{metav1.NamespaceSystem, "ingress-nginx", rancher.Namespace, certmanager.Namespace}
)

// workloads are the live ones, by kind, namespace and name.
type workloads map[[3]string]*unstructured.Unstructured

func (r *Report) readWorkloads(ctx context.Context, api *kube.Cluster, target *cluster.Target) error {
	releases, err := helm.List(ctx, api)
	if err != nil {
		return err
	}
	live, err := listWorkloads(ctx, api)
	if err != nil {
		return err
	}
	stopped, err := r.readMigration(ctx, api, target)
	if err != nil {
		return err
	}
	hasRancher := false
	for _, summary := range releases {
		judged, name := Release{Summary: summary}, summary.Namespace+"/"+summary.Name
		if summary.Status != helm.StatusUninstalled {
			hasRancher = hasRancher || name == rancher.Namespace+"/"+rancher.Release
			var faults []string
			judged.Unready, faults = live.takeThoseOf(summary, stopped)
			if summary.Status != helm.StatusDeployed {
				faults = append([]string{fmt.Sprintf("revision %d is %s", summary.Revision, summary.Status)}, faults...)
			}
			if judged.Ready = len(faults)+len(judged.Unready) == 0; len(faults) > 0 {
				r.problem("release %s: %s", name, strings.Join(faults, "; "))
			}
		}
		r.Releases = append(r.Releases, judged)
	}
	if target.Rancher != nil && !hasRancher {
		r.problem("Rancher is in the configuration, and is not installed")
	}
	r.Problems = append(r.Problems, live.unreadyOfOurs()...)
	return nil
}

// readMigration names the Deployments that a migration has stopped for good. Once the key rancher has left the
// cluster's entry, they are no problem.
func (r *Report) readMigration(ctx context.Context, api *kube.Cluster, target *cluster.Target) (stopped []string, _ error) {
	if !target.MayMigrate() {
		return nil, nil
	}
	record, err := migrate.ReadRecord(ctx, api)
	refusal := record.Refusal()
	if refusal != nil && (target.Rancher != nil || record.UnderWay()) {
		r.problem("%v. %s", refusal, fail.HintOf(refusal))
	}
	if refusal != nil && !record.UnderWay() {
		stopped = slices.Collect(maps.Keys(record.Replicas))
	}
	return stopped, err
}

func listWorkloads(ctx context.Context, api *kube.Cluster) (workloads, error) {
	client, err := api.Dynamic(ctx)
	if err != nil {
		return nil, err
	}
	live := workloads{}
	for _, kind := range workloadKinds {
		resource := strings.ToLower(kind) + "s"
		list, err := client.Resource(appsv1.SchemeGroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, kube.Classify(fmt.Errorf("listing %s: %w", resource, err))
		}
		for _, item := range list.Items {
			// Nobody should wait for a paused rollout, but its pods count here like any others.
			unstructured.RemoveNestedField(item.Object, "spec", "paused")
			live[[3]string{kind, item.GetNamespace(), item.GetName()}] = &item
		}
	}
	return live, nil
}

// takeThoseOf says what a release's workloads lack. It goes by the manifest, so that it misses none that was deleted.
// The faults are the same lines, without those about the Deployments of Rancher that are meant to be stopped.
func (w workloads) takeThoseOf(summary helm.Summary, stopped []string) (unready, faults []string) {
	objects, err := kube.Parse("its manifest", summary.Manifest)
	if err != nil {
		unready = []string{"its manifest cannot be read"} // the parser might quote a Secret
		return unready, unready
	}
	for _, made := range objects {
		if made.GroupVersionKind().Group != appsv1.GroupName || !slices.Contains(workloadKinds, made.GetKind()) {
			continue
		}
		made.SetNamespace(cmp.Or(made.GetNamespace(), summary.Namespace))
		key := [3]string{made.GetKind(), made.GetNamespace(), made.GetName()}
		if lack := lackOf(made, w[key]); lack != "" {
			unready = append(unready, lack)
			if made.GetNamespace() != rancher.Namespace || !slices.Contains(stopped, made.GetName()) {
				faults = append(faults, lack)
			}
		}
		delete(w, key)
	}
	return unready, faults
}

func lackOf(made, live *unstructured.Unstructured) string {
	switch {
	case live == nil:
		return kube.RefOf(made).String() + ": it is missing"
	case slices.Contains(platformNamespaces, made.GetNamespace()) && scaledToZero(live) && !scaledToZero(made):
		return kube.RefOf(made).String() + ": it is scaled to 0 pods"
	}
	return kube.Unready(live)
}

func scaledToZero(workload *unstructured.Unstructured) bool {
	replicas, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "replicas")
	return fmt.Sprint(replicas) == "0"
}

// unreadyOfOurs looks at the platform's and the add-ons' workloads. Other applications are their owners' concern.
func (w workloads) unreadyOfOurs() (unready []string) {
	for _, live := range w {
		ours := slices.Contains(platformNamespaces, live.GetNamespace()) || live.GetAnnotations()[kube.OwnerAnnotation] != ""
		if lack := kube.Unready(live); ours && lack != "" {
			unready = append(unready, lack)
		}
	}
	slices.Sort(unready)
	return unready
}
