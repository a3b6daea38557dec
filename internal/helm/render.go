package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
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
func contentsOf(ctx context.Context, cluster *kube.Cluster, revision *release.Release) (found contents, err error) {
	if revision == nil {
		return found, nil
	}
	var hooks, crds []string
	for _, hook := range revision.Hooks {
		if !slices.Equal(hook.Events, []release.HookEvent{release.HookTest}) {
			hooks = append(hooks, hook.Manifest)
		}
	}
	for _, crd := range revision.Chart.CRDObjects() {
		crds = append(crds, string(crd.File.Data))
	}
	if found.objects, err = kube.Parse("the chart's manifest", revision.Manifest); err != nil {
		return found, err
	}
	if found.hooks, err = kube.Parse("the chart's hooks", strings.Join(hooks, "\n---\n")); err != nil {
		return found, err
	}
	if found.crds, err = kube.Parse("the chart's crds", strings.Join(crds, "\n---\n")); err != nil {
		return found, err
	}
	for _, obj := range found.objects {
		kube.Mark(obj, "labels", "app.kubernetes.io/managed-by", "Helm")
		kube.Mark(obj, "annotations", NameAnnotation, revision.Name)
		kube.Mark(obj, "annotations", NamespaceAnnotation, revision.Namespace)
	}
	return found, cluster.Place(ctx, found.all(), revision.Namespace)
}

func (c contents) all() []*unstructured.Unstructured {
	return slices.Concat(c.crds, c.objects, c.hooks)
}

// BelongsTo reports whether a live object is marked as part of a release.
func BelongsTo(live *unstructured.Unstructured, namespace, name string) bool {
	annotations := live.GetAnnotations()
	return annotations[NameAnnotation] == name && annotations[NamespaceAnnotation] == namespace
}

// render returns the revision that Helm would make. Helm's own dry run refuses a pending release
// and kinds that do not exist yet, both of which a plan has to get past.
func (r *Release) render(ctx context.Context, loaded *chart.Chart, values map[string]any, past history) (*release.Release, error) {
	config, err := r.Cluster.BoundConfig(ctx)
	if err != nil {
		return nil, err
	}
	capable, err := capabilities(config)
	if err != nil {
		return nil, err
	}
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capable.KubeVersion.String()) {
		return nil, fail.Hint(fmt.Errorf("chart %s needs Kubernetes %s, and the cluster runs %s", title(loaded), wanted, capable.KubeVersion.String()),
			"Choose a version of the chart that fits the cluster.")
	}
	base, _ := past.split()
	options := chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: past.nextNumber(), IsInstall: base == nil, IsUpgrade: base != nil}
	next := &release.Release{Name: r.Name, Namespace: r.Namespace, Chart: loaded, Config: values}
	if err := renderInto(next, engine.New(config), options, capable); err != nil {
		err = fmt.Errorf("rendering chart %s: %w", title(loaded), err)
		if classified := kube.Classify(err); fail.IsTransient(classified) && strings.Contains(err.Error(), "error calling lookup") {
			return nil, classified
		}
		return nil, fail.Hint(err, "Check the values against the chart's documentation.")
	}
	return next, nil
}

func renderInto(next *release.Release, renderer engine.Engine, options chartutil.ReleaseOptions, capable *chartutil.Capabilities) error {
	if err := chartutil.ProcessDependenciesWithMerge(next.Chart, next.Config); err != nil {
		return err
	}
	scope, err := chartutil.ToRenderValues(next.Chart, next.Config, options, capable)
	if err != nil {
		return err
	}
	files, err := renderer.Render(next.Chart, scope)
	if err != nil {
		return err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	documents := make([]string, len(manifests))
	for i, manifest := range manifests {
		documents[i] = manifest.Content
	}
	next.Hooks, next.Manifest = hooks, strings.Join(documents, "\n---\n")+"\n"
	return err
}

func capabilities(config *rest.Config) (*chartutil.Capabilities, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("reading the cluster's version: %w", err))
	}
	served, err := action.GetVersionSet(client)
	return &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: served,
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}, kube.Classify(err)
}

func title(c *chart.Chart) string { return c.Name() + " " + c.Metadata.Version }
