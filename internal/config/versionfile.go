package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// A VersionFile raises the versions in the configuration file. A version that the input leaves out stays out,
// since it stands for whatever the cluster has.
type VersionFile struct {
	*inputTrees
	edits map[tree.Position]tree.Edit
	// path has its links resolved. original is the file as Load read it, saved what it holds now, and edited what it is to hold.
	path                    string
	original, saved, edited []byte
}

// inputTrees is what Load has read, with the positions.
type inputTrees struct {
	root    *tree.Node
	outline *outline
	process Process
	// file is Input.Path.
	file string
}

// VersionFile returns one without edits.
func (c *Config) VersionFile() *VersionFile {
	return &VersionFile{inputTrees: c.input, edits: map[tree.Position]tree.Edit{}}
}

// values returns a slot's version of a component. One whose engine is yet to be chosen may have that of any engine's defaults.
func (s *slot) values(of Component) (all []*tree.Node) {
	if s.stated != nil {
		return []*tree.Node{s.stated.Get(of.path()...)}
	}
	if own := s.keys.Get(of.path()...); !own.IsNull() || s.defaults == nil {
		return []*tree.Node{own}
	}
	for _, base := range s.defaults.byProvider {
		all = append(all, base.Get(of.path()...))
	}
	return all
}

// Raise makes the cluster's values say at least these versions. It writes nothing.
func (f *VersionFile) Raise(c *Cluster, to Choice) error {
	raised := false
	for _, component := range Components() {
		n, version := f.outline.slots[c.Name].values(component)[0], to.Of(component)
		if n.IsNull() || version == "" || component == ComponentKubernetes && c.Provider == ProviderExisting {
			continue
		}
		typed := trimmed(n)
		if edit, edited := f.edits[n.At]; edited {
			typed = edit.To
		}
		if !isBelow(typed, version) {
			continue
		}
		if err := f.checkEditable(n, component); err != nil {
			return err
		}
		f.edits[n.At], raised = tree.Edit{From: trimmed(n), To: c.spell(component, trimmed(n), version)}, true
	}
	if !raised {
		return nil
	}
	return f.render()
}

// isBelow is false for what is no version, such as a cloud's latest.
func isBelow(typed, version string) bool {
	v, err := ParseVersion(typed)
	return err == nil && !Covers(typed, version) && CompareVersions(v.String(), version) < 0
}

// spell writes a version as the old one was typed, with or without a v, a patch and a suffix.
// It takes a longer form where Load would not know the short one, or would read a newer release into it.
func (c *Cluster) spell(of Component, typed, version string) string {
	old, _ := ParseVersion(typed) // isBelow has read it
	v, prefix := KnownVersion(version), typed[:len(typed)-len(strings.TrimLeft(typed, "vV"))]
	// bare is the release that the minor version alone would stand for, until the cluster has one of it.
	minor, bare := Version{Version: v.minorOnly()}, version
	switch {
	case of != ComponentKubernetes:
		line, _ := of.chart().line(minor)
		bare = line.Pick
	case c.OnNodes():
		bare, _ = c.EngineRules.release(minor)
	}
	keepsMinor := !old.HasPatch && bare != "" && CompareVersions(bare, version) <= 0
	if of == ComponentKubernetes && c.OnNodes() && old.Prerelease()+old.Metadata() == "" {
		if build, _ := c.EngineRules.release(Version{v.Release(), true}); build == version {
			version = v.Release().String()
		}
	}
	switch {
	case !keepsMinor:
		return prefix + strings.TrimPrefix(version, "v")
	case strings.HasSuffix(typed, ".x"):
		return prefix + v.MajorMinor() + ".x"
	}
	return prefix + v.MajorMinor()
}

func (f *VersionFile) checkEditable(n *tree.Node, of Component) error {
	if n.At.Source != f.root.At.Source {
		return n.At.Errorf("Leave that setting out: a cluster keeps the versions that it has. Or move it to "+of.Key()+" in "+DefaultFile+".",
			"this holds %s at %s, and `upgrade` edits only the configuration file", of, trimmed(n))
	}
	if _, checked := f.edits[n.At]; checked {
		return nil
	}
	for _, path := range pathsTo(f.root, n.At) {
		if !isVersionKey(path, of) {
			return n.At.Errorf("Write the value out in that place.", "an alias repeats this version as %s, which would change with it",
				strings.Join(path, "."))
		}
	}
	return nil
}

