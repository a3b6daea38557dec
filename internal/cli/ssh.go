package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func (a *app) sshCommand() *cobra.Command {
	var tty bool
	command := &cobra.Command{
		Use:   "ssh NODE [-- COMMAND...]",
		Short: "Run a command or a shell on a node",
		Long: "NODE is a name or an address, and is reached as by every other command. Input, output and the exit code pass " +
			"through unchanged. As with ssh, the words of COMMAND are joined with spaces and given to the user's shell on " +
			"the node.",
		Example: "  bootstrap ssh 10.0.1.5\n  bootstrap ssh 10.0.1.5 -- kubectl get nodes",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.onCluster(func(ctx context.Context, target *playbook.Playbook, args []string) error {
			node, err := findNode(target, args[0])
			if err != nil {
				return err
			}
			if err := target.State.Create(); err != nil {
				return err
			}
			a.exitCode, err = node.SSH.Interact(ctx, ssh.Terminal{
				Command: strings.Join(args[1:], " "), TTY: tty || len(args) == 1 && a.Out.CanAsk(),
				Stdin: a.Stdin, Stdout: a.stdout, Stderr: a.stderr,
			})
			return err
		}),
	}
	command.Flags().BoolVarP(&tty, "tty", "t", false, "give COMMAND a terminal")
	return command
}

func findNode(target *playbook.Playbook, name string) (host.Node, error) {
	if i := slices.IndexFunc(target.Hosts, func(node host.Node) bool { return cluster.Names(node, name) }); i >= 0 {
		return target.Hosts[i], nil
	}
	if len(target.Hosts) == 0 {
		return host.Node{}, errors.New("bootstrap reaches no node of this cluster over SSH")
	}
	names := make([]string, len(target.Hosts))
	for i, node := range target.Hosts {
		names[i] = node.Name
	}
	return host.Node{}, fail.Hint(fmt.Errorf("there is no node %q", name), "The nodes are %s.", strings.Join(names, ", "))
}

func (a *app) trustCommand() *cobra.Command {
	var fingerprint string
	command := &cobra.Command{
		Use:   "trust HOST --fingerprint SHA256:...",
		Short: "Accept the new SSH host key of a rebuilt node or jump host",
		Long: "The recorded key is replaced only if the key that the host shows now has this fingerprint. Read it on the " +
			"machine's console with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub`.",
		Example: "  bootstrap trust 10.0.1.5 --fingerprint SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
		Args:    cobra.ExactArgs(1),
		RunE: a.onCluster(func(ctx context.Context, target *playbook.Playbook, args []string) error {
			if err := target.Trust(ctx, args[0], fingerprint); err != nil {
				return err
			}
			a.Out.Progress("%s is now known by %s\n", args[0], fingerprint)
			return nil
		}),
	}
	command.Flags().StringVar(&fingerprint, "fingerprint", "", "the new key's `SHA256:...` fingerprint")
	_ = command.MarkFlagRequired("fingerprint") // it was defined on the line above
	return command
}
