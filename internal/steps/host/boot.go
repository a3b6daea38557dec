package host

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

//go:embed scripts/boot.sh
var bootScript string

// RebootTime allows for a server whose firmware tests its memory.
const RebootTime = 15 * time.Minute

// A Boot is the time between two reboots of a node.
type Boot struct {
	ID string
	// Began is by the node's clock.
	Began time.Time
	// Ending is set while the node shuts down.
	Ending bool
	// Starting names those of the units asked about that have yet to become active.
	Starting []string
	// RebootFor names the updates that only a reboot puts to use.
	RebootFor []string
}

// ReadBoot changes nothing.
func ReadBoot(ctx context.Context, node Node, units ...string) (Boot, error) {
	seen, err := node.Query(ctx, ssh.Command{Script: bootScript, Env: map[string]string{"units": strings.Join(units, " ")}, Root: true})
	return Boot{ID: seen.Get("boot-id"), Began: time.Unix(seen.Int("began"), 0), Ending: seen.Get("state") == "stopping",
		Starting: seen["starting"], RebootFor: slices.Compact(slices.Sorted(slices.Values(seen["reason"])))}, err
}

// Reboot asks a node to end the boot with this id, and does not wait. After that boot it does nothing, so it is safe to repeat.
func Reboot(ctx context.Context, node Node, id string) error {
	// The shutdown may end the command before it has seen its own success.
	const script = `[ "$(cat /proc/sys/kernel/random/boot_id)" != "$id" ] || systemctl reboot || [ "$(systemctl is-system-running)" = stopping ]`
	_, err := node.SSH.Run(ctx, ssh.Command{Script: script, Env: map[string]string{"id": id}, Root: true})
	const signalled = 128
	if exit, ran := errors.AsType[*ssh.ExitError](err); ran && exit.Code < signalled {
		return fail.Hint(fmt.Errorf("%s refuses to reboot: %w", node.Name, err),
			"`systemd-inhibit --list` on the node shows what holds it back. Then run this command again.")
	} else if ran {
		return fail.Transient(err)
	}
	return err
}
