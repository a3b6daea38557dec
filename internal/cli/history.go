package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

const maxHistory = 10_000

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history",
		Short: "Show who ran what, when, and how it ended",
		Long: "It lists the last commands that could change something, the oldest first. With a shared state they are the " +
			"whole team's. A run that is unfinished is still at work, or was killed.",
		Example: "  bootstrap history\n  bootstrap history --last 200 --json",
		Args:    cobra.NoArgs,
	}
	last := command.Flags().Int("last", 20, "show the last `N` runs")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *last < 1 || *last > maxHistory {
			return fail.Hint(fmt.Errorf("--last: %d is out of range", *last), "Give 1 to %d.", maxHistory)
		}
		entries, err := a.History(command.Context(), *last)
		if err != nil && len(entries) == 0 {
			return err
		}
		return errors.Join(err, a.Out.Listing(struct {
			Runs []history.Entry `json:"runs"`
		}{append([]history.Entry{}, entries...)}, a.Out.Clean(historyTable(entries))))
	}
	return command
}

func historyTable(entries []history.Entry) string {
	const named = 3
	if len(entries) == 0 {
		return "No run has been recorded.\n"
	}
	rows := [][]string{{"STARTED", "WHO", "COMMAND", "CLUSTERS", "OUTCOME", "TOOK"}}
	for _, entry := range entries {
		clusters, took := strings.Join(entry.Clusters[:min(len(entry.Clusters), named)], ","), ""
		if more := len(entry.Clusters) - named; more > 0 {
			clusters += fmt.Sprintf(" and %d more", more)
		}
		if !entry.Ended.IsZero() {
			took = entry.Ended.Sub(entry.Started).String()
		}
		rows = append(rows, []string{entry.Started.Format(time.RFC3339), entry.Who, entry.Command, clusters, string(entry.Outcome), took})
	}
	return report.Table(rows)
}
