package rke2

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// work is what one node needs.
type work struct {
	config document
	write  []file
	remove []string
	// install puts the wanted release in place.
	install bool
	// chores are functions of change.sh that disturb nothing.
	chores []chore
	// unread are the inputs that the running RKE2 has not read as they will be.
	unread []string
	renew  bool
	// takeOver are the files that take the place of an adopted node's settings, in order.
	takeOver []file
	// changes are those to the settings that an adopted node runs with.
	changes []step.Field
}

type chore struct{ function, description string }

func (w work) restarts() bool { return w.install || w.renew || len(w.unread) > 0 }

func (w work) isEmpty() bool {
	return !w.restarts() && len(w.write)+len(w.remove)+len(w.chores) == 0
}

func (w work) writes(path string) bool {
	return slices.ContainsFunc(w.write, func(f file) bool { return f.path == path })
}

// workOn compares a node with the blueprint. known may be nil.
func (b blueprint) workOn(m *machine, via way, known *member) work {
	w := work{
		config:  b.config(m, via),
		install: m.version() != b.cluster.EngineVersion || m.seen.Has("missing"),
		renew:   m.awaitsRenewal(known),
	}
	wanted := b.files(m, via)
	w.write = m.lacking(wanted)
	w.remove = slices.DeleteFunc(slices.Clone(m.seen["ours"]), func(path string) bool {
		return path == chartsFile || slices.ContainsFunc(wanted, func(f file) bool { return f.path == path })
	})
	w.unread = m.unread(wanted, w.remove)

	add := func(needed bool, function, description string) {
		if needed {
			w.chores = append(w.chores, chore{function, description})
		}
	}
	add(m.isServer() && b.text(keyProfile) != "" && !m.seen.Has("etcd-user"), "add_etcd_user", "add the user etcd")
	add(b.cis() && !maps.Equal(firstValues(m.seen.Pairs("sysctl")), cisSysctls), "set_sysctls", "set the sysctls of the profile cis")
	add(m.lacksSnapshotDir, b.makeSnapshotDir(), "create the folder for etcd's snapshots")
	add(w.writes(networkFile), "reload_network_manager", "reload NetworkManager")
	add(m.active() && m.seen.Get("UnitFileState") != "enabled", "enable_unit", "start RKE2 at boot")
	return w
}

// lacking returns those of the files that the node does not have as they are.
func (m *machine) lacking(wanted []file) []file {
	found := m.seen.Pairs("file")
	return slices.DeleteFunc(slices.Clone(wanted), func(f file) bool { return found.Get(f.path) == fmt.Sprintf("%s %o", digest(f.text), f.mode) })
}

func (m *machine) awaitsRenewal(known *member) bool {
	return known != nil && known.Renew != "" && known.Renew == m.serial()
}

func firstValues(lines host.Lines) map[string]string {
	values := map[string]string{}
	for key := range lines {
		values[key] = lines.Get(key)
	}
	return values
}

// hasStartRecord reports whether inputs.sh has noted what the unit's present invocation has read.
func (m *machine) hasStartRecord() bool {
	invocation := m.seen.Get("InvocationID")
	return invocation != "" && m.seen.Pairs("started").Get("invocation") == invocation
}

// unread compares what RKE2 read when it started with what will be on the disk. So it sees a run that was killed
// between writing and restarting, and needs no restart to undo an edit that RKE2 has never read.
func (m *machine) unread(wanted []file, removed []string) (paths []string) {
	if !m.hasStartRecord() {
		return []string{configFile}
	}
	started := firstValues(m.seen.Pairs("started"))
	delete(started, "invocation")
	inputs := firstValues(m.seen.Pairs("input"))
	if len(inputs) == 0 { // the script that lists them is gone, and the next observation has it again
		inputs = maps.Clone(started)
	}
	for _, f := range wanted {
		if slices.Contains(readAtStart, f.path) {
			inputs[f.path] = f.inputDigest()
		}
	}
	maps.DeleteFunc(inputs, func(path, _ string) bool { return slices.Contains(removed, path) })
	for _, path := range slices.Concat(slices.Collect(maps.Keys(inputs)), slices.Collect(maps.Keys(started))) {
		if inputs[path] != started[path] && path != joinFile {
			paths = append(paths, path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// describe lists what is done to the disk.
func (w work) describe() string {
	var parts []string
	if len(w.takeOver) > 0 {
		parts = append(parts, "copy its files to "+originalsDir)
	}
	for _, f := range slices.Concat(slices.DeleteFunc(slices.Clone(w.takeOver), func(f file) bool { return w.writes(f.path) }), w.write) {
		parts = append(parts, "write "+path.Base(f.path))
	}
	for _, gone := range w.remove {
		parts = append(parts, "remove "+path.Base(gone))
	}
	for _, c := range w.chores {
		parts = append(parts, c.description)
	}
	return strings.Join(parts, ", ")
}

func (m *machine) upload(ctx context.Context, f file) error {
	return m.SSH.Upload(ctx, ssh.Upload{Path: f.path, Mode: f.mode, Root: true, Content: strings.NewReader(f.text)})
}

// do changes the node's disk, and then calls further functions of change.sh.
func (w work) do(ctx context.Context, m *machine, then ...string) (host.Lines, error) {
	if err := w.replaceSettings(ctx, m); err != nil {
		return nil, err
	}
	var calls []string
	for _, gone := range w.remove {
		calls = append(calls, "rm -f "+ssh.Quote(gone))
	}
	for _, c := range w.chores {
		calls = append(calls, c.function)
	}
	if w.install {
		calls = append(calls, "install_staged")
	}
	var seen host.Lines
	err := parallel.EachDo(ctx, w.write, m.upload)
	if err == nil {
		seen, err = runLocked(ctx, m.Node, script("change", slices.Concat(calls, []string{"reload"}, then)...), nil)
	}
	if err != nil {
		return nil, fmt.Errorf("setting up RKE2 on %s: %w", m.Name, err)
	}
	return seen, nil
}
