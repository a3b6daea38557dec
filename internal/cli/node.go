package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/operate"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func (a *app) nodeCommand() *cobra.Command {
	remove := &cobra.Command{
		Use:     "remove NODE",
		Short:   "Drain a node, take it out of etcd and the cluster, and wipe it; it may be dead",
		Example: "  bootstrap node remove 10.0.1.7",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.operating(command.Context(), "node-remove", func(ctx context.Context, r *run) error {
				operation, err := operate.Remove(ctx, r.target, args[0])
				if err != nil {
					return err
				}
				if slices.ContainsFunc(r.target.Hosts, func(node host.Node) bool { return playbook.Names(node, args[0]) }) {
					step.Warnf(ctx, "take %s out of your list of nodes too, or the next `up` adds it again", args[0])
				}
				return r.thenUp(ctx, operation, operation.On)
			})
		},
	}
	replace := &cobra.Command{
		Use:   "replace NODE",
		Short: "Remove a node, then add the machine that has taken its place in the list",
		Long: "Put the new machine in the list in place of NODE first, or leave the list alone for a machine that was rebuilt at the same address.\n" +
			"The new machine is checked before anything is removed.",
		Example: "  bootstrap node replace 10.0.1.5 --node-ips 10.0.1.8,10.0.1.6,10.0.1.7",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.operating(command.Context(), "node-replace", func(ctx context.Context, r *run) error {
				operation, err := operate.Replace(ctx, r.target, args[0])
				if err != nil {
					return err
				}
				return r.thenUp(ctx, operation, r.target)
			})
		},
	}
	reset := &cobra.Command{
		Use:     "reset NODE",
		Short:   "Wipe what another cluster has left on a listed machine",
		Example: "  bootstrap node reset 10.0.1.8",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.operating(command.Context(), "node-reset", func(ctx context.Context, r *run) error {
				operation, err := operate.Reset(ctx, r.target, args[0])
				if err != nil {
					return err
				}
				return r.perform(ctx, operation)
			})
		},
	}
	return group("node", "Remove, replace or reset a node; to add one, list it and run up", remove, replace, reset)
}

// group makes a command that only holds others. Unlike cobra's default, a mistyped member is an error.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Example: members[0].Example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(members...)
	return command
}
