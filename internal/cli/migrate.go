package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

func (a *app) migrateCommand() *cobra.Command {
	var move run.Move
	command := &cobra.Command{
		Use:   "migrate OLD NEW",
		Short: "Move a Rancher from RKE 1 to a new RKE2 cluster",
		Long: "It builds NEW, and keeps the CA, the name and the passwords. Rancher is down from its stop in OLD until you have pointed " +
			"its name at NEW. The command pauses for that switch, and again for your confirmation, which --yes does not give. " +
			"Without a terminal it exits 2 at either pause. After a pause or a kill, run it again.",
		Example: "  bootstrap migrate old new\n  bootstrap migrate old new --confirm\n  bootstrap migrate old new --abort",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			a.streaming, move.Old, move.New = true, args[0], args[1]
			if move.Confirm && move.Abort {
				return fail.Hint(errors.New("--confirm ends the migration, and --abort undoes it"), "Give only one of them.")
			}
			if move.NewIsOff && !move.Abort {
				return fail.Hint(errors.New("--new-is-off is for a return to the old cluster"), "Add --abort, or leave it out.")
			}
			ended, err := a.Migrate(command.Context(), move)
			if !ended {
				a.exitCode = exitChanges
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&move.Confirm, "confirm", false, "end the migration, which rules out --abort")
	flags.BoolVar(&move.Abort, "abort", false, "stop the new Rancher, and start the old one again")
	flags.BoolVar(&move.NewIsOff, "new-is-off", false, "with --abort, take your word that the machines of NEW are off and will be wiped")
	flags.StringVar(&move.Repository, "operator-repository", migrate.DefaultRepository, "take the backup operator's charts from this `URL`")
	return command
}
