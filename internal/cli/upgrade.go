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
		Short: "Upgrade Kubernetes, Rancher and cert-manager, hop by hop",
		Long: "It works out the path to the newest versions that fit each other, shows it, asks once, and follows it. With " +
			"--kubernetes-version, --rancher-version or --cert-manager-version it goes to those, and moves the others only " +
			"if it must.\n\n" +
			"Each hop is a run of up that changes one version, and raises it in your file. Before each, the cluster must be " +
			"healthy and have no other change pending. On your own machines, each begins with a backup. Environments follow " +
			"their promotion order. If it is cut off, run it again.",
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
