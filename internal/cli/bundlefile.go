package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// aboutBundle is narrated for work that belongs to no one cluster.
func (a *app) aboutBundle(ctx context.Context) context.Context {
	return step.WithSink(ctx, a.Out.Sink("bundle", "", io.Discard))
}

// openBundle returns a bundle only if all of it is as its index says.
func (a *app) openBundle(ctx context.Context, path string) (*bundle.Bundle, error) {
	opened, err := bundle.Open(path)
	if err != nil {
		return nil, err
	}
	if err := opened.Verify(a.aboutBundle(ctx)); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

// offerBundle gives --bundle and --online to the commands that run the playbook.
func (a *app) offerBundle(root *cobra.Command) {
	for _, name := range []string{"check", "plan", "up", "restore", "node remove", "node replace", "certs rotate", "rekey"} {
		command, _, _ := root.Find(strings.Fields(name))
		path := command.Flags().String("bundle", "", "use this `FILE` of bundle create, and not the internet")
		online := new(bool)
		if name != "check" {
			online = command.Flags().Bool("online", false, "let an air-gapped cluster use the internet from now on")
		}
		command.PreRunE = func(command *cobra.Command, _ []string) (err error) {
			// An empty name is refused too: it is what an unset variable gives.
			switch bundled := command.Flags().Changed("bundle"); {
			case bundled && *online:
				err = fail.Hint(errors.New("--bundle keeps a cluster air-gapped, and --online ends that"), "Give one of the two.")
			case *online:
				command.SetContext(airgap.Online(command.Context()))
			case bundled:
				a.Bundle, err = a.openBundle(command.Context(), *path)
			}
			a.streaming = err != nil && name != "check"
			return err
		}
	}
}

func (a *app) describeBundle(b *bundle.Bundle) error {
	text := fmt.Sprintf("%s is whole: %d files, %d images, %.1f MiB\nid %s\n",
		b.Path, len(b.Files), len(b.Images), float64(b.Size)/(1<<20), b.ID)
	return a.Out.Result(struct {
		Path   string         `json:"path"`
		ID     string         `json:"id"`
		Bytes  int64          `json:"bytes"`
		Files  []bundle.File  `json:"files"`
		Images []bundle.Image `json:"images"`
	}{b.Path, b.ID, b.Size, b.Files, b.Images}, text)
}

func (a *app) bundleVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check that a bundle is whole, and print its id; it needs no configuration",
		Example: "  bootstrap bundle verify site.tar",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			opened, err := a.openBundle(command.Context(), args[0])
			if err != nil {
				return err
			}
			defer opened.Close()
			return a.describeBundle(opened)
		},
	}
}

func (a *app) bundlePushCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "push FILE",
		Short: "Fill the clusters' registry with a bundle's images",
		Long: "Copy the bundle's images to the registry.mirror of each selected cluster, from this machine.\n" +
			"It sends only what the registry lacks, so the same command goes on after an interruption.",
		Example: "  bootstrap bundle push site.tar",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.WithSelection(func(s *run.Selection) error { return a.pushBundle(command.Context(), s, args[0]) })
		},
	}
}

func (a *app) pushBundle(ctx context.Context, s *run.Selection, path string) error {
	var mirrors []config.Registry
	for _, target := range s.Targets {
		if given := target.Registry; given.Mirror != "" && !slices.ContainsFunc(mirrors, func(r config.Registry) bool { return r.Prefix() == given.Prefix() }) {
			mirrors = append(mirrors, given)
		}
	}
	if len(mirrors) == 0 {
		return fail.Hint(errors.New("no selected cluster has a registry to push to"), "Set registry.mirror in the configuration file.")
	}
	opened, err := a.openBundle(ctx, path)
	if err != nil {
		return err
	}
	defer opened.Close()
	all := []bundle.Copy{}
	var errs []error
	for _, mirror := range mirrors {
		registries, err := bundle.NewRegistries(s.Targets[0].Downloads.HTTP, mirror, nil)
		if err == nil {
			var copies []bundle.Copy
			copies, err = opened.Push(a.aboutBundle(ctx), registries)
			all = append(all, copies...)
		}
		errs = append(errs, err)
	}
	var rows [][]string
	for _, c := range all {
		rows = append(rows, []string{string(c.Outcome), c.Image})
	}
	return errors.Join(append(errs, a.Out.Listing(struct {
		Images []bundle.Copy `json:"images"`
	}{all}, report.Table(rows)))...)
}
