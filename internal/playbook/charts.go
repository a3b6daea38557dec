package playbook

import (
	"context"
	"errors"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/addon"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// checkRepositoryCAs reads the files whether or not a step of this run downloads the chart.
func (t *Playbook) checkRepositoryCAs() error {
	_, err := t.Downloads.TrustingKey("cert_manager."+config.RepositoryCAKey, t.CertManager.RepositoryCAFile)
	if t.Rancher == nil {
		return err
	}
	_, rancherErr := t.Downloads.TrustingKey("rancher."+config.RepositoryCAKey, t.Rancher.RepositoryCAFile)
	return errors.Join(err, rancherErr)
}

// chartsGroup has cert-manager upgraded before Rancher.
const chartsGroup = "charts"

// release lays the user's values over ours, for a chart that is named like its release.
func (b *builder) release(namespace, name string, chart config.Chart, ours any) (*helm.Release, error) {
	base, err := config.SettingsFrom(ours)
	if err != nil {
		return nil, err
	}
	downloads, err := b.Downloads.TrustingKey(config.RepositoryCAKey, chart.RepositoryCAFile)
	if err != nil {
		return nil, err
	}
	plain, err := chart.Values.Over(base)
	source := helm.Chart{Name: name, Repository: chart.Repository, Version: chart.Version}
	release := &helm.Release{API: b.API, Downloads: downloads, Namespace: namespace, Name: name, Chart: source,
		Values: plain, Secret: chart.Values.SecretKeys(), Wait: true}
	b.makes(name, source.String(), bundle.KindChart, func(ctx context.Context, kubernetesVersion string) (addon.Contents, error) {
		archive, objects, err := release.Contents(ctx, kubernetesVersion)
		return addon.Contents{Name: source.String(), Download: archive, Objects: objects}, err
	})
	return release, err
}

// installs is the task of a release. While a cluster is first built, it may fetch the chart and have the workers pull its images.
func (b *builder) installs(e entry, release *helm.Release) []step.Task {
	if b.kept != nil && release.Name == rancher.Release {
		b.kept.keep(release)
	}
	tasks := e.one(step.New(release))
	if b.Engine == nil {
		return tasks
	}
	b.backUpBeforeUpgrade(release)
	tasks[0].MaxPollInterval = 500 * time.Millisecond
	// With a bundle, a pull could start before the image is loaded, and go to the internet.
	if driver, can := b.Engine.Driver.(engine.Prefetcher); can && b.Bundle == nil {
		tasks[0].Prefetch = func(ctx context.Context, _ <-chan step.Key) {
			driver.PullOnWorkers(ctx, func(ctx context.Context) ([]string, error) { return release.Images(ctx, b.KubernetesVersion) })
		}
	}
	return tasks
}

// mirroredCertManager is the cert_manager key, with the mirror's images under the user's values.
func (b *builder) mirroredCertManager() config.Chart {
	chart := b.CertManager
	if prefix := imagePrefix(b.Cluster); prefix != "" {
		images, _ := config.SettingsFrom(certmanager.ImagesAt(prefix)) // text always encodes
		chart.Values = images.Merge(chart.Values)
	}
	return chart
}

// imagePrefix is the mirror at which a cluster's images must be named, or "".
func imagePrefix(c *config.Cluster) string {
	if p, found := registry.Find(registry.Engines(), c.Provider); found && p.Plain().Traits().NamesMirror {
		return c.Registry.Prefix()
	}
	return ""
}
