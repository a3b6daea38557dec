package lifecycle

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Drain plans emptying the named nodes, or all. They stay cordoned until Uncordon.
func Drain(ctx context.Context, book *playbook.Playbook, names []string) (*Operation, error) {
	whole, chosen, err := choose(ctx, book.Target, names)
	if err != nil {
		return nil, err
	}
	effect := "moves its pods to the other nodes, and deletes their emptyDir data"
	if !slices.ContainsFunc(whole.Engine.WithRole(config.RoleWorker), func(node host.Node) bool { return indexNamed(chosen, node.Name) < 0 }) {
		effect = "leaves no worker for its pods, so they stay down until `bootstrap node uncordon`"
	}
	roll := whole.Engine.NewRoll()
	return onEach(ctx, "drain", whole, chosen, func(node host.Node) step.Step { return step.New(drain{roll, node, effect}) })
}

// Uncordon plans opening those of the named nodes, or of all, that bootstrap has cordoned.
func Uncordon(ctx context.Context, book *playbook.Playbook, names []string) (*Operation, error) {
	whole, chosen, err := choose(ctx, book.Target, names)
	if err != nil {
		return nil, err
	}
	return onEach(ctx, "uncordon", whole, chosen, func(node host.Node) step.Step { return step.New(uncordon{whole.API, node, len(names) > 0}) })
}

// onEach is for work that needs only the API, and so also suits a node that is down.
func onEach(ctx context.Context, name string, whole *cluster.Target, chosen []host.Node, stepFor func(host.Node) step.Step) (*Operation, error) {
	on, err := answering(ctx, whole, nil)
	if err != nil {
		return nil, err
	}
	return compose(name, on, playbook.Lines{name: oneAtATime(name, chosen, stepFor)}, nil)
}

// oneAtATime ends at the first node that fails.
func oneAtATime(id string, nodes []host.Node, stepFor func(host.Node) step.Step) []step.Task {
	tasks := make([]step.Task, len(nodes))
	for i, node := range nodes {
		tasks[i] = step.Task{Key: step.Key{Step: id, Node: node.Name}, Step: stepFor(node), Independent: true}
		if i > 0 {
			tasks[i].Needs = []step.Key{tasks[i-1].Key}
		}
	}
	return tasks
}

func requireNode(ctx context.Context, api *kube.Cluster, machine host.Node) (*corev1.Node, error) {
	_, node, err := engine.NodesWith(ctx, api, machine)
	if node == nil && err == nil {
		err = fail.Hint(fmt.Errorf("%s has no Node in Kubernetes", machine.Name), "Run `bootstrap up` first.")
	}
	return node, err
}

// drain is the step kind that leaves a node cordoned and empty.
type drain struct {
	roll   *engine.Roll
	node   host.Node
	effect string
}

// occupancy is a Node, and how many of its pods a drain would evict.
type occupancy struct {
	*corev1.Node
	pods int
}

func (d drain) Observe(ctx context.Context) (seen occupancy, err error) {
	if seen.Node, err = requireNode(ctx, d.roll.API, d.node); err != nil {
		return seen, err
	}
	pods, err := d.roll.API.PodsOn(ctx, seen.Name)
	seen.pods = len(slices.DeleteFunc(pods, kube.StaysInDrain))
	return seen, err
}

func (d drain) Diff(seen occupancy) (diff step.Diff, _ error) {
	if !kube.NodeReady(*seen.Node) && seen.pods > 0 {
		diff.Warnings = []string{seen.Name + " is not Ready, so its kubelet would end no pod, and it is only cordoned"}
		seen.pods = 0
	}
	if seen.pods > 0 || !seen.Spec.Unschedulable || engine.Cordoned(*seen.Node) {
		change := step.Change{Action: step.Update, Subject: "node " + d.node.Name, Detail: "cordon it", Confirm: "keeps new pods off it"}
		if seen.pods > 0 {
			change.Detail, change.Confirm = fmt.Sprintf("cordon it, and evict its pods (%d)", seen.pods), d.effect
		}
		diff.Changes = []step.Change{change}
	}
	return diff, nil
}

func (d drain) Apply(ctx context.Context, _ occupancy) error {
	return d.roll.Do(ctx, engine.Disruption{Node: d.node, Drain: true, Parks: true, Act: func(context.Context) error { return nil }})
}

// uncordon is the step kind that ends a cordon of bootstrap's. Someone else's is an error on a node that was named.
type uncordon struct {
	api   *kube.Cluster
	node  host.Node
	named bool
}

func (u uncordon) Observe(ctx context.Context) (*corev1.Node, error) {
	return requireNode(ctx, u.api, u.node)
}

func (u uncordon) Diff(node *corev1.Node) (diff step.Diff, _ error) {
	const theirs = "%s was cordoned by someone else, and stays so"
	switch {
	case engine.Cordoned(*node) || engine.Drained(*node):
		diff.Add(step.Update, "node "+u.node.Name, "uncordon it")
	case node.Spec.Unschedulable && u.named:
		return diff, fail.Hint(fmt.Errorf(theirs, node.Name), "If you know why, and that has passed, run `kubectl uncordon %s`.", node.Name)
	case node.Spec.Unschedulable:
		diff.Warnings = []string{fmt.Sprintf(theirs, node.Name)}
	}
	return diff, nil
}

func (u uncordon) Apply(ctx context.Context, node *corev1.Node) error {
	return engine.Open(ctx, u.api, node.Name)
}
