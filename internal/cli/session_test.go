package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

// A command that is left out would work on a stale copy of a shared state, and without its lock.
func TestEveryCommandSaysHowItUsesTheState(t *testing.T) {
	root := new(app).rootCommand()
	for commands := root.Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		command := commands[0]
		if !command.HasSubCommands() && !isCobras(command) {
			assert.NotZero(t, stateUses[nameOf(command)], nameOf(command))
		}
	}
}

func isCobras(command *cobra.Command) bool {
	return command.Name() == "help" || command.IsAdditionalHelpTopicCommand() || command.Parent().Name() == "completion"
}
