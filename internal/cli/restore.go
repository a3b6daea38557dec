package cli

import "github.com/spf13/cobra"

func (a *app) restoreCommand() *cobra.Command {
	var noBackup bool
	command := &cobra.Command{
		Use:   "restore FILE|URL|latest",
		Short: "Rebuild the cluster from a backup, on old or new machines",
		Long: "It first verifies the backup and the listed nodes, and backs up the cluster that is on them. The state " +
			"directory may be missing. An add-on that cannot be read is named and skipped.",
		Example: "  bootstrap restore latest\n  bootstrap restore mgmt-2026-01-31T020000.tar.gz.age --identity key.txt\n" +
			"  bootstrap restore latest --drill --node-ips 10.0.2.5",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			a.streaming = true
			return a.Restore(command.Context(), args[0], a.Identity, noBackup)
		},
	}
	command.Flags().BoolVar(&noBackup, "no-backup", false, "do not back up the cluster that is replaced, if it is past saving")
	return command
}
