package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// A hop changes the version of one component. This file has what the planner of `upgrade` needs of the catalogue.

// CheckHop says what Load and CheckUpgrade would have against taking a cluster from one set of versions to another.
// The way of Kubernetes itself is the provider's to check. installed gives what the two sets do not.
func (c *Cluster) CheckHop(installed Installed, from, to Choice) error {
	next := *c
	next.Open, next.Rancher, next.CertManager.Version = OpenVersions{}, nil, to.CertManager
	if to.Rancher != "" {
		next.Rancher = &Rancher{Chart: Chart{Version: to.Rancher}}
	}
	moves := from.Kubernetes != to.Kubernetes
	if moves || c.OnNodes() {
		next.EngineVersion, next.KubernetesVersion = to.Kubernetes, to.Kubernetes
	}
	// A Rancher that is not configured still limits Kubernetes.
	installed.Rancher, installed.CertManager = cmp.Or(from.Rancher, installed.Rancher), from.CertManager
	runsOn := []string{to.Kubernetes}
	if !c.OnNodes() {
		installed.Platform.Kubernetes = from.Kubernetes
	}
	if c.Provider == ProviderExisting && c.KubernetesVersion != "" {
		runsOn = append(runsOn, c.KubernetesVersion) // Load goes by this one
	}
	errs := []error{next.CheckUpgrade(installed)}
	for _, chart := range []Component{ComponentRancher, ComponentCertManager} {
		version := to.Of(chart)
		if version == "" || !moves && version == from.Of(chart) {
			continue
		}
		for _, kubernetes := range runsOn {
			errs = append(errs, chart.chart().checkFit(chart.String(), version, kubernetes, cmp.Or(c.EngineRules, installed.Platform.Engine)))
		}
	}
	return errors.Join(errs...)
}

// RunsOn reports whether the chart's own kubeVersion allows a version of Kubernetes.
func (r ChartRelease) RunsOn(kubernetes string) bool {
	return allows(r.KubeVersion, KnownVersion(kubernetes))
}

// Advisable returns those of a chart's releases that may be taken unasked. With none on offer, they are the catalogue's.
// It also returns the newest release that is too new for the catalogue to say what it runs on, or "".
func (c Component) Advisable(offered []ChartRelease) (advisable []ChartRelease, tooNew string) {
	known := c.chart()
	if len(offered) == 0 {
		for _, line := range known.Lines {
			offered = append(offered, ChartRelease{Version: line.Pick})
		}
	}
	newest := span{Newest: known.Lines[0].From}
	for _, release := range offered {
		v, err := ParseVersion(release.Version)
		if err != nil || strings.TrimPrefix(release.Version, "v") != v.Release().String() {
			continue // a pre-release, a hotfix, or no version at all
		}
		release.Version = known.prefix() + v.String()
		_, listed := known.line(v)
		switch {
		case newest.endsBefore(v):
			if tooNew == "" || CompareVersions(release.Version, tooNew) > 0 {
				tooNew = release.Version
			}
		case c == ComponentRancher && listed && !sameMinor(release.Version, newest.Newest) &&
			v.GreaterThan(KnownVersion(known.newestOf(v.Major(), v.Minor())).Version):
			// Once the next minor version is out, a patch needs a subscription, even if this repository has it.
		default:
			advisable = append(advisable, release)
		}
	}
	return advisable, tooNew
}

// FullVersion returns the name of the release that a version with a patch stands for.
func (c *Cluster) FullVersion(of Component, v Version) (string, error) {
	switch {
	case of != ComponentKubernetes:
		return of.chart().prefix() + v.String(), nil
	case c.OnNodes():
		return c.EngineRules.release(v)
	}
	return v.String(), nil
}

// CheckImageFollows refuses values that would leave Rancher's image behind in an upgrade of its chart.
func (c *Cluster) CheckImageFollows() error {
	values := cmp.Or(c.Rancher, &Rancher{}).Values.root
	tags := []*tree.Node{values.Get("rancherImageTag"), values.Get("image", "tag")}
	if i := slices.IndexFunc(tags, func(tag *tree.Node) bool { return trimmed(tag) != "" }); i >= 0 {
		return fail.Hint(fmt.Errorf("%s: this tag would keep Rancher's image as it is, whatever the chart's version", tags[i].At),
			"Remove it and run `bootstrap up`, so that the image follows the chart.")
	}
	return nil
}

// applyAsked lays Process.Asked over a cluster's keys.
func (l *loader) applyAsked(name string, cluster *tree.Node) *tree.Node {
	for _, component := range Components() {
		if version := l.process.Asked[name].Of(component); version != "" {
			cluster = tree.Merge(cluster, tree.Nest(tree.Text(l.flagPosition("the upgrade of "+name), version), component.path()...))
		}
	}
	return cluster
}

// TakeVersions removes the version flags from the input, and returns what they name.
func (in *Input) TakeVersions() (named Choice, _ error) {
	for _, component := range Components() {
		values := in.Variables[component.Variable()]
		if len(values) == 0 {
			continue
		}
		// An empty one is refused too: it is what an unset variable gives, and would mean the newest.
		text := strings.TrimSpace(values[len(values)-1])
		if _, err := ParseVersion(text); err != nil {
			return named, fail.Hint(fmt.Errorf("%s: %w", component.Flag(), err), "%s", fail.HintOf(err))
		}
		named = named.With(component, text)
		delete(in.Variables, component.Variable())
	}
	return named, nil
}
