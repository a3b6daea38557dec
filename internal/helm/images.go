package helm

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// Images fetches the chart, and returns the images of its workloads as far as they show without a cluster.
func (r *Release) Images(ctx context.Context, kubernetesVersion string) ([]string, error) {
	draft, mask, err := r.draft(ctx, kubernetesVersion)
	if err != nil {
		return nil, err
	}
	objects, err := kube.Parse("the chart's manifest", draft.Manifest)
	var images []string
	for _, use := range kube.ImagesIn(objects) {
		images = append(images, use.Image)
	}
	return slices.Compact(images), mask.Err(err)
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
