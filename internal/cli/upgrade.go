package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func (a *app) upgradeCommand() *cobra.Command {
	var named config.Choice
	return &cobra.Command{
		Use:   "upgrade",
		Short: "Take Kubernetes, Rancher and cert-manager to the newest set that fits, hop by hop",
		Long: `Work out the path to the newest versions that fit each other, show it, ask once, and walk it.

With --kubernetes-version, --rancher-version or --cert-manager-version it goes to those, and moves the others only if it must.
Each hop is a run of up that changes one version. On machines it begins with a backup. The cluster must be healthy, and have
no other change pending, before each. The versions that the file names are raised as the hops begin.
Environments follow their promotion order. After a kill, run it again.`,
		Example: "  bootstrap upgrade\n  bootstrap upgrade --rancher-version 2.15\n  bootstrap upgrade --only staging --yes",
		Args:    cobra.NoArgs,
		// Before the input is first read, where these flags could name only one cluster's versions.
		PreRunE: func(*cobra.Command, []string) (err error) {
			named, err = a.Input.TakeVersions()
			a.streaming = err != nil
			return err
		},
		RunE: a.stream(func(ctx context.Context) error { return a.Upgrade(ctx, named) }),
	}
}
