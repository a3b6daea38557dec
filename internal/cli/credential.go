package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
)

func (a *app) credentialCommand() *cobra.Command {
	var place cloud.Place
	var id string
	command := &cobra.Command{
		Use:   "credential",
		Short: "Print a fresh token for a cloud cluster's kubeconfig",
		Long: "The kubeconfigs that up writes run this command, which prints an ExecCredential. It needs the cloud's " +
			"credentials, and neither the configuration nor the state directory.",
		Example: "  bootstrap credential --cloud digitalocean --location nyc1 --cluster web --id bd5f5959-5e1e-4205-a714-a914373942af",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			provider, known := registry.Find(registry.Clouds(), place.Provider)
			if !known {
				return fail.Hint(fmt.Errorf("--cloud: there is no provider %q", place.Provider), "`bootstrap up` writes the kubeconfig anew.")
			}
			credential, err := cloud.Credential(command.Context(), provider, cloud.NewClient(download.NewHTTPClient(config.Proxy{}).Transport), place, id)
			if err != nil {
				return err
			}
			return a.Out.PrintJSON(credential)
		},
	}
	flags := command.Flags()
	flags.StringVar(&place.Provider, "cloud", "", "the `PROVIDER`")
	flags.StringVar(&place.Project, "project", "", "the `PROJECT` or subscription, where the cloud has them")
	flags.StringVar(&place.Location, "location", "", "the cluster's region or zone, as `LOCATION`")
	flags.StringVar(&place.Name, "cluster", "", "the cluster's `NAME`")
	flags.StringVar(&id, "id", "", "the `ID` that the cloud gave the cluster")
	for _, name := range []string{"cloud", "location", "cluster", "id"} {
		_ = command.MarkFlagRequired(name) // it fails only for an unknown flag
	}
	return command
}
