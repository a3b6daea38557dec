package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/operate"
)

func (a *app) restoreCommand() *cobra.Command {
	var identity string
	command := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Rebuild the cluster from a backup, on the same machines or on new ones",
		Long:    "Verify the backup and the listed nodes, then rebuild the cluster on them. The state directory may be missing.",
		Example: "  bootstrap restore mgmt-2026-01-31T020000.tar.gz.age --identity key.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.operating(command.Context(), "restore", func(ctx context.Context, r *run) error { return r.restore(ctx, args[0], identity) })
		},
	}
	command.Flags().StringVar(&identity, "identity", "", identityUsage)
	return command
}

func (r *run) restore(ctx context.Context, path, identity string) error {
	restore, done, err := operate.PlanRestore(ctx, r.target, path, func(snapshotPath string) (operate.Verified, error) {
		return r.readBackup(ctx, r.target, path, identity, snapshotPath)
	})
	defer done()
	if err != nil {
		return err
	}
	if err := r.perform(ctx, restore.State); err != nil {
		return err
	}
	nodes, err := r.on(ctx, r.target, "tools")
	if err != nil {
		return err
	}
	if _, err := nodes.converge(ctx); err != nil {
		return err
	}
	return r.thenUp(ctx, restore.Cluster, r.target)
}
