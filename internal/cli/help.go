package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/cli/reference"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
)

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the man page",
		Example: "  bootstrap man > /usr/local/share/man/man1/bootstrap.1",
		Args:    cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			a.Out.Print("%s", reference.ManPage(command.Root(), programVersion()))
		},
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of bootstrap.yaml, for editors",
		Example: "  bootstrap schema > bootstrap.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema, err := config.Schema(registry.Rules())
			a.Out.Print("%s", schema)
			return err
		},
	}
}

// group makes a command that only holds others. Unlike cobra's default, a mistyped member is an error.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Example: members[0].Example, Args: cobra.NoArgs,
		Annotations: map[string]string{reference.OnlyHolds: "true"},
		RunE:        func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(members...)
	return command
}

// addCobrasCommands adds help and completion now and not at the last moment, so that they can have examples too.
func addCobrasCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for example, path := range map[string][]string{
		"bootstrap help node remove":                                            {"help"},
		"bootstrap completion bash > /etc/bash_completion.d/bootstrap":          {"completion"},
		"bootstrap completion bash >> ~/.bash_completion":                       {"completion", "bash"},
		`bootstrap completion zsh > "${fpath[1]}/_bootstrap"`:                   {"completion", "zsh"},
		"bootstrap completion fish > ~/.config/fish/completions/bootstrap.fish": {"completion", "fish"},
		"bootstrap completion powershell | Out-String | Invoke-Expression":      {"completion", "powershell"},
	} {
		if command, _, err := root.Find(path); err == nil {
			command.Example, command.Long = "  "+example, ""
		}
	}
}
