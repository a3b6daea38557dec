package rke2

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// usersTools is the step that keeps an adopted node's own kubectl and helm, or the links in their places, before the
// step tools replaces them.
type usersTools struct{ host.Node }

const (
	keptSuffix = ".before-bootstrap"
	// eachUsersTool runs $action for those without a copy. The step tools leaves a record beside what it has installed.
	eachUsersTool = `set -e; cd /usr/local/bin 2>/dev/null || exit 0
for tool in kubectl helm; do
	[ ! -e $tool ] || [ -e .$tool.bootstrap ] || [ -e $tool` + keptSuffix + ` ] || eval "$action"
done`
)

// Observe returns their paths.
func (u usersTools) Observe(ctx context.Context) ([]string, error) {
	seen, err := runBatched(ctx, u.Node, eachUsersTool, map[string]string{"action": `echo "tool /usr/local/bin/$tool"`})
	return seen["tool"], err
}

// Diff implements step.Kind.
func (usersTools) Diff(paths []string) (diff step.Diff, _ error) {
	for _, path := range paths {
		diff.Add(step.Create, path+keptSuffix, "keep the node's own")
	}
	return diff, nil
}

// Apply makes a hard link, which is whole at once. The new program is renamed into place, and leaves it alone.
func (u usersTools) Apply(ctx context.Context, _ []string) error {
	_, err := run(ctx, u.Node, eachUsersTool, map[string]string{"action": "ln -P $tool $tool" + keptSuffix})
	return err
}

// keepUsersTools has no tasks once the first run after `adopt` has ended.
func (d driver) keepUsersTools(id string) []step.Task {
	if stored, _ := d.load(); stored == nil || stored.Adopted == nil { // the step kubernetes reports the error
		return nil
	}
	return step.Independently(d.OnNodes(id, "tools", func(node host.Node) step.Step { return step.New(usersTools{node}) }))
}
