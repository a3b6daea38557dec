package packages

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

var (
	//go:embed scripts/update-apt.sh
	updateAptScript string
	//go:embed scripts/update-dnf.sh
	updateDnfScript string
	//go:embed scripts/update-zypper.sh
	updateZypperScript string
)

// An Updater brings a node's installed packages to the newest versions in its own repositories. Held ones stay.
// All its methods first wait for an update that a killed run has left going.
type Updater struct {
	Node  host.Node
	Proxy config.Proxy
	// Keep names packages that stay whether or not they are held.
	Keep []string
}

// Refresh fetches the package lists, and returns what Pending would.
func (u Updater) Refresh(ctx context.Context) ([]string, error) {
	return u.run(ctx, "reading the package lists", "fetch_lists", "list_updates")
}

// Pending names the packages that Update would install, by the lists that the node has. It changes nothing.
func (u Updater) Pending(ctx context.Context) ([]string, error) {
	return u.run(ctx, "listing the updates", "list_updates")
}

// Update installs them.
func (u Updater) Update(ctx context.Context) error {
	_, err := u.run(ctx, "updating the packages", "finish_interrupted", "install_updates")
	return err
}

// RequireIdle fails for now while any program works on the packages, which a reboot would leave half installed.
func (u Updater) RequireIdle(ctx context.Context) error {
	_, err := u.run(ctx, "looking for a running package manager")
	return err
}

func (u Updater) run(ctx context.Context, doing string, stages ...string) ([]string, error) {
	seen, err := u.Node.Query(ctx, ssh.Command{Script: host.SystemScript, Root: true})
	if err != nil {
		return nil, err
	}
	system := host.ParseSystem(seen)
	job := Job{Name: "patch", Family: system.Family, Stages: append([]string{"require_unlocked"}, stages...),
		Variables: map[string]string{"keep": strings.Join(u.Keep, " ")}}
	switch system.Family {
	case host.Debian:
		job.Script = updateAptScript
	case host.RedHat:
		job.Script = updateDnfScript
	case host.SUSE:
		job.Script = updateZypperScript
	default:
		return nil, system.Supported()
	}
	output, err := job.Run(ctx, u.Node, u.Proxy)
	switch {
	case errors.Is(err, ErrFailed):
		return nil, fail.Hint(fmt.Errorf("%s on %s %w", doing, u.Node.Name, err),
			"Repair the node's repositories or packages, and run this command again.")
	case fail.IsTransient(err):
		return nil, fail.Hint(fmt.Errorf("%s: %w", u.Node.Name, err), "Run this command again.")
	}
	return slices.Compact(slices.Sorted(slices.Values(host.ParseLines(output)["pending"]))), err
}
