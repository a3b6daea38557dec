package versions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// lookupTimeout is what a network that drops the request costs. A cluster's lookups run side by side.
const lookupTimeout = 5 * time.Second

// An offerer lists the versions that can be installed. With none on offer, the catalogue's are taken.
type offerer interface {
	releases(ctx context.Context, c *config.Cluster) []string
	charts(ctx context.Context, name string, chart config.Chart) []config.ChartRelease
}

// noOffers is for a cluster that may not ask, or need not.
type noOffers struct{}

func (noOffers) releases(context.Context, *config.Cluster) []string { return nil }

func (noOffers) charts(context.Context, string, config.Chart) []config.ChartRelease { return nil }

// Publishers asks for an engine's newest release and reads the charts' indexes, each once for all the clusters of a command.
type Publishers struct {
	Downloads *download.Client
	// Warn is told of a lookup that has failed.
	Warn func(warnings ...string)

	answers sync.Map
}

// askOnce returns the zero value if the publisher does not answer.
func askOnce[T any](ctx context.Context, p *Publishers, key, otherwise string, ask func(context.Context) (T, error)) T {
	answer, _ := p.answers.LoadOrStore(key, sync.OnceValue(func() T {
		// The download's progress and retries are of no interest, since the run does not depend on it.
		quiet, cancel := context.WithTimeout(step.WithSink(ctx, func(step.Event) {}), lookupTimeout)
		defer cancel()
		answer, err := ask(quiet)
		if err != nil && ctx.Err() == nil {
			p.Warn(fmt.Sprintf("%s: %v", otherwise, err))
		}
		return answer
	}))
	return answer.(func() T)()
}

// publisherOf is for a cluster whose Kubernetes is open, which only an engine that is a Publisher allows.
func publisherOf(c *config.Cluster) engine.Publisher {
	publisher, _ := driverOf(c).(engine.Publisher)
	return publisher
}

// driverOf is for what an engine can say without reaching the machines.
func driverOf(c *config.Cluster) engine.Driver {
	p, _ := registry.Find(registry.Engines(), c.Provider)
	return p.New(engine.Machines{Cluster: c})
}

func (p *Publishers) releases(ctx context.Context, c *config.Cluster) []string {
	minor, _, _ := strings.Cut(strings.TrimPrefix(c.KubernetesVersion, "v1."), ".")
	ask := func(ctx context.Context) (string, error) { return publisherOf(c).NewestRelease(ctx, p.Downloads) }
	return []string{askOnce(ctx, p, c.Provider+" "+minor, noNewestPatch(strings.ToUpper(c.Provider)), ask)}
}

func (p *Publishers) charts(ctx context.Context, name string, chart config.Chart) []config.ChartRelease {
	return p.index(ctx, helm.Chart{Name: name, Repository: chart.Repository}, chart.RepositoryCAFile, noNewestPatch(name))
}

func noNewestPatch(of string) string {
	return "the newest patch of " + of + " is not known, so the catalogue's is taken"
}

func (p *Publishers) index(ctx context.Context, source helm.Chart, caFile config.Path, otherwise string) []config.ChartRelease {
	// Clusters that trust different roots may get different answers.
	key := source.Repository + " " + source.Name + " " + string(caFile)
	return askOnce(ctx, p, key, otherwise, func(ctx context.Context) ([]config.ChartRelease, error) {
		downloads, err := p.Downloads.TrustingKey(config.RepositoryCAKey, caFile)
		if err != nil {
			return nil, err
		}
		return source.Releases(ctx, downloads)
	})
}

// bundleOffers offers what a bundle holds, unless it holds the catalogue's version. An earlier bootstrap may have made it.
type bundleOffers struct{ *bundle.Bundle }

func (b bundleOffers) releases(_ context.Context, c *config.Cluster) []string {
	if held := publisherOf(c).ReleasesIn(b.Bundle); !slices.Contains(held, c.EngineVersion) {
		return held
	}
	return nil
}

func (b bundleOffers) charts(_ context.Context, name string, chart config.Chart) (held []config.ChartRelease) {
	for _, file := range b.Files {
		if words := strings.Fields(file.Name); len(words) > 2 {
			if file.Name == (helm.Chart{Name: name, Repository: chart.Repository, Version: words[2]}).String() {
				held = append(held, config.ChartRelease{Version: words[2]})
			}
		}
	}
	if slices.Contains(held, config.ChartRelease{Version: chart.Version}) {
		return nil
	}
	return held
}
