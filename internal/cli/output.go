package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

func (a *app) outputCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "output [url | admin-password | kubeconfig | ca]",
		Short: "Print Rancher's URL, the password, the kubeconfig or the CA",
		Long: "For kubeconfig and ca it prints the contents of those files. If the node of the kubeconfig's main context is " +
			"down, a live one takes its place. Without a name, it prints where everything is, and no secret.",
		Example:   "  bootstrap output admin-password\n  bootstrap output ca > rancher-ca.pem",
		ValidArgs: []string{"url", "admin-password", "kubeconfig", "ca"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: a.onCluster(func(ctx context.Context, target *playbook.Playbook, args []string) error {
			if a.WriteMissingFiles(ctx, target); len(args) == 0 {
				return a.showAccess(ctx, target)
			}
			value, err := output(ctx, target, args[0])
			if err != nil {
				return err
			}
			return a.Out.Result(value, strings.TrimSuffix(value, "\n")+"\n")
		}),
	}
}

func (a *app) showAccess(ctx context.Context, target *playbook.Playbook) error {
	access := a.Access(target, mayHaveRancher(ctx, target))
	switch {
	case len(access.Notes) > 0:
	case target.Provided.KubeconfigPath() != "":
		a.Out.Progress("%s: nothing to show, since this folder has no kubeconfig or keys of it. `bootstrap up` builds it. "+
			"If it was built from another folder, run `bootstrap state pull`.\n", target.Name)
	default: // an existing cluster has none of these in any folder
		a.Out.Progress("%s: nothing to show, since it has no Rancher and its credentials are those under kube_config.\n",
			target.Name)
	}
	return a.Out.Access(access)
}

func output(ctx context.Context, target *playbook.Playbook, name string) (string, error) {
	switch {
	case name == "kubeconfig" && target.Provided.KubeconfigPath() == "":
		return "", fail.Hint(errors.New("bootstrap writes no kubeconfig for an existing cluster"), "Use the credentials under its kube_config key.")
	case name == "kubeconfig":
		text, err := os.ReadFile(target.Provided.KubeconfigPath())
		if err != nil || target.Engine == nil {
			return string(text), fail.Hint(err, "`bootstrap up` writes it.")
		}
		text, err = target.Engine.LocalKubeconfig().Working(ctx, text)
		return string(text), err
	case name == "ca":
		identity, err := target.Certificate.Identity()
		if where := target.IngressSecret(); where.NamesRoot {
			identity, err = where.Current(ctx)
		}
		if err != nil {
			return "", err
		}
		if identity.Root == nil {
			return "", errors.New("the certificate comes from a public CA, which clients trust already")
		}
		return string(certs.Encode(identity.Root)), nil
	case target.Rancher == nil:
		return "", fail.Hint(errors.New("this cluster has no Rancher"), "Add a rancher key to it.")
	case name == "url" && target.Drill != nil:
		return "", fail.Hint(errors.New("the copy has no URL of its own: its Rancher has production's, which leads to production"),
			"Reach the copy with `bootstrap tunnel --drill`.")
	case name == "url":
		return target.RancherURL()
	default:
		return target.Password().Value(ctx)
	}
}

// mayHaveRancher is false if the cluster says that it has none. Where things are is worth knowing while it is down.
func mayHaveRancher(ctx context.Context, target *playbook.Playbook) bool {
	if target.Rancher == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	deployed, err := helm.Deployed(ctx, target.API, rancher.Namespace, rancher.Release)
	return err != nil || deployed.Name != ""
}
