package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

func (a *app) nodeCommand() *cobra.Command {
	command := group("node", "Patch, reboot, drain, remove or replace nodes",
		a.onNodes(a.PatchNodes, &cobra.Command{
			Use:   "patch [NODE...]",
			Short: "Update the packages of one node at a time, and reboot those that need it",
			Long: "Each node that has updates is drained, updated with apt, dnf or zypper, rebooted if its system needs that, and uncordoned.\n" +
				"Held packages stay, and so do Docker and containerd under RKE. It stops at the first node that does not come back healthy.",
			Example: "  bootstrap node patch --all",
		}),
		a.onNodes(a.RebootNodes, &cobra.Command{
			Use:   "reboot [NODE...]",
			Short: "Drain, reboot and uncordon one node at a time",
			Long: "It stops at the first node that does not come back healthy.\n" +
				"If it is cut off, the same command goes on within a day, and reboots no node twice.",
			Example: "  bootstrap node reboot 10.0.1.6\n  bootstrap node reboot --all",
		}),
		a.onNodes(a.DrainNodes, &cobra.Command{
			Use:     "drain [NODE...]",
			Short:   "Move the pods off nodes, and keep them cordoned until node uncordon",
			Example: "  bootstrap node drain 10.0.1.6",
		}),
		a.onNodes(a.UncordonNodes, &cobra.Command{
			Use:     "uncordon [NODE...]",
			Short:   "Let pods onto nodes that bootstrap has cordoned",
			Example: "  bootstrap node uncordon 10.0.1.6",
		}),
		&cobra.Command{
			Use:     "remove NODE",
			Short:   "Drain a node, take it out of etcd and the cluster, and wipe it; it may be dead",
			Example: "  bootstrap node remove 10.0.1.7",
			Args:    cobra.ExactArgs(1),
			RunE:    a.streamOn(a.RemoveNode),
		},
		&cobra.Command{
			Use:   "replace NODE",
			Short: "Remove a node, then add the machine that has taken its place in the list",
			Long: "Put the new machine in the list in place of NODE first, or leave the list alone for a machine that was rebuilt at the same address.\n" +
				"The new machine is checked before anything is removed.",
			Example: "  bootstrap node replace 10.0.1.5 --node-ips 10.0.1.8,10.0.1.6,10.0.1.7",
			Args:    cobra.ExactArgs(1),
			RunE:    a.streamOn(a.ReplaceNode),
		},
		&cobra.Command{
			Use:     "reset NODE",
			Short:   "Wipe a machine that is no member: another cluster's, or one that a restore has left out",
			Example: "  bootstrap node reset 10.0.1.8",
			Args:    cobra.ExactArgs(1),
			RunE:    a.streamOn(a.ResetNode),
		})
	command.Long = "To add a node, list it in the configuration and run up."
	return command
}

// onNodes completes a command that takes nodes or --all. For the latter, work gets no names.
func (a *app) onNodes(work func(ctx context.Context, names []string) error, command *cobra.Command) *cobra.Command {
	all := command.Flags().Bool("all", false, "take every node of the cluster, one at a time")
	command.Args = cobra.ArbitraryArgs
	command.RunE = func(command *cobra.Command, names []string) error {
		if a.streaming = true; *all == (len(names) > 0) {
			return fail.Hint(fmt.Errorf("`%s` needs either nodes or --all", command.CommandPath()), "`bootstrap status` lists the nodes.")
		}
		return work(command.Context(), names)
	}
	return command
}
