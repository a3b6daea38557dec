package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

func (a *app) adoptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "adopt [DIR]",
		Short: "Take over a running RKE2 or RKE cluster, and change nothing",
		Long: "For RKE2, give --node-ips with at least one server; the other members are found.\n" +
			"For RKE 1, DIR is ranchhand's working_dir, or a folder with a cluster.yml and its state.\n" +
			"Give the SSH flags that reach the nodes. It writes bootstrap.yaml and the state directory, with the versions and settings that the cluster has now.",
		Example: "  bootstrap adopt --node-ips 10.0.0.1 --ssh-username ubuntu --ssh-key-path ~/.ssh/id_rsa\n" +
			"  bootstrap adopt ./ranchhand-output --ssh-key-path ~/.ssh/id_rsa --ssh-proxy-host bastion.example.com",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			const forms = "For RKE2 run `bootstrap adopt --node-ips ADDRESSES`, and for RKE 1 `bootstrap adopt DIR`."
			in, engines := a.Input, a.Input.Variables["provider"]
			switch {
			case len(args) == 1 && slices.Contains(engines, "rke2"):
				return fail.Hint(errors.New("an RKE2 cluster is adopted from its nodes, and not from a folder"), forms)
			case len(args) == 1:
				if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) {
					return fail.Hint(fmt.Errorf("there is no folder %s", args[0]), "%s Separate the addresses by commas.", forms)
				}
				return a.Adopt(command.Context(), args[0])
			case slices.Contains(engines, "rke"):
				return fail.Hint(errors.New("an RKE 1 cluster is adopted from the folder with its state"), forms)
			case len(in.Variables["node_ips"])+len(in.VarFiles) == 0 && in.TerraformOutput == "":
				return fail.Hint(errors.New("adopt needs the cluster's nodes, or a folder"), forms)
			}
			return a.AdoptRunning(command.Context())
		},
	}
}
