package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// loadClusters returns what is selected.
func (l *loader) loadClusters(root *tree.Node, doc *document) (clusters []*Cluster, fleets []*Fleet, names []string) {
	o := l.readOutline(root, doc)
	if o == nil || !l.selectClusters(o, doc) {
		return nil, nil, nil
	}
	l.eachSelected(o, func(s *slot) {
		if c := l.clusterOf(s); c != nil && s.exists() {
			clusters = append(clusters, c)
		}
	})
	l.eachSelected(o, func(s *slot) { l.resolveImport(o, s) })
	l.checkAcrossClusters(clusters)
	l.input = &inputTrees{root, o, l.process, l.in.Path(l.process.Dir)}
	return clusters, o.selectedFleets(), o.clusterNames()
}

// eachSelected leaves a fleet at the first member that has a problem, which the others would repeat.
func (l *loader) eachSelected(o *outline, visit func(*slot)) {
	for _, d := range o.declarations {
		faults, items := l.faults, l.items
		for _, s := range d.slots {
			if !s.selected || l.Full() || l.faults > faults || !l.repeat(d.At, l.items-items) {
				continue
			}
			// The limit on list items counts a fleet once.
			l.items = items
			visit(s)
		}
	}
}

// clusterOf returns nil for a cluster that cannot be checked any further.
func (l *loader) clusterOf(s *slot) *Cluster {
	if !s.loaded {
		l.current = s
		s.cluster, s.loaded = l.loadCluster(s), true
		l.current = nil
	}
	return s.cluster
}

func (l *loader) loadCluster(s *slot) *Cluster {
	c := &Cluster{Name: s.name, Provider: s.provider, Fleet: s.fleet, Number: s.number, Environment: s.environment.public(), Untouched: s.untouched}
	l.enclosing = origin{at: s.At, name: "cluster " + s.declaration.name}
	l.checkName(s, &c.Name)
	if s.keys.Kind != tree.Map {
		l.Add(s.At.Errorf("Indent the cluster's keys, such as nodes, below its name.", "cluster %s: expected %s, found %s", s.Key, tree.Map, s.keys.Kind))
		return nil
	}
	if l.isStrayKey(s) {
		l.Add(s.At.Errorf("Indent it, and its own keys, under a cluster's name.", "%s is a key of a cluster, but it stands where a cluster's name does", s.Key))
		return nil
	}
	if s.defaults != nil && !l.takeEngine(s, c) || !l.checkProvider(s) {
		return nil
	}
	c.EngineRules = l.process.Providers.engine(c.Provider)
	cloud := l.process.Providers.cloud(c.Provider)
	n := l.ownPart(s, l.knownKeys(s.keys))
	if c.Untouched {
		l.into(c, only(n, "import_to"), "")
		if cloud != nil {
			l.into(c, only(n, "location"), "")
		}
		return c
	}
	r := &resolver{loader: l, slot: s, c: c, cloud: cloud}
	s.stated = r.applyVariables(switchRancher(n), l.variablesFor(s))
	r.tree = l.applyAsked(s.name, s.stated)
	l.trees = append(l.trees, r.tree)
	l.into(c, r.tree.Without(l.process.Providers.cloudNames()...), "")
	if c.AddonsOwner != "" && !clusterName().MatchString(c.AddonsOwner) {
		l.reject(&c.AddonsOwner, "Use up to 63 lower-case letters and digits, with - _ or . between them.",
			"%+q cannot be the name of an owner", c.AddonsOwner)
	}
	r.resolve()
	if l.in.drill != nil {
		l.in.drill.apply(c)
	}
	return c
}

// takeEngine gives a cluster that names no engine the chosen one, with the file's defaults for it.
func (l *loader) takeEngine(s *slot, c *Cluster) bool {
	engine, pickedBy, settled := l.chooseEngine(s, l.variablesFor(s))
	if engine == "" {
		return false
	}
	s.provider, c.Provider, c.EngineAssumed, c.EnginePickedBy = engine, engine, !settled, pickedBy
	base := s.defaults.byProvider[engine]
	s.inherit(base)
	return base == nil || l.repeat(s.At, weight(base))
}

