package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// PlannerFor reads what a cluster has, and what is on offer for it. It returns nil for one that has not been built.
func (p *Publishers) PlannerFor(ctx context.Context, t *cluster.Target) (*Planner, error) {
	record, err := readHopRecord(t.State)
	if err != nil {
		return nil, err
	}
	planner := &Planner{Cluster: t.Cluster, Offers: map[config.Component]Offer{}}
	switch built, err := planner.read(ctx, t); {
	case err != nil && record != nil && ctx.Err() == nil:
		// The hop may be what keeps the API down, and finishing it the repair.
		planner.At, planner.Unfinished, planner.Unread = record.From, record, err
	case err != nil || !built:
		return nil, err
	case record != nil && (planner.IsAt(record.From) || planner.IsAt(record.To)):
		planner.Unfinished = record
	}
	// `up` too takes the catalogue's versions where a mirror may lack the newest.
	mayAsk := !t.Mirrored() && mayGoOnline(ctx, t)
	if t.Engine != nil {
		var newest []string
		if mayAsk {
			newest = p.newestReleases(ctx, t.Cluster)
		}
		planner.Offers[config.ComponentKubernetes] = EngineOffer(t.EngineRules, newest)
	}
	for _, component := range []config.Component{config.ComponentRancher, config.ComponentCertManager} {
		if planner.At.Of(component) == "" {
			continue
		}
		var listed []config.ChartRelease
		if chart, known := repositoryOf(t, component); mayAsk && known {
			listed = p.index(ctx, helm.Chart{Name: component.ChartName(), Repository: chart.Repository}, chart.RepositoryCAFile,
				noNewestPatch(component.ChartName()))
		}
		planner.Offers[component] = ChartOffer(component, listed)
	}
	return planner, nil
}

// IsAt reports whether the cluster has a set of versions. A cloud's patches are its own affair.
func (p *Planner) IsAt(set config.Choice) bool {
	if p.Cluster.InCloud() && cloud.Minor(set.Kubernetes) == cloud.Minor(p.At.Kubernetes) || p.Cluster.Provider == config.ProviderExisting {
		set.Kubernetes = p.At.Kubernetes
	}
	return set == p.At
}

func (p *Planner) read(ctx context.Context, t *cluster.Target) (built bool, err error) {
	switch {
	case t.Engine != nil:
		if identity, err := t.Engine.Identity(ctx); identity == nil {
			return false, err
		}
		stored, storedErr := t.Engine.Version(ctx)
		seen, err := cluster.PinsIn(t.State) // the command has just brought it up to date
		if err := cmp.Or(storedErr, err); err != nil {
			return false, err
		}
		p.At.Kubernetes = cmp.Or(seen.Kubernetes, stored)
	case t.Hosted != nil:
		running, offered, err := t.Hosted.Versions(ctx)
		if err != nil || running == "" {
			return false, err
		}
		p.At.Kubernetes, p.Offers[config.ComponentKubernetes] = running, CloudOffer(t.Cluster, offered)
	}
	answering, cancel := context.WithTimeout(ctx, provider.AnswerTime)
	defer cancel()
	if p.Installed, err = Installed(answering, t); err != nil {
		return false, fail.Hint(fmt.Errorf("cannot read the cluster's versions: %w", err), "%s",
			cmp.Or(fail.HintOf(err), "`bootstrap status` shows what is down."))
	}
	p.At.Kubernetes, p.At.CertManager = cmp.Or(p.At.Kubernetes, p.Installed.Platform.Kubernetes), p.Installed.CertManager
	if t.Rancher != nil {
		p.At.Rancher = p.Installed.Rancher
	}
	return true, checkSet(p.At)
}

// checkSet lets the planner take every version for one.
func checkSet(set config.Choice) error {
	var errs []error
	for _, component := range config.Components() {
		if version := set.Of(component); version != "" || component == config.ComponentKubernetes {
			if _, err := config.ParseVersion(version); err != nil || strings.HasSuffix(version, "x") || strings.HasPrefix(version, "V") {
				errs = append(errs, fail.Hint(fmt.Errorf("%s has the version %q, which cannot be compared", component, version),
					"Change its version with `bootstrap up`."))
			}
		}
	}
	return errors.Join(errs...)
}

// repositoryOf is not known for an add-on that has a repository of its own.
func repositoryOf(t *cluster.Target, component config.Component) (chart config.Chart, known bool) {
	if component == config.ComponentRancher {
		return t.Rancher.Chart, true
	}
	_, with := wantsCertManager(t)
	chart = t.CertManager
	chart.RepositoryCAFile = certManagerCAFile(t)
	return chart, with.Get("repository").IsZero()
}

func (p *Publishers) newestReleases(ctx context.Context, c *config.Cluster) []string {
	publisher, publishes := driverOf(c).(engine.Publisher)
	if !publishes {
		return nil
	}
	return askOnce(ctx, p, c.Provider, noNewestPatch(strings.ToUpper(c.Provider)), func(ctx context.Context) ([]string, error) {
		return publisher.NewestReleases(ctx, p.Downloads)
	})
}

// ChartOffer takes the releases of a chart's index, or none if that was not read.
func ChartOffer(component config.Component, listed []config.ChartRelease) Offer {
	offer := Offer{Source: FromPublisher, Listed: listed}
	if len(listed) == 0 {
		offer.Source = FromCatalogue
	}
	offer.Advisable, offer.TooNew = component.Advisable(listed)
	return offer
}

// EngineOffer takes the publisher's newest release of each minor version, or none if it was not asked.
// The catalogue's older patches stay on offer, since a path may need one as a step.
func EngineOffer(rules *config.EngineRules, newest []string) Offer {
	offer, known := Offer{Source: FromCatalogue}, rules.Versions().Releases
	releases := slices.Clone(known)
	for _, release := range newest {
		offer.Source = FromPublisher
		if rules.Newest([]string{release}) == "" {
			continue // a candidate, or one that needs a subscription
		}
		if config.KnownVersion(release).Minor() > config.KnownVersion(known[0]).Minor() {
			if offer.TooNew == "" || config.CompareVersions(release, offer.TooNew) > 0 {
				offer.TooNew = release
			}
			continue
		}
		releases = append(slices.DeleteFunc(releases, func(other string) bool {
			return cloud.Minor(other) == cloud.Minor(release) && config.CompareVersions(other, release) >= 0
		}), release)
	}
	for _, release := range releases {
		offer.Advisable = append(offer.Advisable, config.ChartRelease{Version: release})
	}
	return offer
}

// CloudOffer has one release for each minor version: the bare one, which leaves the patch to the cloud, or the file's.
func CloudOffer(c *config.Cluster, offered []string) Offer {
	offer := Offer{Source: FromCloud}
	for _, version := range offered {
		release := config.ChartRelease{Version: cloud.Minor(version)}
		if stated := c.Platform().Kubernetes; stated != "" && cloud.Minor(stated) == release.Version {
			release.Version = stated
		}
		if offer.Listed = append(offer.Listed, config.ChartRelease{Version: version}); !slices.Contains(offer.Advisable, release) {
			offer.Advisable = append(offer.Advisable, release)
		}
	}
	return offer
}
