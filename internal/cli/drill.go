package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

// drillUses has the commands that take --drill.
var drillUses = map[string]run.DrillUse{
	"restore": run.BeginsDrill, "destroy": run.EndsDrill,
	"status": run.VisitsDrill, "output": run.VisitsDrill, "tunnel": run.VisitsDrill, "ssh": run.VisitsDrill,
}

// offerDrill surrounds the commands' sessions, which must see only the copy.
func (a *app) offerDrill(root *cobra.Command) {
	for _, command := range root.Commands() {
		use, body := drillUses[command.Name()], command.RunE
		if use == 0 {
			continue
		}
		usage := "work on the copy that restore --drill has built, and not on production"
		if use == run.BeginsDrill {
			usage = "build a fenced copy on the spare machines that --node-ips names, and leave production alone"
		}
		drill := command.Flags().Bool("drill", false, usage)
		if use == run.EndsDrill {
			command.MarkFlagsMutuallyExclusive("drill", "unlisted")
		}
		command.RunE = func(command *cobra.Command, args []string) error {
			if !*drill {
				return body(command, args)
			}
			a.streaming = use != run.VisitsDrill
			return a.OnDrill(command.Context(), use, func() error { return body(command, args) })
		}
	}
}
