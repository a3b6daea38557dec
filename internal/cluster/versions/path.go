package versions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// A Hop is one run of `up`, which changes the version of one component.
type Hop struct {
	From config.Choice `json:"from"`
	To   config.Choice `json:"to"`
}

// Component is the one that changes.
func (h Hop) Component() config.Component {
	for _, component := range config.Components() {
		if h.From.Of(component) != h.To.Of(component) {
			return component
		}
	}
	return config.ComponentKubernetes
}

func (h Hop) String() string {
	component := h.Component()
	return fmt.Sprintf("%s %s to %s", component, h.From.Of(component), h.To.Of(component))
}

// An Offer is what one component can go to.
type Offer struct {
	// Source says who has listed them.
	Source Source
	// Advisable may be taken unasked. Listed is all of a chart's index, if that was read.
	Advisable, Listed []config.ChartRelease
	// TooNew is the newest release of which the catalogue cannot say what it fits, or "".
	TooNew string
}

// A Source is where the versions on offer come from.
type Source string

// The sources. A component that has none is not bootstrap's to upgrade.
const (
	FromPublisher Source = "publisher"
	FromCatalogue Source = "catalogue"
	FromCloud     Source = "cloud"
)

// A Planner finds the way of one cluster. It has no rules of its own for what fits, and asks those of `up`.
type Planner struct {
	Cluster   *config.Cluster
	Installed config.Installed
	// At has the versions of the components that the cluster has.
	At     config.Choice
	Offers map[config.Component]Offer
	// Unfinished is the hop that an earlier run has begun, or nil.
	Unfinished *HopRecord
	// Unread is why the cluster did not answer in the middle of that hop, or nil. At is then where the hop began.
	Unread error
}

// hopOrder settles which of several equally short paths is taken. Kubernetes comes last, so that it meets charts that know it.
func hopOrder() []config.Component {
	return []config.Component{config.ComponentCertManager, config.ComponentRancher, config.ComponentKubernetes}
}

// Moves reports whether a component is bootstrap's to upgrade in this cluster.
func (p *Planner) Moves(component config.Component) bool { return p.Offers[component].Source != "" }

// Path returns the fewest hops to the newest set that fits. If any version is named, it goes to those versions,
// and moves the other components only as far as that takes.
func (p *Planner) Path(from, named config.Choice) ([]Hop, error) {
	s := &search{Planner: p, candidates: map[config.Component][]config.ChartRelease{}}
	var goal config.Choice
	for _, component := range config.Components() {
		s.candidates[component] = p.Offers[component].Advisable
		if typed := named.Of(component); typed != "" && p.Moves(component) {
			target, err := s.aimAt(component, from.Of(component), typed)
			if err != nil {
				return nil, fail.Hint(fmt.Errorf("%s: %w", component.Flag(), err), "%s", fail.HintOf(err))
			}
			goal = goal.With(component, target)
		}
	}
	reached, before := s.explore(from)
	end := slices.MaxFunc(reached, compareSets)
	if named != (config.Choice{}) {
		i := slices.IndexFunc(reached, func(set config.Choice) bool { return len(lacking(set, goal)) == 0 })
		if i < 0 {
			return nil, s.errNoPath(reached, goal)
		}
		end = reached[i]
	}
	var path []Hop
	for ; end != from; end = before[end] {
		path = append(path, Hop{before[end], end})
	}
	slices.Reverse(path)
	return path, nil
}

// Obstacles says what keeps each component from a newer version that is on offer.
func (p *Planner) Obstacles(at config.Choice) (all []string) {
	for _, component := range config.Components() {
		s := &search{Planner: p, candidates: map[config.Component][]config.ChartRelease{component: p.Offers[component].Advisable}}
		if next, obstacle := s.next(at, component); len(next) == 0 && obstacle != nil {
			all = append(all, fmt.Sprintf("%s goes no further than %s: %v", component, at.Of(component), obstacle))
		}
		if tooNew := p.Offers[component].TooNew; tooNew != "" && config.CompareVersions(tooNew, at.Of(component)) > 0 {
			all = append(all, fmt.Sprintf("%s %s is published, and this bootstrap does not know what it fits. "+
				"Install a newer bootstrap, or name it with %s", component, tooNew, component.Flag()))
		}
	}
	return all
}

