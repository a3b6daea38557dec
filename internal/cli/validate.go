package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check the input without connecting, and print every cluster",
		Example: "  bootstrap validate -f clusters.yaml --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.WithSelection(func(s *run.Selection) error { return a.validate(command.Context(), s) })
		},
	}
}

func (a *app) validate(ctx context.Context, s *run.Selection) error {
	if err := a.Validate(ctx, s); err != nil {
		return err
	}
	summary := s.Config.Summary()
	for i, c := range s.Config.Clusters {
		target, described := s.Opened(c.Name), "  create: false, so it is only listed\n"
		if target != nil {
			for j, node := range target.Hosts { // ssh_config has the last word on these
				summary.Clusters[i].Nodes[j].Port, summary.Clusters[i].Nodes[j].User = node.SSH.Endpoint().Port, node.SSH.Endpoint().User
			}
			described = describe(target, summary.Clusters[i])
			a.WarnOfVersions(target, versions.Exposure(target.Target))
		}
		if !a.json {
			a.Out.Print("%s\n%s", c.Name, described)
		}
	}
	if a.json {
		return a.Out.PrintJSON(summary)
	}
	if shared := s.Config.State; shared != nil {
		a.Out.Print("The state is shared through %s. Recipients: %d\n", shared.URL, len(shared.Recipients))
	}
	return nil
}

func describe(target *playbook.Playbook, summary config.ClusterSummary) string {
	var rows [][]string
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, []string{"  " + label, text})
		}
	}
	add("provider", strings.TrimSpace(summary.Provider+" "+summary.KubernetesVersion))
	add("environment", summary.Environment)
	add("project", target.Project)
	add("location", target.Location)
	for _, pool := range target.Pools {
		add("pool "+pool.Name, cloud.SizeOf(pool))
	}
	add("tags", strings.Join(target.Tags, " "))
	for _, node := range summary.Nodes {
		add("node "+node.Name, node.User+"@"+net.JoinHostPort(node.Address, strconv.Itoa(node.Port))+"  "+strings.Join(node.Roles, ", "))
		add("  labels", labels.Set(node.Labels).String())
		add("  taints", strings.Join(node.Taints, ","))
	}
	add("endpoint", strings.Join(target.Endpoint.Names(), ", "))
	if len(target.Hosts) > 0 {
		for _, jump := range target.Hosts[0].SSH.Jumps() {
			add("through", jump.User+"@"+net.JoinHostPort(jump.Host, strconv.Itoa(jump.Port)))
		}
	}
	if names := target.Certificate.Names; len(names.All()) > 0 {
		add("certificate", names.String())
	}
	add("certificate from", sourceOf(target.Cluster.Certificate))
	if address, _ := target.RancherURL(); address != "" {
		version := target.Rancher.Version
		if target.Open.Rancher == config.AnyVersion && target.Platform().Kubernetes == "" {
			version = "the newest that fits the cluster,"
		}
		add("rancher", version+" at "+address)
	}
	if b := target.Backups; b != nil {
		add("backups", fmt.Sprintf("every %s to %s, keeping %d. Recipients: %d", b.Every, b.URL, b.Keep, len(b.Recipients)))
	}
	for _, addon := range target.Addons {
		add("add-on "+addon.ID, addon.Use)
	}
	add("imported into", target.ImportTo)
	return report.Table(rows)
}

// sourceOf is "" for a generated certificate.
func sourceOf(cert config.Certificate) string {
	switch {
	case cert.Issuer != nil:
		return cmp.Or(cert.Issuer.Kind, "the issuer") + " " + cert.Issuer.Name
	case cert.ACME == nil:
		return string(cert.CertFile)
	case cert.ACME.DNS01.IsZero():
		return download.Redact(cert.ACME.Server) + ", by HTTP-01"
	}
	return download.Redact(cert.ACME.Server) + ", by DNS-01"
}
