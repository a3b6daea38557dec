package helm

import (
	"context"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// Images fetches the chart, and returns the images of its workloads as far as they show without a cluster.
func (r *Release) Images(ctx context.Context, kubernetesVersion string) ([]string, error) {
	draft, mask, err := r.draft(ctx, kubernetesVersion)
	if err != nil {
		return nil, err
	}
	objects, err := kube.Parse("the chart's manifest", draft.Manifest)
	images := map[string]bool{}
	for _, obj := range objects {
		for _, field := range []string{"initContainers", "containers"} {
			containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "spec", field)
			for _, container := range containers {
				fields, _ := container.(map[string]any)
				if image, named := fields["image"].(string); named {
					images[image] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(images)), mask.Err(err)
}

// draft renders a first revision without a cluster. The mask keeps the values out of errors.
func (r *Release) draft(ctx context.Context, kubernetesVersion string) (*release.Release, *kube.Mask, error) {
	loaded, err := r.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	values, err := r.values()
	if err != nil {
		return nil, nil, err
	}
	version, err := chartutil.ParseKubeVersion(kubernetesVersion)
	if err != nil {
		return nil, nil, err
	}
	capable, mask := chartutil.DefaultCapabilities.Copy(), kube.NewMask()
	capable.KubeVersion = *version
	mask.AddValues(values)
	draft := &release.Release{Chart: loaded, Config: values}
	options := chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	if err := renderInto(draft, engine.Engine{}, options, capable); err != nil {
		return nil, nil, mask.Err(err)
	}
	return draft, mask, nil
}