// compareSets puts Rancher first, since it is what faces the network.
func compareSets(a, b config.Choice) int {
	by := func(component config.Component) int {
		if a.Of(component) == b.Of(component) {
			return 0
		}
		return config.CompareVersions(a.Of(component), b.Of(component))
	}
	return cmp.Or(by(config.ComponentRancher), by(config.ComponentKubernetes), by(config.ComponentCertManager))
}

func lacking(set, goal config.Choice) []config.Component {
	return slices.DeleteFunc(config.Components(), func(c config.Component) bool { return goal.Of(c) == "" || goal.Of(c) == set.Of(c) })
}

// A search is one question to a Planner.
type search struct {
	*Planner
	candidates map[config.Component][]config.ChartRelease
}

// aimAt returns the release that a flag names, and drops the candidates beyond it.
func (s *search) aimAt(component config.Component, running, typed string) (string, error) {
	target, err := s.resolve(component, running, typed)
	if err != nil {
		return "", err
	}
	if config.CompareVersions(target, running) < 0 {
		return "", fail.Hint(fmt.Errorf("the cluster has %s %s, and %s would be a downgrade", component, running, typed),
			"Name a newer version. To go back, restore a backup.")
	}
	older := slices.DeleteFunc(slices.Clone(s.candidates[component]), func(r config.ChartRelease) bool {
		return config.CompareVersions(r.Version, target) >= 0
	})
	s.candidates[component] = append(older, s.release(component, target))
	return target, nil
}

func (s *search) resolve(component config.Component, running, typed string) (string, error) {
	v, err := config.ParseVersion(typed)
	if err != nil {
		return "", err
	}
	offer := s.Offers[component]
	newer := slices.DeleteFunc(newestFirst(offer.Advisable), func(r config.ChartRelease) bool {
		return !config.Covers(typed, r.Version) || !isNewer(r.Version, running)
	})
	switch {
	case len(newer) > 0 && (!v.HasPatch || !config.Covers(typed, running)):
		return newer[0].Version, nil
	case config.Covers(typed, running):
		return running, nil
	case config.CompareVersions(v.String(), running) < 0:
		return v.String(), nil // a downgrade, which the caller refuses
	case offer.Source == FromCloud:
		if typed = v.String(); !v.HasPatch {
			typed = v.MajorMinor()
		}
		_, err := cloud.PickVersion(typed, versionsOf(offer.Listed))
		return typed, fail.Hint(err, "`bootstrap versions` shows the newest that it does.")
	case !v.HasPatch:
		return "", fail.Hint(fmt.Errorf("no release of %s %s is known", component, typed),
			"Name the release in full. `bootstrap versions` shows the newest that is known.")
	}
	full, err := s.Cluster.FullVersion(component, v)
	if err != nil || component == config.ComponentKubernetes {
		return full, err
	}
	key, _ := component.MarshalText()
	return full, requireOffered(helm.Chart{Name: component.ChartName(), Repository: s.chart(component).Repository, Version: full},
		string(key), offer.Listed)
}

func (p *Planner) chart(component config.Component) config.Chart {
	if component == config.ComponentRancher {
		return p.Cluster.Rancher.Chart
	}
	return p.Cluster.CertManager
}

// release finds what a version's chart says of itself.
func (p *Planner) release(component config.Component, version string) config.ChartRelease {
	found := config.ChartRelease{Version: version}
	if i := slices.IndexFunc(p.Offers[component].Listed, func(r config.ChartRelease) bool { return r.Version == version }); i >= 0 {
		found = p.Offers[component].Listed[i]
	}
	return found
}

// isNewer knows that a cloud's 1.36.0-gke.1 is 1.36, and no pre-release of it.
func isNewer(version, running string) bool {
	return config.CompareVersions(version, running) > 0 && !config.Covers(version, running)
}

func newestFirst(releases []config.ChartRelease) []config.ChartRelease {
	return slices.SortedFunc(slices.Values(releases), func(a, b config.ChartRelease) int { return config.CompareVersions(b.Version, a.Version) })
}

func versionsOf(releases []config.ChartRelease) (versions []string) {
	for _, release := range releases {
		versions = append(versions, release.Version)
	}
	return versions
}

