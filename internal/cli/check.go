package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

type clusterCheck struct {
	Name string `json:"name"`
	check.Report
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Find every problem on every node, each with its fix",
		Long: "These are the checks that up begins with, and they change nothing. The exit code is 1 if there is an error, " +
			"and 0 if there are only warnings. For an existing cluster it checks that the API answers, and for a cloud " +
			"cluster that the credentials work.",
		Example: "  bootstrap check --node-ips 10.0.1.5,10.0.1.6,10.0.1.7",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var failed atomic.Bool
			read := func(ctx context.Context, target *playbook.Playbook) (clusterCheck, error) {
				result, err := a.check(ctx, target)
				failed.CompareAndSwap(false, result.Err() != nil)
				return clusterCheck{target.Name, result}, err
			}
			ctx := command.Context()
			err := a.WithAsBuilt(ctx, func(s *run.Selection) error { return showEach(ctx, a, s, read) })
			if failed.Load() {
				a.exitCode = exitError
			}
			return err
		},
	}
}

func (a *app) check(ctx context.Context, target *playbook.Playbook) (check.Report, error) {
	if _, _, err := target.Graph(ctx, ""); err != nil {
		return check.Report{}, err
	}
	result, err := target.Check(ctx)
	for i, finding := range result.Findings {
		result.Findings[i].Message = a.Out.Clean(finding.Message)
	}
	return result, err
}

func (c clusterCheck) text() string {
	if c.Findings == nil {
		return "" // it was not checked, and the error says why
	}
	text := c.Name + "\n"
	if len(c.Nodes) > 0 {
		rows := [][]string{{"  NODE", "IS", "SYSTEM", "CPUS", "MEMORY", "CLOCK"}}
		for _, n := range c.Nodes {
			if n.Class == check.Unknown {
				rows = append(rows, []string{"  " + n.Name, string(n.Class), "-", "-", "-", "-"})
				continue
			}
			rows = append(rows, []string{"  " + n.Name, string(n.Class), n.OS + ", " + n.Arch, strconv.FormatInt(n.CPUs, 10),
				fmt.Sprintf("%.1f GiB", float64(n.MemoryBytes)/(1<<30)), fmt.Sprintf("%+.1fs", n.ClockOffsetSeconds)})
		}
		text += report.Table(rows) + "\n" + portTable(c.Ports)
	}
	for _, severity := range []check.Severity{check.Info, check.Warning, check.Error} {
		for _, finding := range c.With(severity) {
			text += fmt.Sprintf("%s: %s\n  %s\n", severity, strings.ReplaceAll(finding.String(), "\n", "\n    "), finding.Fix)
		}
	}
	return text + fmt.Sprintf("errors: %d, warnings: %d\n", len(c.With(check.Error)), len(c.With(check.Warning)))
}

// portTable has a row for each pair of nodes and result, so that it stays short when all is well.
func portTable(probes []check.Probe) string {
	if len(probes) == 0 {
		return ""
	}
	rows := [][]string{{"  FROM", "TO", "RESULT", "PORTS"}}
	index := map[[3]string]int{}
	for _, p := range probes {
		key, port := [3]string{"  " + p.From, p.To, string(p.Result)}, fmt.Sprintf("%d/%s", p.Port, p.Protocol)
		if i, seen := index[key]; seen {
			rows[i][3] += " " + port
			continue
		}
		index[key] = len(rows)
		rows = append(rows, append(key[:], port))
	}
	return report.Table(rows) + "\n"
}
