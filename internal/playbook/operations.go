package playbook

import (
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/register"
	playbooks "github.com/bootstrap-k8s/bootstrap/playbooks-equivalent"
)

// Lines holds the tasks of an operation, by the id of their line. A line that is left out has nothing to do.
type Lines map[string][]step.Task

// Compose makes the graph of a file in playbooks-equivalent/operations. A task that names no step becomes a part
// of the operation's, except on the line that has the operation's name.
func Compose(name string, lines Lines) (*step.Graph, error) {
	entries, err := readEntries("operations/" + name + ".yaml")
	if err != nil {
		return nil, err
	}
	var stages []stage
	for _, entry := range entries {
		tasks := slices.Clone(lines[entry.ID])
		for i := range tasks {
			if key := &tasks[i].Key; key.Step == "" {
				if key.Step = name; entry.ID != name {
					key.Part, tasks[i].CountedApart = entry.ID, true
				}
			}
		}
		stages = append(stages, stage{Entry: entry, tasks: tasks})
	}
	for id := range lines {
		if !slices.ContainsFunc(entries, func(e config.Entry) bool { return e.ID == id }) {
			return nil, fmt.Errorf("operations/%s.yaml has no line %s", name, id)
		}
	}
	return link(stages)
}

func readEntries(file string) ([]config.Entry, error) {
	text, err := playbooks.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return config.ParseEntries(file, text)
}

// Deregistration takes a cluster out of the Rancher that it is imported into, if there is one.
func (t *Playbook) Deregistration() []step.Task {
	if t.ManagedBy == nil {
		return nil
	}
	return t.guardingManager([]step.Task{{Key: step.Key{Step: ImportStep}, Step: step.New((*register.Remove)(t.registration()))}})
}
