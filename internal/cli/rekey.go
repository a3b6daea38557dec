package cli

import "github.com/spf13/cobra"

func (a *app) rekeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rekey",
		Short: "Replace every key that a former holder of the state could use",
		Long: "After a backup, it replaces Kubernetes' CAs, the service-account key, the join token, the key that encrypts " +
			"Secrets, the ingress's root CA and the generated admin password. The API is down for some minutes, and pods " +
			"are replaced. It ends with a list of what it cannot replace. If it is cut off, run it again.",
		Example: "  bootstrap rekey",
		Args:    cobra.NoArgs,
		RunE:    a.stream(a.Rekey),
	}
}
