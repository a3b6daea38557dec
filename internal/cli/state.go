package cli

import "github.com/spf13/cobra"

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Rebuild the state directory from the cluster", &cobra.Command{
		Use:   "pull",
		Short: "Rebuild the state directory and the kubeconfig from the cluster",
		Long: "Use it in a colleague's fresh clone, or in CI. It changes nothing in the cluster. Once a state directory " +
			"exists, every command keeps it up to date.\n\n" +
			"The root CA's key cannot be recovered, and only a new name in the certificate needs it. For a cloud cluster " +
			"that bootstrap has created, this folder becomes the owner, which may destroy it.",
		Example: "  bootstrap state pull && bootstrap plan",
		Args:    cobra.NoArgs,
		RunE:    a.stream(a.Pull),
	}, a.forgetCommand())
}

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget NAME",
		Short: "Delete the state of a cloud cluster or fleet, and leave it running",
		Long: "It asks first, needs no credentials, and changes nothing in the cloud, which goes on billing.\n" +
			"To take the cluster back, list it and run state pull. With a shared state, it takes a cluster of any kind.",
		Example: "  bootstrap state forget web",
		Args:    cobra.ExactArgs(1),
		RunE:    a.streamOn(a.Forget),
	}
}
