package rke2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// The first `up` of an adopted cluster gives each node bootstrap's files, under the running RKE2. No script of ours has
// noted what that RKE2 has read. So the record holds its settings, and a node is spared the restart only if the new
// files come to exactly those.

const (
	// originalsDir has a copy of every file that the first run replaces or removes.
	originalsDir = etcDir + "/before-bootstrap"
	// ownFile holds the settings in which a node differs from the others. It is written once, and is then the user's.
	ownFile = configFile + ".d/50-bootstrap-adopted.yaml"
)

// An adoptedNode is what the record holds of a node from `adopt` until the first `up` has ended.
type adoptedNode struct {
	// Running are the effective settings of the unit's Invocation.
	Invocation string `json:"invocation"`
	Running    flags  `json:"running"`
	// Implied is what RKE2 takes there for keys that the files leave out.
	Implied flags `json:"implied,omitempty"`
	// Own goes into ownFile.
	Own flags `json:"own,omitempty"`
}

var errAdopting = fail.Hint(errors.New("the cluster is adopted, and its nodes do not have bootstrap's files yet"),
	"Run `bootstrap up` first, which restarts nothing. If a node is gone for good, delete its Node and adopt the cluster again in an empty folder.")

// Unfinished implements engine.Resumer. No operation may finish an adoption on the side, so each stops before its first change.
func (d driver) Unfinished(context.Context) ([]step.Change, error) {
	stored, err := d.load()
	if stored != nil && stored.Adopted != nil {
		return nil, errAdopting
	}
	return nil, err
}

// adopted returns the record of a node whose RKE2 has not yet started under bootstrap, or been found to need no start.
func (o *observation) adopted(m *machine) (adoptedNode, bool) {
	if o.stored == nil {
		return adoptedNode{}, false
	}
	a, found := o.stored.Adopted[m.Name]
	return a, found && m.hasRun() && !m.hasStartRecord()
}

func (o *observation) isAdopting() bool {
	return slices.ContainsFunc(o.machines, func(m *machine) bool { _, is := o.adopted(m); return is })
}

// dropIns returns those that the node has once it has been taken over.
func (o *observation) dropIns(m *machine) []file {
	if a, is := o.adopted(m); is && !m.hasInputsScript() {
		return a.ownFiles()
	}
	return m.shown("drop-in")
}

func (a adoptedNode) ownFiles() []file {
	if len(a.Own) == 0 {
		return nil
	}
	own := document{}
	for key, value := range a.Own.document() {
		if isAddedTo(key) {
			key += "+"
		}
		own[key] = value
	}
	return []file{{ownFile, "# The settings that only this node had when bootstrap adopted it. This file is yours.\n" + yamlText(own), 0o600}}
}

// settingFiles are those on the disk, in the order in which RKE2 reads them.
func (m *machine) settingFiles() []file {
	return append([]file{{path: configFile, text: string(m.decoded("config"))}}, m.shown("drop-in")...)
}

func isSettingFile(path string) bool { return strings.HasPrefix(path, configFile) }

// runningOn returns the settings of the RKE2 that runs now, or nil if they cannot be known. One that has started
// since they were recorded has read the files, unless those have changed again.
func (a adoptedNode) runningOn(m *machine) flags {
	if a.Invocation == m.seen.Get("InvocationID") {
		return a.Running
	}
	read, err := readFlags(m.settingFiles())
	if err != nil || !m.seen.Has("running-since") || slices.ContainsFunc(m.seen["edited"], isSettingFile) {
		return nil
	}
	return read.effective(m.isServer(), a.Implied)
}

// adoptedWork corrects the ordinary work on a node, which knows nothing of the running RKE2 and would restart it.
func (o *observation) adoptedWork(m *machine, a adoptedNode, w work) work {
	config := file{configFile, configText(w.config, o.token), 0o600}
	if !m.hasInputsScript() {
		w.takeOver = append(a.ownFiles(), config)
	}
	if !m.active() {
		return w
	}
	w.unread = slices.DeleteFunc(slices.Clone(m.seen["edited"]), isSettingFile)
	for _, f := range w.write {
		if slices.Contains(readAtStart, f.path) && f.path != configFile {
			w.unread = append(w.unread, f.path)
		}
	}
	next, err := readFlags(append([]file{config}, o.dropIns(m)...))
	if running := a.runningOn(m); running == nil || err != nil || !m.seen.Has("running-since") {
		w.unread = append(w.unread, configFile)
	} else if next = next.effective(m.isServer(), a.Implied); len(running.differingKeys(next)) > 0 {
		w.unread, w.changes = append(w.unread, configFile), running.changesTo(next)
	}
	if w.unread = slices.Compact(slices.Sorted(slices.Values(w.unread))); !w.restarts() {
		w.chores = append(w.chores, chore{"record_start " + ssh.Quote(m.seen.Get("InvocationID")), "leave RKE2 running, since its settings stay the same"})
	}
	return w
}

// noteRunning brings the record up to date for nodes that have restarted since `adopt`, while their files still tell.
func (r rollout) noteRunning() error {
	if !r.isAdopting() {
		return nil
	}
	noted := maps.Clone(r.stored.Adopted)
	for _, m := range r.machines.where((*machine).active) {
		if a, is := r.adopted(m); is && a.runningOn(m) != nil {
			a.Invocation, a.Running = m.seen.Get("InvocationID"), a.runningOn(m)
			noted[m.Name] = a
		}
	}
	r.stored.Adopted = noted
	return r.save(r.stored)
}

// replaceSettings swaps the user's config.yaml and drop-ins for ours. The old drop-ins go last, so that a start at any
// moment finds every setting, at worst with an item of a list twice. It is repeated until the node has inputsFile.
func (w work) replaceSettings(ctx context.Context, m *machine) error {
	if len(w.takeOver) == 0 {
		return nil
	}
	var removals []string
	for _, f := range m.shown("drop-in") {
		if !slices.ContainsFunc(w.takeOver, func(ours file) bool { return ours.path == f.path }) {
			removals = append(removals, "rm -f "+ssh.Quote(f.path))
		}
	}
	env := map[string]string{"files": strings.Join(managedFiles(m.Node), " "), "originals": originalsDir}
	_, err := runLocked(ctx, m.Node, script("change", "keep_originals"), env)
	for _, f := range w.takeOver {
		if err == nil {
			err = m.upload(ctx, f)
		}
	}
	if err == nil && len(removals) > 0 {
		_, err = runLocked(ctx, m.Node, script("change", removals...), nil)
	}
	if err != nil {
		return fmt.Errorf("taking over the settings of %s: %w", m.Name, err)
	}
	return nil
}
