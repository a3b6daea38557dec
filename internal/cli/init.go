package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

func (a *app) initCommand() *cobra.Command {
	var pin bool
	command := &cobra.Command{
		Use:   "init",
		Short: "Write bootstrap.yaml from flags, tfvars or Terraform's output",
		Long: "The file has no secret in it, so you can commit it. With -f - it goes to stdout. A version that you do not " +
			"give is pinned at the newest patch that its publisher lists, or offline at the one in the built-in catalogue.",
		Example: "  bootstrap init --node-ips 10.0.1.5,10.0.1.6,10.0.1.7 --cert-dnsnames rancher.example.com\n" +
			"  bootstrap init --var-file ranchhand.tfvars\n" +
			"  bootstrap init --node-ips 10.0.1.5 --ssh-proxy-host bastion.example.com --pin-host-keys",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			process, err := a.Process()
			if err != nil {
				return err
			}
			process.Choose = func(cfg *config.Config, cluster *config.Cluster) {
				a.Out.HideAll(cfg.Secrets)
				a.Publishers(cfg).ChooseFor(command.Context(), cluster)
				if warning := cluster.Exposure().Warning(time.Now()); warning != "" {
					a.Warn(warning)
				}
			}
			if pin {
				process.PinHostKeys = func(cfg *config.Config, cluster *config.Cluster) error {
					a.Out.HideAll(cfg.Secrets)
					return a.PinHostKeys(command.Context(), cfg, cluster)
				}
			}
			path := cmp.Or(a.Input.File, config.DefaultFile)
			text, warnings, err := config.Init(&a.Input, process)
			if err := cmp.Or(err, context.Cause(command.Context())); err != nil {
				return err
			}
			a.Warn(warnings...)
			if path == "-" {
				a.Out.Print("%s", text)
				return nil
			}
			if err := run.WriteNew(path, text); err != nil {
				return err
			}
			a.Out.Progress("Wrote %s. Next: `bootstrap check`, then `bootstrap up`.\n", path)
			return nil
		},
	}
	command.Flags().BoolVar(&pin, "pin-host-keys", false,
		"connect to the jump hosts and nodes, and write their SSH host keys into the file")
	return command
}
