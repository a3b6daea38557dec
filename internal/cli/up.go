package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
)

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "plan",
		Short:   "Show what up would change; exit 2 if there is anything",
		Example: "  bootstrap plan\n  bootstrap plan --until kubernetes --json\n  bootstrap plan --out reviewed.plan",
	}
	out := command.Flags().String("out", "", "save the plan as `FILE`, for up --plan")
	return a.graphCommand(command, func(ctx context.Context, until string) (err error) {
		var changes bool
		if command.Flags().Changed("out") {
			changes, err = a.SavePlan(ctx, *out, a.invocation(command, until))
		} else {
			changes, err = a.Plan(ctx, until)
		}
		if changes {
			a.exitCode = exitChanges
		}
		return err
	})
}

func (a *app) upCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "up",
		Short: "Install, resume, repair or change the clusters",
		Long: "Restarts, upgrades, removals and whatever a cloud bills ask first, or need --yes. You can kill a run at any " +
			"moment: the next one finishes the job.",
		Example: "  bootstrap up --node-ips 10.0.1.5,10.0.1.6,10.0.1.7 --ssh-proxy-host bastion.example.com --cert-dnsnames rancher.example.com\n" +
			"  terraform output -json | bootstrap up --terraform-output -\n" +
			"  bootstrap up --plan reviewed.plan",
	}
	command.Flags().BoolVar(&a.timings, "timings", false, "end with where the time went, and the critical path")
	plan := command.Flags().String("plan", "", "apply only this `FILE` of plan --out, and ask nothing")
	return a.graphCommand(command, func(ctx context.Context, until string) error {
		if command.Flags().Changed("plan") { // also when it is empty, as from a variable that is not set
			return a.UpReviewed(ctx, *plan, a.invocation(command, until))
		}
		return a.Up(ctx, until)
	})
}

func (a *app) invocation(command *cobra.Command, until string) planfile.Invocation {
	given := planfile.Invocation{Program: programVersion(), Until: until}
	given.Online, _ = command.Flags().GetBool("online") // offerBundle has defined it
	if a.Bundle != nil {
		given.Bundle = a.Bundle.ID
	}
	return given
}

func (a *app) graphCommand(command *cobra.Command, do func(ctx context.Context, until string) error) *cobra.Command {
	until := command.Flags().String("until", "", "leave out the steps listed after `STEP`")
	command.Flags().BoolVar(&a.SkipUnreachable, "skip-unreachable", false, "do what is safe without a dead node, and exit 2")
	command.Args = cobra.NoArgs
	command.RunE = a.stream(func(ctx context.Context) error {
		if a.SkipUnreachable && (command.Flags().Changed("out") || command.Flags().Changed("plan")) {
			return fail.Hint(errors.New("a saved plan is of whole clusters, so it does not go with --skip-unreachable"), "Leave one of the two out.")
		}
		err := a.NameUnlisted(ctx, do(ctx, *until))
		if a.Incomplete() {
			a.exitCode = exitChanges
		}
		return err
	})
	return command
}
