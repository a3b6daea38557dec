package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

func (a *app) versionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "versions",
		Short: "Show the installed versions; exit 2 if an upgrade is due",
		Long: "For each cluster's Kubernetes, Rancher and cert-manager, it shows the newest version that fits, the end of " +
			"life and the known vulnerabilities. It also shows the path that upgrade would take.\n\n" +
			"An upgrade is due if an installed version has a known vulnerability or a newer patch, or if its life ends " +
			"within 30 days or has ended. A newer minor version alone does not make it due. The exit code is 1 if a cluster " +
			"cannot be read. If a publisher does not answer, the built-in catalogue says what is newest.",
		Example: "  bootstrap versions\n  bootstrap versions --json",
		Args:    cobra.NoArgs,
		RunE:    a.versions,
	}
}

func (a *app) versions(command *cobra.Command, _ []string) error {
	var due atomic.Bool
	ctx, now := command.Context(), time.Now()
	err := a.WithCurrent(ctx, func(s *run.Selection) error {
		publishers := a.Publishers(s.Config)
		return showEach(ctx, a, s, func(ctx context.Context, target *playbook.Playbook) (clusterVersions, error) {
			unknown := clusterVersions{versions.NewReport(target.Cluster, versions.StateUnknown, now)}
			if err := a.RequireCluster(ctx, target); err != nil {
				return unknown, err
			}
			planner, err := publishers.PlannerFor(ctx, target.Target)
			switch {
			case err != nil:
				return unknown, cmp.Or(target.CheckGone(ctx), err)
			case planner == nil:
				return clusterVersions{versions.NewReport(target.Cluster, versions.StateAbsent, now)}, nil
			case planner.Unread != nil:
				return unknown, planner.Unread
			}
			found := planner.Report(now)
			due.CompareAndSwap(false, found.Due)
			return clusterVersions{found}, nil
		})
	})
	if due.Load() {
		a.exitCode = exitChanges
	}
	return a.NameUnlisted(ctx, err)
}

type clusterVersions struct{ *versions.Report }

func (v clusterVersions) text() string {
	switch v.State {
	case versions.StateUnknown:
		return "" // the error says why
	case versions.StateAbsent:
		return v.Name + ": not built yet\n"
	}
	verdict, fromCatalogue := "no upgrade is due", "ends of life and vulnerabilities"
	if v.Due {
		verdict = "an upgrade is due"
	}
	rows := [][]string{{"  COMPONENT", "INSTALLED", "NEWEST THAT FITS", "END OF LIFE", "VULNERABILITIES"}}
	for _, c := range v.Components {
		newest := cmp.Or(c.Newest, "-")
		if c.Source == versions.FromCatalogue {
			newest, fromCatalogue = newest+" *", "ends of life, vulnerabilities and the versions marked *"
		}
		rows = append(rows, []string{"  " + c.Component.String(), c.Installed, newest, endOfLife(c), vulnerabilities(c)})
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n%s", v.Name, verdict, report.Table(rows))
	for _, reason := range v.Reasons {
		fmt.Fprintf(&text, "  due: %s\n", reason)
	}
	for i, hop := range v.Path {
		fmt.Fprintf(&text, "  hop %d: %s %s to %s\n", i+1, hop.Component, hop.From, hop.To)
	}
	for _, note := range v.Notes {
		fmt.Fprintf(&text, "  note: %s\n", note)
	}
	fmt.Fprintf(&text, "  The %s are from the catalogue of %s, which is %d days old.\n", fromCatalogue, v.Catalogue.Date, v.Catalogue.Days)
	return text.String()
}

func endOfLife(c versions.ComponentReport) string {
	if c.Ended {
		return strings.TrimPrefix(c.EndOfLife+", past", ", ")
	}
	return cmp.Or(c.EndOfLife, "not known")
}

// vulnerabilities names the worst, and leaves the rest to --json.
func vulnerabilities(c versions.ComponentReport) string {
	if len(c.Advisories) == 0 {
		return "none known"
	}
	text := fmt.Sprintf("%s (CVSS %s)", c.Advisories[0].ID, c.Advisories[0].CVSS)
	if more := len(c.Advisories) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
