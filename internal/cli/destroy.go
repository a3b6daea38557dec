package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) destroyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Take a cluster off its machines or out of its cloud",
		Long: "It lists what goes, and asks for the cluster's name unless you give --yes. An imported cluster first leaves " +
			"its Rancher. At the end the cluster's state is deleted.\n\n" +
			"On your own machines, Docker and the tools stay, and up works on them again. In a cloud, only what bootstrap " +
			"created goes. With --only, it can destroy a whole fleet or environment of cloud clusters.",
		Example: "  bootstrap destroy --only training",
		Args:    cobra.NoArgs,
	}
	name := command.Flags().String("unlisted", "", "destroy the cloud cluster or fleet `NAME`, whose entry is no longer in the file")
	command.RunE = a.stream(func(ctx context.Context) error {
		if command.Flags().Changed("unlisted") {
			return a.DestroyUnlisted(ctx, *name)
		}
		return a.NameUnlisted(ctx, a.Destroy(ctx))
	})
	return command
}