// pathsTo finds a scalar and its aliases, which have its position.
func pathsTo(n *tree.Node, at tree.Position) (paths [][]string) {
	if n.Kind == tree.Scalar && n.At == at {
		return [][]string{nil}
	}
	below := func(key string, child *tree.Node) {
		for _, path := range pathsTo(child, at) {
			paths = append(paths, append([]string{key}, path...))
		}
	}
	for i, item := range n.Items {
		below(strconv.Itoa(i), item)
	}
	for _, field := range n.Fields {
		below(field.Key, field.Value)
	}
	return paths
}

func isVersionKey(path []string, of Component) bool {
	// How deep the keys of a cluster lie.
	depth, known := map[string]int{"clusters": 2, "defaults": 3, "environments": 4}[path[0]]
	return known && len(path) > depth && slices.Equal(path[depth:], of.path())
}

// CheckShared refuses an edit that would also speak for a cluster that stays behind, as through defaults, an alias
// or a fleet. ends has the versions that clusters will end at. An empty one is for a cluster that may follow later.
func (f *VersionFile) CheckShared(ends map[string]Choice) error {
	for _, name := range f.outline.clusterNames() {
		s := f.outline.slots[name]
		if s.untouched {
			continue
		}
		for _, component := range Components() {
			for _, n := range s.values(component) {
				if err := f.checkSharer(name, component, n, ends); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (f *VersionFile) checkSharer(name string, of Component, n *tree.Node, ends map[string]Choice) error {
	if n.IsNull() {
		return nil
	}
	edit, edited := f.edits[n.At]
	switch end, selected := ends[name]; {
	case !edited:
	case !selected:
		return n.At.Errorf("Upgrade them together, or give each a "+of.Key()+" of its own.",
			"this version of %s would become %s, and it is also that of %s, which is not selected", of, edit.To, name)
	case end.Of(of) != "" && !Covers(edit.To, end.Of(of)) && !isBelow(edit.To, end.Of(of)):
		return n.At.Errorf("Add "+of.Flag()+" with a version that all of them can reach, or give each a "+of.Key()+" of its own.",
			"this version of %s would become %s, and it is also that of %s, which goes no further than %s", of, edit.To, name, end.Of(of))
	}
	return nil
}

func (f *VersionFile) render() (err error) {
	if f.original == nil {
		if err := f.open(); err != nil {
			return err
		}
	}
	f.edited, err = tree.EditYAML(f.original, f.root, f.edits)
	return err
}

func (f *VersionFile) open() (err error) {
	source := f.root.At.Source
	f.path, err = filepath.EvalSymlinks(f.file)
	if info, statErr := os.Stat(f.path); f.file == "" || err != nil || statErr != nil || !info.Mode().IsRegular() {
		return fail.Hint(fmt.Errorf("the versions in %s cannot be changed, since it is not a file", source.Name),
			"Name a file with -f, or leave the versions out: a cluster keeps those that it has.")
	}
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if err != nil {
		return fail.Hint(fmt.Errorf("the versions cannot be changed: %w", err), "Make the file writable.")
	}
	_ = file.Close()
	data, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	if text, _ := tree.ReadText(source.Name, bytes.NewReader(data), tree.MaxYAMLBytes); text != source.Text {
		return f.errChanged()
	}
	f.original, f.saved = data, data
	return nil
}

func (f *VersionFile) errChanged() error {
	return fail.Hint(fmt.Errorf("%s has changed since this run read it", f.root.At.Source.Name), "Run the same command again.")
}

// Name is that of the file, or "" while there is nothing to change in it.
func (f *VersionFile) Name() string {
	if len(f.edits) == 0 {
		return ""
	}
	return f.root.At.Source.Name
}

// Memory lets Load read the input with the edits so far.
func (f *VersionFile) Memory() *Memory {
	memory := &Memory{vault: f.process.Memory.vault, texts: maps.Clone(f.process.Memory.texts)}
	if name := f.Name(); name != "" {
		memory.texts[name], _ = tree.ReadText(name, bytes.NewReader(f.edited), tree.MaxYAMLBytes) // EditYAML has read it
	}
	return memory
}

// Saved reports whether the file has all the edits so far.
func (f *VersionFile) Saved() bool { return bytes.Equal(f.saved, f.edited) }

// Save replaces the file in one step, unless someone else has changed it.
func (f *VersionFile) Save() error {
	if f.Saved() {
		return nil
	}
	now, readErr := os.ReadFile(f.path)
	info, err := os.Stat(f.path)
	if err = errors.Join(readErr, err); err == nil && !bytes.Equal(now, f.saved) {
		return f.errChanged()
	}
	if err == nil {
		err = atomicwriter.WriteFile(f.path, f.edited, info.Mode().Perm())
	}
	if err != nil {
		return fail.Hint(fmt.Errorf("cannot write %s: %w", f.path, err), "Make the file and its folder writable, and run the same command again.")
	}
	f.saved = f.edited
	return nil
}
