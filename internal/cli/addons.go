package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

type builtInListing struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	YAML    string `json:"yaml,omitempty"`
}

func (a *app) addonsCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "addons [NAME]",
		Short:     "List the built-in add-ons, or print one",
		Long:      "With a NAME, it prints that add-on with its settings and steps.",
		Example:   "  bootstrap addons\n  bootstrap addons newrelic",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: playbook.BuiltInNames(),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listAddons()
			}
			addon, text, err := playbook.ReadBuiltIn(args[0])
			if err == nil && a.json {
				return a.Out.PrintJSON(builtInListing{args[0], addon.Summary, text})
			}
			a.Out.Print("%s", text)
			return err
		},
	}
}

func (a *app) listAddons() error {
	var all []builtInListing
	var rows [][]string
	for _, name := range playbook.BuiltInNames() {
		addon, _, err := playbook.ReadBuiltIn(name)
		if err != nil {
			return err
		}
		all, rows = append(all, builtInListing{Name: name, Summary: addon.Summary}), append(rows, []string{name, addon.Summary})
	}
	kinds := "\nYour own add-ons use one of these kinds: " + strings.Join(playbook.AddonKinds(), ", ") + ".\n"
	return a.Out.Listing(struct {
		Addons []builtInListing `json:"addons"`
	}{all}, report.Table(rows)+kinds)
}
