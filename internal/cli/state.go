package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/operate"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Rebuild the state directory from the cluster", &cobra.Command{
		Use:   "pull",
		Short: "Rebuild the state directory and the kubeconfig from the cluster or its nodes",
		Long: "For a colleague's fresh clone, for CI, or after someone else has changed the cluster. It changes nothing there.\n" +
			"The root CA's key cannot be recovered, and nothing that bootstrap does needs it.",
		Example: "  bootstrap state pull && bootstrap plan",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.operating(command.Context(), "state-pull", func(ctx context.Context, r *run) error {
				return step.Do(ctx, step.Key{Step: "pull"}, nil, func(ctx context.Context) error { return operate.Pull(ctx, r.target) })
			})
		},
	})
}

func (a *app) destroyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "destroy",
		Short:   "Take the cluster off its machines, then delete its state",
		Long:    "List what goes, and ask for the cluster's name unless --yes is given. Docker and the tools stay, and up works on the machines again.",
		Example: "  bootstrap destroy --only training",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var dropState func() error
			err := a.operating(command.Context(), "destroy", func(ctx context.Context, r *run) (err error) {
				var operation *operate.Operation
				if operation, dropState, err = operate.Destroy(ctx, r.target); err != nil {
					return err
				}
				if err := r.confirmByName(ctx, changesOf(operation)); err != nil {
					return err
				}
				return r.performAgreed(ctx, operation)
			})
			if err != nil {
				return err
			}
			return dropState()
		},
	}
}

func (r *run) confirmByName(ctx context.Context, changes step.Results) error {
	if r.yes || !r.out.CanAsk() {
		return r.confirm(ctx, changes)
	}
	typed, err := r.out.AskAbout(ctx, r.target.Name, changes, fmt.Sprintf("Type %s to destroy it: ", r.target.Name))
	if err == nil && typed != r.target.Name {
		return errors.New("that is not the cluster's name, so nothing was changed")
	}
	return err
}
