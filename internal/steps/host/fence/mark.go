package fence

import (
	"context"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

const formatVersion = 1

// MarkScript prints what Marked reads. It needs no root.
const MarkScript = `[ ! -d ` + folder + ` ] || echo fence-folder
[ ! -e ` + folder + `/settings ] || sed -n 's/^format=/fence-format /p; s/^drill=/fence-drill /p' ` + folder + `/settings
`

// Marked reports whether a machine belongs to a drill, which it does from before its fence is loaded until it is wiped.
func Marked(seen host.Lines) bool { return seen.Has("fence-drill") }

func markIn(node host.Node, seen host.Lines) (string, error) {
	if found := int(seen.Int("fence-format")); found > formatVersion {
		return "", state.TooNew(folder+"/settings on "+node.Name, found, formatVersion)
	}
	return seen.Get("fence-drill"), nil
}

// MarkOn returns the id of the drill that a machine belongs to, or "".
func MarkOn(ctx context.Context, node host.Node) (string, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: MarkScript})
	if err != nil {
		return "", err
	}
	return markIn(node, seen)
}

// ErrOtherDrill refuses a machine whose mark is not this folder's.
func ErrOtherDrill(node host.Node) error {
	return fail.Hint(fmt.Errorf("%s belongs to another drill", node.Name), "%s", Release)
}

// Release says how a machine leaves a drill.
const Release = "Run `bootstrap destroy --drill` in the folder that began that drill. If that is lost, `bootstrap node reset` wipes the machine."

// IsOn reports whether a machine has any part of a fence.
func IsOn(ctx context.Context, node host.Node) (bool, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: MarkScript})
	return seen.Has("fence-folder"), err
}

// Remove takes any fence off a node, and leaves the package. No pod of the copy may be left there.
func Remove(ctx context.Context, node host.Node) error {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: host.SystemScript + MarkScript})
	if err != nil || !seen.Has("fence-folder") {
		return err
	}
	if _, err := markIn(node, seen); err != nil {
		return err
	}
	if err := run(ctx, node, seen, packages.Job{Stages: []string{"remove"}}, config.Proxy{}); err != nil {
		return fmt.Errorf("taking the fence off %s: %w", node.Name, err)
	}
	return nil
}
