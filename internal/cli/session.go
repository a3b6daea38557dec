package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/history"
)

// A stateUse is what a command does with the state.
type stateUse int

const (
	// A command that is local goes by this folder alone, and does not reach a bucket.
	local stateUse = iota + 1
	reads
	// A command that records is in the history, and takes no lock.
	records
	// One that is urgent records too, and goes on without a bucket that is out of reach.
	urgent
	changes
)

// stateUses has every command that does more than show help.
var stateUses = map[string]stateUse{
	"up": changes, "destroy": changes, "restore": changes, "backup": changes, "trust": changes, "certs rotate": changes, "rekey": changes,
	"node remove": changes, "node replace": changes, "node reset": changes, "state pull": changes, "state forget": changes,
	"node patch": changes, "node reboot": changes, "node drain": changes, "node uncordon": changes, "upgrade": changes, "migrate": changes,

	"access grant": records, "access revoke": urgent,

	"access list": reads, "plan": reads, "check": reads, "status": reads, "output": reads, "tunnel": reads, "ssh": reads, "certs": reads,
	"support-bundle": reads, "bundle list": reads, "bundle create": reads, "versions": reads,

	"init": local, "adopt": local, "validate": local, "sources": local, "backup list": local, "backup verify": local, "bundle verify": local,
	"bundle push": local, "history": local, "credential": local, "addons": local, "schema": local, "version": local, "man": local,
}

func nameOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
}

// openSessions surrounds each command below parent with what its use of the state takes.
func (a *app) openSessions(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		a.openSessions(command)
		name, body := nameOf(command), command.RunE
		use := stateUses[name]
		if use <= local {
			continue
		}
		command.RunE = func(command *cobra.Command, args []string) error {
			// An error from before the command's body belongs in the event stream too.
			a.streaming = use == changes && name != "trust" || name == "plan"
			if a.LockTimeout < 0 {
				return fail.Hint(fmt.Errorf("--lock-timeout: %s is not a time to wait", a.LockTimeout), "Write it like 10m.")
			}
			work := func(ctx context.Context) error {
				a.streaming = false
				command.SetContext(ctx)
				return body(command, args)
			}
			entry := history.Entry{Command: a.Out.Clean(commandLine(command, args)), Program: programVersion()}
			switch use {
			case changes:
				return a.Changing(command.Context(), entry, work)
			case urgent:
				return a.Urgently(command.Context(), entry, work)
			case records:
				return a.Recording(command.Context(), entry, work)
			}
			return a.Reading(command.Context(), work)
		}
	}
}

// commandLine leaves out the flags' values, which may be secret.
func commandLine(command *cobra.Command, args []string) string {
	words := append([]string{nameOf(command)}, args...)
	command.Flags().Visit(func(flag *pflag.Flag) { words = append(words, "--"+flag.Name) })
	return strings.Join(words, " ")
}
