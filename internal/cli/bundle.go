package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

func (a *app) bundleCommand() *cobra.Command {
	command := group("bundle", "Carry everything that a run fetches across an air gap",
		a.bundleListCommand(), a.bundleCreateCommand(), a.bundleVerifyCommand(), a.bundlePushCommand())
	command.Example = "  bootstrap bundle create site.tar\n  bootstrap bundle verify site.tar"
	return command
}

// scopeFlags adds the flags that list and create share, and returns their reader.
func (a *app) scopeFlags(command *cobra.Command) func() (playbook.Scope, error) {
	var scope playbook.Scope
	flags := command.Flags()
	flags.StringSliceVar(&scope.Arches, "arch", []string{"amd64"}, "the nodes' CPU `TYPES`: amd64, arm64 or both")
	packaged, packager := registry.EngineWith[engine.Packager]()
	flags.StringSliceVar(&scope.Systems, "os", nil, "the nodes' `RELEASES`, for keepalived and the Docker of an "+strings.ToUpper(packaged)+" cluster: debian/bookworm, ubuntu/noble, rhel/9, rocky/9 and so on")
	flags.BoolVar(&scope.AllRancherImages, "all-rancher-images", false, "add the images of Rancher's apps and of the clusters that it can provision")
	flags.StringSliceVar(&scope.Images, "image", nil, "further `IMAGES`, such as those that an operator starts")
	return func() (playbook.Scope, error) {
		var errs []error
		scope.Arches = slices.Compact(slices.Sorted(slices.Values(scope.Arches)))
		if len(scope.Arches) == 0 || slices.ContainsFunc(scope.Arches, func(arch string) bool { return arch != "amd64" && arch != "arm64" }) {
			errs = append(errs, fail.Hint(fmt.Errorf("--arch: %q is not a list of CPU types", strings.Join(scope.Arches, ",")), "Give amd64, arm64 or amd64,arm64."))
		}
		for _, system := range scope.Systems {
			if !packages.IsSUSE(system) { // that engine does not run there
				a.Prefer(packaged)
				errs = append(errs, packager.CheckSystem(system))
			}
		}
		for _, image := range scope.Images {
			_, err := bundle.ImageName(image)
			errs = append(errs, err)
		}
		return scope, errors.Join(errs...)
	}
}

func lacksReleases(target *playbook.Playbook, scope playbook.Scope) error {
	if target.Engine == nil || len(scope.Systems) > 0 {
		return nil
	}
	if packager, can := target.Engine.Driver.(engine.Packager); can {
		return packager.NeedsSystems()
	}
	return nil
}

type clusterItems struct {
	Name  string        `json:"name"`
	Items []bundle.Item `json:"items"`
}

func (c clusterItems) text() string {
	var rows [][]string
	for _, item := range c.Items {
		rows = append(rows, []string{"  " + item.Step, string(item.Kind), item.Arch, item.Name})
	}
	return c.Name + "\n" + report.Table(rows)
}

func (a *app) bundleListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List every file, package, chart, manifest and image that the clusters need",
		Long:    "List what `bundle create` would put into a bundle. It downloads indexes, charts and manifests to read them, and reaches no node.",
		Example: "  bootstrap bundle list --arch amd64,arm64",
		Args:    cobra.NoArgs,
	}
	readScope := a.scopeFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		scope, err := readScope()
		if err != nil {
			return err
		}
		return show(command.Context(), a, func(ctx context.Context, target *playbook.Playbook) (clusterItems, error) {
			if err := lacksReleases(target, scope); err != nil {
				a.Warn(fmt.Sprintf("%s: %v, so they are not listed", target.Name, err))
			}
			items, err := target.Inventory(ctx, scope)
			return clusterItems{target.Name, append([]bundle.Item{}, items...)}, err
		})
	}
	return command
}

func (a *app) bundleCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create FILE",
		Short: "Write one verified archive of everything that the clusters need",
		Long: "Download what `bundle list` shows into one archive. It needs the internet, and reaches no node.\n" +
			"The file appears whole or not at all. After an interruption, the same command goes on from FILE.partial.",
		Example: "  bootstrap bundle create site.tar --arch amd64,arm64\n  bootstrap bundle create site.tar --os ubuntu/noble",
		Args:    cobra.ExactArgs(1),
	}
	readScope := a.scopeFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		scope, err := readScope()
		if err != nil {
			return err
		}
		return a.WithSelection(func(s *run.Selection) error { return a.createBundle(command.Context(), s, scope, args[0]) })
	}
	return command
}

func (a *app) createBundle(ctx context.Context, s *run.Selection, scope playbook.Scope, path string) error {
	if len(s.Targets) == 0 {
		return run.ErrNoCluster
	}
	lists := make([][]bundle.Item, len(s.Targets))
	err := s.Each(func(i int, target *playbook.Playbook) (err error) {
		if versions.FitChartsToLiveVersion(target.Target) {
			a.Warn(target.Name + ": without kubernetes_version the bundle gets the newest charts, which may not fit the cluster")
		}
		if err = lacksReleases(target, scope); err == nil {
			lists[i], err = target.Inventory(a.Narrated(ctx, target), scope)
		}
		return err
	})
	if err != nil {
		return err
	}
	first := s.Targets[0]
	registries, err := bundle.NewRegistries(first.Downloads.HTTP, first.Registry, nil)
	if err != nil {
		return err
	}
	if err := bundle.Create(a.aboutBundle(ctx), path, slices.Concat(lists...), first.Downloads, registries); err != nil {
		return err
	}
	made, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer made.Close()
	return a.describeBundle(made)
}
