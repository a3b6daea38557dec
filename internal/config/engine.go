package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// EngineEvidence is what is known about a cluster's engine apart from the input. Either field may be empty.
type EngineEvidence struct {
	// Built is the engine of a cluster that exists.
	Built string
	// Likely is for one that does not exist yet, such as the engine that its bundle was made for.
	Likely string
}

// chooseEngine is the one place that decides the engine of a cluster on machines whose entry names none.
// What exists comes before what the input implies, so that an edit gets an error and never another engine.
func (l *loader) chooseEngine(s *slot, meant given) (engine, pickedBy string, settled bool) {
	if meant[varProvider] != nil {
		return strings.ToLower(meant.text(varProvider)), "", true
	}
	var known EngineEvidence
	if l.process.Engine != nil && clusterName().MatchString(s.name) {
		var err error
		if known, err = l.process.Engine(l.workingDir, s.name); err != nil {
			l.Add(err)
			return "", "", false
		}
	}
	if known.Built != "" {
		return known.Built, "", true
	}
	providers := l.process.Providers
	otherwise := cmp.Or(known.Likely, s.defaults.engine(providers), providers.defaultEngine())
	if otherwise == "" {
		l.Add(s.At.Errorf("Set provider.", "cluster %s names no provider, and no engine is the default", s.name))
		return "", "", false
	}
	need := l.impliedEngine(s.keys, meant, otherwise)
	return need.engine, need.what, false
}

// impliedEngine returns the one engine that can honour the input, otherwise if several can, or none after an error.
func (l *loader) impliedEngine(keys *tree.Node, meant given, otherwise string) engineNeed {
	for _, v := range variables() {
		if value := meant[v.name]; value != nil && v.key != "" {
			keys = tree.Merge(keys, tree.Nest(value, strings.Split(v.key, ".")...))
		}
	}
	p := l.process.Providers
	needs := slices.Concat(p.keyNeeds(keys), p.roleNeeds(keys.Get("nodes")), p.aliasNeeds(keys.Get("nodes")),
		p.versionNeeds(keys, meant[varImageTag]))
	if len(needs) == 0 {
		return engineNeed{engine: otherwise}
	}
	first := needs[0]
	i := slices.IndexFunc(needs, func(n engineNeed) bool { return n.engine != first.engine })
	if i < 0 {
		return first
	}
	other := needs[i]
	l.Add(first.at.Errorf("A cluster has one engine. Remove or change one of the two.", "%s needs the provider %s, and %s (%s) needs %s",
		first.what, first.engine, other.what, other.at, other.engine))
	return engineNeed{}
}

// An engineNeed is a piece of input that only one engine can honour.
type engineNeed struct {
	engine, what string
	at           tree.Position
}

// implicable returns the engines that pass a test, of those that the input can imply.
func (p Providers) implicable(test func(*EngineRules) bool) (names []string) {
	for i := range p.Engines {
		if engine := &p.Engines[i]; engine.Preference > 0 && test(engine) {
			names = append(names, engine.Name)
		}
	}
	return names
}

func (p Providers) keyNeeds(keys *tree.Node) (needs []engineNeed) {
	for _, engine := range p.Engines {
		for _, key := range engine.Keys {
			if n := keys.Get(strings.Split(key, ".")...); !n.IsNull() && engine.Preference > 0 {
				needs = append(needs, engineNeed{engine.Name, "the setting " + key, n.At})
			}
		}
	}
	return needs
}

// entriesOf returns the entries of a list, which may be written as its only one.
func entriesOf(list *tree.Node) []*tree.Node {
	switch {
	case list.IsNull():
		return nil
	case list.Kind == tree.List:
		return list.Items
	}
	return []*tree.Node{list}
}

// wordsOf returns the words of a list, also of one that is written as text with commas.
func wordsOf(list *tree.Node) (words []string) {
	for _, entry := range entriesOf(list) {
		words = append(words, strings.Fields(strings.ReplaceAll(entry.Text, ",", " "))...)
	}
	return words
}

// roleNeeds finds a node that only one engine can have. A misspelt role is left to its own error.
func (p Providers) roleNeeds(nodes *tree.Node) []engineNeed {
	for _, node := range entriesOf(nodes) {
		roles := wordsOf(node.Get("roles"))
		for i, role := range roles {
			roles[i] = squash(role)
		}
		if len(roles) == 0 || slices.ContainsFunc(roles, func(role string) bool { return !slices.Contains(allRoles(), role) }) {
			continue
		}
		var what string
		able := p.implicable(func(engine *EngineRules) bool {
			if engine.UnfitNode == nil || engine.UnfitNode(roles) == "" {
				return true
			}
			what = engine.UnfitNode(roles)
			return false
		})
		if len(able) == 1 && what != "" {
			return []engineNeed{{able[0], what, node.Get("roles").At}}
		}
	}
	return nil
}

// aliasNeeds finds a role that is written in one engine's own words.
func (p Providers) aliasNeeds(nodes *tree.Node) []engineNeed {
	for _, node := range entriesOf(nodes) {
		for _, role := range wordsOf(node.Get("roles")) {
			if engine := p.withRoleAlias(squash(role)); engine != nil && engine.Preference > 0 {
				return []engineNeed{{engine.Name, "the role " + role, node.Get("roles").At}}
			}
		}
	}
	return nil
}

func (p Providers) versionNeeds(keys, imageTag *tree.Node) (needs []engineNeed) {
	add := func(name string, n *tree.Node, engines func(Version) []string) {
		if v, err := ParseVersion(trimmed(n)); err == nil {
			if able := engines(v); len(able) == 1 {
				needs = append(needs, engineNeed{able[0], name + " " + trimmed(n), n.At})
			}
		}
	}
	add("Kubernetes", keys.Get("kubernetes_version"), p.builders)
	add("Rancher", cmp.Or(keys.Get("rancher", "version"), imageTag), p.hosts(versions().Rancher))
	add("cert-manager", keys.Get("cert_manager", "version"), p.hosts(versions().CertManager))
	return needs
}

// hosts returns a function that lists the engines which have a Kubernetes for a version of the chart.
func (p Providers) hosts(chart chartVersions) func(Version) []string {
	return func(v Version) []string {
		line, listed := chart.line(v)
		holds := func(kubernetes string) bool { return line.Kubernetes.holds(KnownVersion(kubernetes)) }
		return p.implicable(func(engine *EngineRules) bool {
			has := engine.Versions()
			return listed && !chart.drops(line, engine) && (holds(has.Default) || slices.ContainsFunc(has.Releases, holds))
		})
	}
}

// builders lists the engines that have a version of Kubernetes, or else those that have advice on it.
func (p Providers) builders(v Version) []string {
	able := p.implicable(func(engine *EngineRules) bool {
		_, err := engine.release(v)
		return err == nil
	})
	if len(able) > 0 {
		return able
	}
	return p.implicable(func(engine *EngineRules) bool { return engine.Advises != nil && engine.Advises(v) })
}

// engine is the one that the file's defaults are written for, or "". Under another they would be ignored.
func (d clusterDefaults) engine(p Providers) string {
	if p.engine(d.provider) != nil {
		return d.provider
	}
	if meant := p.implicable(func(engine *EngineRules) bool { return d.byProvider[engine.Name] != nil }); len(meant) == 1 {
		return meant[0]
	}
	return ""
}