// explore goes breadth first, so reached has the nearest sets first. before holds where each was reached from.
func (s *search) explore(from config.Choice) (reached []config.Choice, before map[config.Choice]config.Choice) {
	reached, before = []config.Choice{from}, map[config.Choice]config.Choice{}
	for i := 0; i < len(reached); i++ {
		for _, component := range hopOrder() {
			sets, _ := s.next(reached[i], component)
			for _, set := range sets {
				if _, seen := before[set]; !seen {
					reached, before[set] = append(reached, set), reached[i]
				}
			}
		}
	}
	return reached, before
}

// next returns the sets that one hop of a component leads to: the newest that is accepted of its own minor version,
// and of the next. obstacle is what speaks against the nearest release that is refused.
func (s *search) next(at config.Choice, component config.Component) (sets []config.Choice, obstacle error) {
	if len(s.candidates[component]) == 0 {
		return nil, nil
	}
	running := at.Of(component)
	own := config.KnownVersion(running).Minor()
	byMinor := map[uint64][]string{}
	for _, release := range s.candidates[component] {
		if isNewer(release.Version, running) {
			minor := config.KnownVersion(release.Version).Minor()
			byMinor[minor] = append(byMinor[minor], release.Version)
		}
	}
	for _, minor := range []uint64{own, own + 1} {
		slices.SortFunc(byMinor[minor], func(a, b string) int { return config.CompareVersions(b, a) })
		for _, version := range byMinor[minor] {
			err := s.check(Hop{at, at.With(component, version)})
			if obstacle = cmp.Or(obstacle, err); err == nil {
				sets = append(sets, at.With(component, version))
				break
			}
		}
		// `up` knows only the catalogue's newest patch, and Rancher wants its very newest before another minor version.
		if component == config.ComponentRancher && len(sets) > 0 {
			break
		}
	}
	if len(sets) == 0 && obstacle == nil && len(byMinor) > 0 {
		obstacle = fmt.Errorf("no release of %d.%d is on offer, and a minor version cannot be skipped", config.KnownVersion(running).Major(), own+1)
	}
	return sets, obstacle
}

// check returns the first thing that `up` would have against a hop, or that a chart says against itself.
func (p *Planner) check(hop Hop) error {
	installed := p.Installed
	if rancher := hop.From.Rancher; rancher != "" && rancher != installed.Rancher {
		installed.RancherKubeVersion = p.release(config.ComponentRancher, rancher).KubeVersion
	}
	errs := []error{p.Cluster.CheckHop(installed, hop.From, hop.To)}
	switch component, from, to := hop.Component(), hop.From.Kubernetes, hop.To.Kubernetes; {
	case component != config.ComponentKubernetes:
		if release := p.release(component, hop.To.Of(component)); !release.RunsOn(to) {
			errs = append(errs, fmt.Errorf("%s %s needs Kubernetes %s, not %s", component, release.Version, release.KubeVersion, to))
		}
	case p.Cluster.InCloud():
		errs = append(errs, cloud.CheckVersionPath(from, to))
	default:
		errs = append(errs, engine.CheckVersionPath("the cluster", from, to))
		if checker, has := driverOf(p.Cluster).(engine.PathChecker); has {
			errs = append(errs, checker.CheckPath(from, to))
		}
	}
	return cmp.Or(fail.Split(errors.Join(errs...))...)
}

// errNoPath names what stops the first component that does not get there.
func (s *search) errNoPath(reached []config.Choice, goal config.Choice) error {
	end := slices.MaxFunc(reached, func(a, b config.Choice) int {
		return cmp.Or(len(lacking(b, goal))-len(lacking(a, goal)), compareSets(a, b))
	})
	component := lacking(end, goal)[0]
	_, obstacle := s.next(end, component)
	return fail.Hint(fmt.Errorf("no path leads to %s %s, and it gets as far as %s: %w", component, goal.Of(component), end.Of(component),
		cmp.Or(obstacle, errors.New("the named versions do not fit each other"))),
		"Name versions that fit each other, or none. `bootstrap versions` shows the newest set.")
}

// Asked returns the versions that `up` is to be given for a set, whatever the file says. kubernetesMoves is for a hop of that.
func (p *Planner) Asked(set config.Choice, kubernetesMoves bool) config.Choice {
	switch c := p.Cluster; {
	case c.OnNodes() || kubernetesMoves:
	case c.InCloud() && c.Platform().Kubernetes != "":
		set.Kubernetes = cloud.Minor(set.Kubernetes) // the cloud may install a patch at any time
	default:
		set.Kubernetes = ""
	}
	return set
}
