package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in `make build` and `make dist`.
var version string

// programVersion falls back on what Go has recorded: the module's version after `go install`, or git's in a checkout.
func programVersion() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(version, info.Main.Version)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of bootstrap, and of its RKE and Helm",
		Example: "  bootstrap version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info, _ := debug.ReadBuildInfo()
			modules := map[string]string{}
			for _, module := range info.Deps {
				modules[module.Path] = module.Version
			}
			v := struct {
				Version string `json:"version"`
				RKE     string `json:"rke"`
				Helm    string `json:"helm"`
				Go      string `json:"go"`
			}{programVersion(), modules["github.com/rancher/rke"], modules["helm.sh/helm/v3"], runtime.Version()}
			return a.Out.Result(v, fmt.Sprintf("bootstrap %s (RKE %s, Helm %s, %s)\n", v.Version, v.RKE, v.Helm, v.Go))
		},
	}
}
