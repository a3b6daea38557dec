package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/cli/reference"
)

// tasks groups the commands in the top help, each group in the order in which people need its commands.
var tasks = []struct{ title, commands string }{
	{"Build a cluster", "init validate check plan up adopt"},
	{"Use it", "status output tunnel ssh access"},
	{"Keep it running", "versions upgrade node certs migrate destroy"},
	{"Back up and recover", "backup restore rekey state trust"},
	{"Find out what happened", "history support-bundle"},
	{"Work without the internet", "sources bundle"},
	{"About this program", "addons schema man completion version credential"},
}

var sharedFlagTopics = []reference.Topic{
	{Title: "Where the input is", Flags: []string{"config", "only", "sensitive-inputs", "var-file", "terraform-", "working-dir", "identity"}},
	{Title: "How a command runs", Flags: []string{"json", "yes", "verbose", "parallel", "lock-timeout"}},
	{Title: "Nodes and SSH", Flags: []string{"node-ips", "provider", "ssh-", "ansible-"}},
	{Title: "Rancher", Flags: []string{"cert-dnsnames", "cert-ipaddresses", "admin-password", "rancher-image-tag"}},
	{Title: "Versions", Flags: []string{
		"kubernetes-version", "rancher-version", "cert-manager-version", "kubectl-version", "helm-version", "rke-version"}},
	{Title: "Docker, for RKE 1", Flags: []string{"docker-"}},
	{Title: "New Relic", Flags: []string{"newrelic-", "helm-v3-"}},
}

func init() { cobra.EnableCommandSorting = false }

// arrangeHelp sorts the commands by task, and gives all of them the short help.
func arrangeHelp(root *cobra.Command) {
	commands := slices.Clone(root.Commands())
	for _, task := range tasks {
		root.AddGroup(&cobra.Group{ID: task.title, Title: task.title})
		for name := range strings.FieldsSeq(task.commands) {
			if i := slices.IndexFunc(commands, func(command *cobra.Command) bool { return command.Name() == name }); i >= 0 {
				commands[i].GroupID = task.title
				root.RemoveCommand(commands[i])
				root.AddCommand(commands[i])
			}
		}
	}
	// Without a body, cobra takes a command for a topic of help.
	topic := &cobra.Command{Use: "flags", Short: "The flags that every command takes"}
	root.AddCommand(topic)
	root.SetHelpFunc(func(command *cobra.Command, _ []string) {
		text := reference.SharedFlags(root.PersistentFlags(), sharedFlagTopics)
		if command != topic {
			text = reference.Help(command)
		}
		_, _ = fmt.Fprint(command.OutOrStdout(), text)
	})
}
