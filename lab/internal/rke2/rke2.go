// Package rke2 stands in for RKE2: its settings, files, refusals and commands, around a real
// etcd, containerd and Kubernetes. Its errors are in RKE2's words.
package rke2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/options"
)

// Run runs one command line as the given release would.
func Run(ctx context.Context, version string, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errors.New("give a command: server, agent, etcd-snapshot, certificate, token or secrets-encrypt")
	}
	command, verb, args := args[0], "", args[1:]
	switch command {
	case "--version", "-v":
		_, err := fmt.Fprintf(out, "rke2 version %s (%s)\ngo version %s\n", version, strings.Repeat("0", 40), runtime.Version())
		return err
	case "etcd-snapshot", "certificate", "token", "secrets-encrypt":
		// Flags may stand on either side of the verb.
		i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if i < 0 {
			return fmt.Errorf("%s needs a subcommand", command)
		}
		verb = args[i]
		args = slices.Concat(args[:i], args[i+1:])
	case "server", "agent":
	default:
		return noHelpTopic(command)
	}
	if command == "certificate" && verb == "rotate-ca" {
		command = verb
	}
	o, err := options.Parse(command, args)
	if err != nil {
		return err
	}
	n := &node{Options: o, version: version, role: command}
	switch command {
	case "server":
		return unlessShutdown((&server{node: n}).run(ctx))
	case "agent":
		return unlessShutdown(n.runAgent(ctx))
	case "etcd-snapshot":
		return n.snapshotCommand(ctx, verb, out)
	case "token":
		return n.tokenCommand(ctx, verb, out)
	case "rotate-ca":
		return n.rotateCACommand(ctx, out)
	case "secrets-encrypt":
		return n.encryptionCommand(ctx, verb, out)
	}
	return n.certificateCommand(verb, out)
}

// shutdown marks a fault after which RKE2 exits with 0.
type shutdown struct{ error }

func unlessShutdown(err error) error {
	if errors.As(err, new(shutdown)) {
		logrus.Errorf("Shutdown request received: %v", err)
		return nil
	}
	return err
}

// sentence is an error that RKE2 starts with a capital.
type sentence string

func (s sentence) Error() string { return string(s) }

func noHelpTopic(word string) error { return sentence("No help topic for '" + word + "'") }

func notPlayed(command string) error {
	return fmt.Errorf("RKE2 has %s, but the lab's stand-in does not play it", command)
}
