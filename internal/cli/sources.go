package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

type clusterSources struct {
	Name    string          `json:"name"`
	Sources []bundle.Source `json:"sources"`
}

func (a *app) sourcesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sources",
		Short: "List what a run downloads, and which machine does",
		Long: "It needs no connection. It lists the repositories, files, charts and Kubernetes images of a first install. " +
			"`bootstrap bundle list` also has the images that charts and manifests name.",
		Example: "  bootstrap sources --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return show(command.Context(), a, func(ctx context.Context, target *playbook.Playbook) (clusterSources, error) {
				sources, err := target.Sources(ctx)
				return clusterSources{target.Name, append([]bundle.Source{}, sources...)}, err
			})
		},
	}
}

func (c clusterSources) text() string {
	var rows [][]string
	for _, source := range c.Sources {
		rows = append(rows, []string{"  " + source.Step, source.By, source.What})
	}
	return c.Name + "\n" + report.Table(rows)
}
