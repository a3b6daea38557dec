package helm

import (
	"context"
	"io"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// Contents fetches the chart, and renders it and its hooks without a cluster. A local chart has no archive.
func (r *Release) Contents(ctx context.Context, kubernetesVersion string) (archive []byte, objects []*unstructured.Unstructured, err error) {
	draft, mask, err := r.draft(ctx, kubernetesVersion)
	if err != nil {
		return nil, nil, err
	}
	text := draft.Manifest
	for _, hook := range draft.Hooks {
		if !slices.Equal(hook.Events, []release.HookEvent{release.HookTest}) {
			text += "\n---\n" + hook.Manifest
		}
	}
	objects, err = kube.Parse("the chart's manifest", text)
	r.fetching.Lock()
	defer r.fetching.Unlock()
	return r.archive, objects, mask.Err(err)
}

// fromBundle finds the chart by what was asked for, so a range means the version that it meant when the bundle was made.
func (c Chart) fromBundle(_ context.Context, downloads *download.Client) ([]byte, error) {
	archive, _, err := downloads.Carried.Read(c.String())
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(archive, maxChartBytes))
}
