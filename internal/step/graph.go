package step

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Key names a task: a step of the playbook, on a node or for the whole cluster.
type Key struct {
	Step string `json:"step,omitempty"`
	// Part tells apart the tasks of a step that has several, such as a release and its issuer.
	Part string `json:"part,omitempty"`
	Node string `json:"node,omitempty"`
}

func (k Key) String() string {
	name := k.Step
	if k.Part != "" {
		name += " (" + k.Part + ")"
	}
	if k.Node != "" {
		name += " on " + k.Node
	}
	return name
}

// A Task is a step at its place in a graph.
type Task struct {
	Key   Key
	Step  Step
	Needs []Key
	// SerialGroup names tasks that must not disrupt together, such as Docker on each node. One that has a change to
	// confirm waits for all earlier ones, and is not made if one of them has failed. None may need a later one.
	SerialGroup string
	// Serial, if it returns a number above zero, holds back every change of the group, and lets that many tasks go at a
	// time. The first task of a serial group is asked, once, before any task starts.
	Serial func(ctx context.Context) int
	// Guard, if set, may refuse a change that the group holds back, at the last moment before it is made.
	Guard func(ctx context.Context) error
	// Timeout is how long the runner waits for readiness after an apply. Zero means DefaultTimeout.
	Timeout time.Duration
	// MaxPollInterval is the longest pause between two observations, for an API that counts requests. Zero means two seconds.
	MaxPollInterval time.Duration
	// Independent says that Observe is safe and right before any need has been observed, so that a plan need not wait.
	Independent bool
	// CountedApart has progress count the task's part as a step of its own.
	CountedApart bool
	// Prefetch, if set, runs from the start of an apply until the task ends, to fetch what the task will want.
	// Nothing may depend on its success. met names each need as it is met.
	Prefetch func(ctx context.Context, met <-chan Key)
	// Sooner, if it closes before the needs have ended, has an apply make the task's changes then, unless one needs
	// confirming. Needs with the same Sooner go first, and must succeed. The task still takes its turn, in which it
	// repairs what has failed and waits for readiness.
	Sooner <-chan struct{}
}

// DefaultTimeout allows for image pulls over a slow link.
const DefaultTimeout = 10 * time.Minute

// A Graph is a set of tasks without a cycle.
type Graph struct {
	tasks []Task
	index map[Key]int
}

// NewGraph checks that keys are unique, that every need exists and that there is no cycle.
func NewGraph(tasks []Task) (*Graph, error) {
	g := &Graph{tasks: tasks, index: make(map[Key]int, len(tasks))}
	for i, task := range tasks {
		if _, taken := g.index[task.Key]; taken {
			return nil, fmt.Errorf("two steps are named %s", task.Key)
		}
		g.index[task.Key] = i
	}
	sound := make(map[Key]bool, len(tasks))
	for _, task := range tasks {
		if err := g.walk(task.Key, nil, sound); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *Graph) walk(key Key, path []Key, sound map[Key]bool) error {
	if sound[key] {
		return nil
	}
	if start := slices.Index(path, key); start >= 0 {
		var names []string
		for _, member := range path[start:] {
			names = append(names, member.String())
		}
		return fmt.Errorf("steps wait for each other: %s needs %s", strings.Join(names, " needs "), key)
	}
	for _, need := range g.tasks[g.index[key]].Needs {
		if _, known := g.index[need]; !known {
			return fmt.Errorf("%s needs %s, which does not exist", key, need)
		}
		if err := g.walk(need, append(path, key), sound); err != nil {
			return err
		}
	}
	sound[key] = true
	return nil
}

// Tasks returns the tasks in the order in which they were given.
func (g *Graph) Tasks() []Task { return g.tasks }

// InOrder makes each group of tasks wait for the one before.
func InOrder(groups ...[]Task) (all []Task) {
	var before []Key
	for _, group := range groups {
		for _, task := range group {
			task.Needs = slices.Concat(task.Needs, before)
			all = append(all, task)
		}
		before = KeysOf(group)
	}
	return all
}

// InSerialGroup lets tasks install side by side, and restart or upgrade only one after the other.
func InSerialGroup(name string, tasks []Task) []Task {
	for i := range tasks {
		tasks[i].SerialGroup = name
	}
	return tasks
}

// Independently marks tasks as Independent.
func Independently(tasks []Task) []Task {
	for i := range tasks {
		tasks[i].Independent = true
	}
	return tasks
}

// Hastened gives tasks a Sooner.
func Hastened(sooner <-chan struct{}, tasks []Task) []Task {
	for i := range tasks {
		tasks[i].Sooner = sooner
	}
	return tasks
}

// KeysOf returns the keys of tasks.
func KeysOf(tasks []Task) []Key {
	keys := make([]Key, len(tasks))
	for i, task := range tasks {
		keys[i] = task.Key
	}
	return keys
}
