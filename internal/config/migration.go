package config

import (
	"maps"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// stating returns a slot's value of a key. One whose engine is yet to be chosen may have that of any engine's defaults.
func (s *slot) stating(key string) (all []*tree.Node) {
	if own := s.keys.Get(key); own != nil {
		return []*tree.Node{own}
	}
	if s.defaults != nil {
		for _, base := range s.defaults.byProvider {
			if inherited := base.Get(key); inherited != nil {
				all = append(all, inherited)
			}
		}
	}
	return all
}

// MayHaveRancher names the clusters of the file that have that key, selected or not. It takes no secret.
func (c *Config) MayHaveRancher() []string {
	return slices.DeleteFunc(c.input.outline.clusterNames(), func(name string) bool {
		s := c.input.outline.slots[name]
		return s.untouched || s.fleet != nil || s.stating("rancher") == nil
	})
}

// About returns the input that selects another cluster of the same file, without the settings that were given for this one.
func (in *Input) About(name string) *Input {
	variables := maps.Clone(in.Variables)
	maps.DeleteFunc(variables, func(variable string, _ []string) bool { return variable != varWorkingDir && variable != varSSHConfig })
	return &Input{File: in.File, SensitiveInputs: in.SensitiveInputs, Only: []string{name}, Variables: variables}
}

// Reimport makes each import_to that names from name to instead, and returns the entries that have one. It writes nothing.
func (f *VersionFile) Reimport(from, to string) (entries []string, _ error) {
	const key = "import_to"
	for _, d := range f.outline.declarations {
		for _, n := range d.slots[0].stating(key) {
			if n.Kind == tree.Scalar && trimmed(n) == from {
				entries, f.edits[n.At] = append(entries, d.name), tree.Edit{From: from, To: to}
			}
		}
	}
	for at := range f.edits {
		if slices.ContainsFunc(pathsTo(f.root, at), func(path []string) bool { return path[len(path)-1] != key }) {
			return entries, at.Errorf("Write the value out in each place.", "an alias repeats this name elsewhere, which would change with it")
		}
	}
	if entries == nil {
		return nil, nil
	}
	return slices.Compact(entries), f.render()
}
