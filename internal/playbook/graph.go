package playbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/addon"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/move"
)

const (
	mainPlaybook = "cluster.yaml"
	pruneStep    = "prune"
)

// A builder makes one graph of a Playbook.
type builder struct {
	*Playbook
	setup    provider.Setup
	gap      *airgap.Guard
	facts    provider.Facts
	warnings []string
	made     []made
	// owners are the add-ons that own objects, so that the ones taken out of the file can be told from them.
	owners []string
	claims *addon.Claims
	// scripts are the add-ons' tasks that run the user's commands on a node.
	scripts []step.Key
	// stored are the versions that the cluster was last seen to have.
	stored config.Pins
	// backUpOnce takes the backup that comes before a run's upgrades of charts.
	backUpOnce func(context.Context) error
	planned    deliveryCache
	// rancherSteps makes Rancher's steps once, since several lines share them.
	rancherSteps func() (*move.Move, error)
	// founded and joined are closed by the calls in setup that have their names.
	founded, joined <-chan struct{}
}

// A stage is an entry and the tasks that it became. It has none when it does not apply to this cluster.
type stage struct {
	config.Entry
	tasks []step.Task
	// unreadable is why an add-on has no tasks, in a restore.
	unreadable error
}

// Graph checks everything that can be checked offline, and returns the steps up to and including until, or all.
func (t *Playbook) Graph(ctx context.Context, until string) (graph *step.Graph, warnings []string, err error) {
	b, graph, err := t.graph(ctx, until)
	if b == nil {
		return nil, nil, err
	}
	return graph, b.warnings, err
}

func (t *Playbook) graph(ctx context.Context, until string) (b *builder, graph *step.Graph, err error) {
	b, stages, err := t.build(ctx)
	if err != nil {
		return nil, nil, err
	}
	// The whole playbook must be sound, even for a run that stops early.
	if graph, err = link(stages); err != nil || until == "" {
		return b, graph, err
	}
	if stages, err = cut(stages, until); err != nil {
		return nil, nil, err
	}
	graph, err = link(stages)
	return b, graph, err
}

func (t *Playbook) build(ctx context.Context) (*builder, []stage, error) {
	b := &builder{Playbook: t, gap: &airgap.Guard{Target: t.Target}, claims: &addon.Claims{Configuration: t.Owner}, backUpOnce: t.backUpBeforeCharts()}
	b.rancherSteps = sync.OnceValues(b.newRancherSteps)
	if err := b.checkOffline(); err != nil {
		return nil, nil, err
	}
	stages, err := b.stages(ctx)
	return b, stages, err
}

func (b *builder) checkOffline() (err error) {
	if err := errors.Join(b.CheckStateKind(), b.refuseCloudOffline(), b.checkRepositoryCAs()); err != nil {
		return err
	}
	if b.restored != nil {
		b.stored = b.restored.Pins
	} else if b.stored, err = cluster.PinsIn(b.State); err != nil {
		return err
	}
	b.pins = b.Pins()
	b.pins.Addons = map[string]string{}
	b.facts, _ = b.Provided.Facts() // Setup has the same error
	b.setup, err = b.Setup()
	b.setup.Images = b.imagesFor
	b.founded, b.setup.Founded = newSignal()
	b.joined, b.setup.Joined = newSignal()
	return errors.Join(err, b.checkCertificate())
}

func (b *builder) stages(ctx context.Context) ([]stage, error) {
	entries, err := readEntries(mainPlaybook)
	if err != nil {
		return nil, err
	}
	// Pruning removes what the add-ons no longer have, so they go before it.
	prune := slices.IndexFunc(entries, func(e config.Entry) bool { return e.ID == pruneStep })
	own, last, closing := entries[:prune], entries[prune], entries[prune+1:]
	var stages []stage
	var errs []error
	kinds := b.clusterKinds()
	add := func(entry config.Entry, build func(context.Context, config.Entry) ([]step.Task, error)) {
		tasks, err := build(ctx, entry)
		stages, errs = append(stages, stage{Entry: entry, tasks: tasks}), append(errs, err)
	}
	for _, entry := range own {
		add(entry, kinds.tasks)
	}
	for _, entry := range b.Addons {
		if repeated, err := checkID(entry, append(slices.Clip(stages), stage{Entry: last}), len(own)); repeated {
			errs = append(errs, err)
			continue
		}
		entry.Needs = append(slices.Clip(entry.Needs), provider.KubernetesStep)
		if add(entry, b.addonTasks); b.restored != nil && errs[len(errs)-1] != nil {
			stages[len(stages)-1], errs = stage{Entry: entry, unreadable: errs[len(errs)-1]}, errs[:len(errs)-1]
		}
		last.Needs = append(last.Needs, entry.ID)
	}
	add(last, kinds.tasks)
	for _, entry := range closing {
		// An add-on may have the id of a closing step that its cluster has no use for.
		tasks, err := kinds.tasks(ctx, entry)
		if i := slices.IndexFunc(b.Addons, func(addon config.Entry) bool { return addon.ID == entry.ID }); i < 0 {
			stages, errs = append(stages, stage{Entry: entry, tasks: tasks}), append(errs, err)
		} else if len(tasks) > 0 {
			errs = append(errs, ownID(b.Addons[i]))
		}
	}
	return stages, errors.Join(errs...)
}

// checkID reports an add-on whose id is taken. The first own stages, and the last, are the playbook's.
func checkID(entry config.Entry, stages []stage, own int) (repeated bool, err error) {
	for i, other := range stages {
		switch isAddon := i >= own && i < len(stages)-1; {
		case other.ID != entry.ID:
		case isAddon:
			return true, fail.Hint(fmt.Errorf("%s: the id %s is already used at %s", entry.Position, entry.ID, other.Position), "Give each add-on its own id.")
		case entry.ID != certmanager.Step || entry.Use != certmanager.Step:
			return true, ownID(entry)
		case len(other.tasks) > 0 && entry.With.IsZero():
			return true, nil // it asks for what the cluster has anyway
		case len(other.tasks) > 0:
			return true, fail.Hint(fmt.Errorf("%s: this cluster gets cert-manager anyway", entry.Position), "Move these settings to the cluster's cert_manager key.")
		}
	}
	return false, nil
}

func ownID(addon config.Entry) error {
	return fail.Hint(fmt.Errorf("%s: %s is the name of one of bootstrap's own steps", addon.Position, addon.ID), "Give this add-on another id.")
}

func cut(stages []stage, until string) ([]stage, error) {
	var ids []string
	end := -1
	for i, s := range stages {
		if len(s.tasks) > 0 {
			ids = append(ids, s.ID)
		}
		if s.ID == until {
			end = i
		}
	}
	if end < 0 {
		return nil, fail.Hint(fmt.Errorf("--until: there is no step %q", until), "The steps are %s.", strings.Join(ids, ", "))
	}
	// A step that is listed later still runs when a kept one needs it.
	kept, rest := slices.Clone(stages[:end+1]), slices.Clone(stages[end+1:])
	for i := 0; i < len(kept); i++ {
		rest = slices.DeleteFunc(rest, func(s stage) bool {
			needed := slices.Contains(kept[i].Needs, s.ID)
			if needed {
				kept = append(kept, s)
			}
			return needed
		})
	}
	return kept, nil
}
