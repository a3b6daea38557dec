package playbook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// A Partial is the part of the playbook that is safe while some nodes are down.
type Partial struct {
	Graph *step.Graph
	// LeftOut has a line for each reason, with the steps that it keeps from running.
	LeftOut []Omission
}

// An Omission is some steps that a run leaves out, and why.
type Omission struct {
	Steps  []string
	Reason string
}

// A treatment is what a Partial does with a task.
type treatment int

const (
	// skipped tasks need every node. They are not observed, and what needs them goes ahead on the cluster as it is.
	skipped treatment = iota
	// frozen tasks may change nothing. If one has anything to do, all that needs it is left out with it.
	frozen
	applied
)

// Without plans for a built cluster of which only these members take part. The values stay those for all of its
// nodes, so that Rancher's replicas, for one, do not change now and again later.
func (t *Playbook) Without(ctx context.Context, until string, present []host.Node) (*Partial, error) {
	if t.Bundle != nil {
		return nil, fail.Hint(errors.New("with a bundle, the images of add-ons have to reach every node"),
			"Bring the node back, or take it out with `bootstrap node remove`.")
	}
	b, whole, err := t.graph(ctx, until)
	if err != nil {
		return nil, err
	}
	p := &Partial{}
	treatments := map[step.Key]treatment{}
	for _, task := range whole.Tasks() {
		if treatments[task.Key] = b.treatmentOf(task.Key, present); treatments[task.Key] == skipped {
			p.leaveOut(b.omissionOf(task.Key))
		}
	}
	if stored, wanted := b.stored.Kubernetes, b.pins.Kubernetes; stored != "" && wanted != stored {
		p.leaveOut("the upgrade of Kubernetes to "+wanted, everyNode)
	}
	graph := whole.Only(func(task step.Task) bool { return treatments[task.Key] != skipped })
	isFrozen := func(task step.Task) bool { return treatments[task.Key] == frozen }
	p.Graph = p.withoutUnsettled(graph, step.Plan(step.Quietly(ctx), graph.Only(isFrozen))).Guarded(func(key step.Key, diff step.Diff) error {
		if treatments[key] != frozen {
			return nil
		}
		return fail.Hint(fmt.Errorf("%s is not changed while a node is down", diff.Changes[0].Subject), "Run `bootstrap up` when every node answers.")
	})
	return p, context.Cause(ctx)
}

const everyNode = "every node has to answer"

// treatmentOf skips whatever it does not know, such as the steps of a new engine.
func (b *builder) treatmentOf(key step.Key, present []host.Node) treatment {
	i := slices.IndexFunc(present, func(node host.Node) bool { return node.Name == key.Node })
	changes := func(stored, wanted string) bool { return stored != "" && stored != wanted }
	switch {
	case key.Node != "" && (i < 0 || !b.isAddon(key.Step)):
		return skipped
	case slices.Contains(b.scripts, key) && present[i].Has(config.RoleEtcd) && b.lacksEtcdNode(present):
		return frozen // it may restart the member
	case key.Step == rancher.Release && changes(b.stored.Rancher, b.pins.Rancher),
		key.Step == certmanager.Step && b.InstallsCertManager() && changes(b.stored.CertManager, b.pins.CertManager):
		return frozen // the rollout could stall with pods of both versions
	case b.isAddon(key.Step), key == step.Key{Step: provider.KubernetesStep, Part: upgradePathPart}:
		return applied
	}
	switch key.Step {
	case "ingress", "tls-order":
		return frozen // a new name or CA is verified at every node's ingress
	case "certificate", certmanager.Step, rancher.Release, pruneStep, ImportStep:
		return applied
	}
	return skipped
}

func (b *builder) isAddon(id string) bool {
	return slices.ContainsFunc(b.Addons, func(e config.Entry) bool { return e.ID == id })
}

func (b *builder) lacksEtcdNode(present []host.Node) bool {
	return slices.ContainsFunc(b.Engine.WithRole(config.RoleEtcd), func(node host.Node) bool {
		return !slices.ContainsFunc(present, func(other host.Node) bool { return cluster.Names(other, node.Name) })
	})
}

// omissionOf names a step of which other tasks run by the whole key.
func (b *builder) omissionOf(key step.Key) (name, reason string) {
	if b.isAddon(key.Step) || key.Step == pruneStep {
		return key.String(), "that node takes no part"
	}
	return key.Step, everyNode
}

// withoutUnsettled takes out the frozen tasks that have something to do, and all that needs them.
func (p *Partial) withoutUnsettled(graph *step.Graph, observed step.Results) *step.Graph {
	out := map[step.Key]bool{}
	for _, result := range observed {
		if out[result.Key] = result.Outcome != step.Unchanged; out[result.Key] {
			p.leaveOut(result.Key.String(), "not safe while a node is down")
		}
	}
	for more := true; more; {
		more = false
		for _, task := range graph.Tasks() {
			if !out[task.Key] && slices.ContainsFunc(task.Needs, func(need step.Key) bool { return out[need] }) {
				out[task.Key], more = true, true
				p.leaveOut(task.Key.String(), "one of its needs is left out")
			}
		}
	}
	return graph.Only(func(task step.Task) bool { return !out[task.Key] })
}

func (p *Partial) leaveOut(name, reason string) {
	i := slices.IndexFunc(p.LeftOut, func(o Omission) bool { return o.Reason == reason })
	if i < 0 {
		p.LeftOut = append(p.LeftOut, Omission{[]string{name}, reason})
	} else if !slices.Contains(p.LeftOut[i].Steps, name) {
		p.LeftOut[i].Steps = append(p.LeftOut[i].Steps, name)
	}
}