func (l *loader) checkName(s *slot, name *string) {
	l.origins[name], l.remarks[name] = origin{at: s.nameAt}, s.nameRemark()
	if !clusterName().MatchString(*name) {
		l.reject(name, "Use up to 63 lower-case letters and digits, with - _ or . between them.", "%+q cannot be the name of a cluster", *name)
	}
}

func (l *loader) checkProvider(s *slot) bool {
	provider := s.provider
	if n := s.keys.Get("provider"); !n.IsNull() && (n.Kind != tree.Scalar || trimmed(n) != "") {
		l.into(&provider, n, "provider")
	} else if provider == "" {
		l.reject(&provider, "Set provider to one of "+strings.Join(l.process.Providers.cloudNames(), ", ")+". defaults.provider is only for environments.",
			"has the keys of a cloud's cluster, but no provider")
	} else if provider == l.unknownDefault {
		l.faults++
		return false
	}
	if n := l.given[varProvider]; n != nil && s.selected && !strings.EqualFold(trimmed(n), s.provider) {
		l.Add(n.At.Errorf("Set provider in the file, and drop this setting.", "cluster %s has the provider %s", s.name, s.provider))
		return false
	}
	return !l.failed[&provider] && l.choose(&provider, l.process.Providers.names()...)
}

// isStrayKey reports a cluster that is named like a key and has that key's keys, such as endpoint with address.
func (l *loader) isStrayKey(s *slot) bool {
	stray, found := findKey(l.clusterKeys, s.Key)
	hasOnly := func(keys []key) bool { return len(s.keys.Without(keyNames(keys)...).Fields) == 0 }
	return found && !hasOnly(l.clusterKeys) && hasOnly(keysOf(stray.Type))
}

// knownKeys reports and drops the keys that no cluster has.
func (l *loader) knownKeys(n *tree.Node) *tree.Node {
	names := keyNames(l.clusterKeys)
	for _, field := range n.Without(names...).Fields {
		if !l.Full() {
			l.Add(field.At.Errorf(suggestInCluster(field.Key, l.clusterKeys), "unknown key %+q", field.Key))
		}
	}
	return only(n, names...)
}

// ownPart returns the keys that describe this one cluster.
func (l *loader) ownPart(s *slot, n *tree.Node) *tree.Node {
	if name := n.Get("name"); s.environment == nil && name != nil {
		l.Add(name.At.Errorf("Remove it: under clusters, the key is the name.", "name applies only to the clusters of an environment"))
	}
	switch {
	case s.fleet != nil && len(s.locations) > 0:
		n = tree.Merge(n, tree.Nest(s.location(), "location"))
	case s.environment != nil && s.provider == ProviderExisting:
		// What described the cluster before it got its kube_config may stay.
		n = n.Without(l.cloudKeys()...)
	case n.Get("count") == nil && !s.untouched:
		for _, field := range only(n, "locations", "output_dir", "template").Fields {
			l.Add(field.At.Errorf("Add count to make the cluster a fleet, or remove the key. A single cluster has a location.", "%s applies only to a fleet", field.Key))
		}
	}
	// The admin password is of no use for importing into a Rancher that is not selected.
	if password := n.Get("rancher", "admin_password"); !s.selected && password != nil {
		if _, err := textOf(password); err != nil {
			n = tree.Merge(n.Without("rancher"), tree.Nest(n.Get("rancher").Without("admin_password"), "rancher"))
		}
	}
	return n.Without(append(keyNames(keysOf(reflect.TypeFor[listing]())), "provider")...)
}

// cloudKeys lists the keys that only a cloud's clusters have.
func (l *loader) cloudKeys() []string {
	return slices.Concat(keyNames(keysOf(reflect.TypeFor[Cloud]())), l.process.Providers.cloudNames())
}

// variablesFor gives --ssh-config to all that have a use for it, and the other variables to the selected cluster.
func (l *loader) variablesFor(s *slot) given {
	variables := maps.Clone(l.given)
	maps.DeleteFunc(variables, func(name string, _ *tree.Node) bool {
		if name == varSSHConfig {
			return l.process.Providers.cloud(s.provider) != nil
		}
		return !s.selected
	})
	return variables
}
