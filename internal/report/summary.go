package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Summary ends the output of `plan` or `up` for one cluster.
type Summary struct {
	// Converged is false when a plan found something to do.
	Converged bool `json:"converged"`
	Changes   int  `json:"changes"`
	// Deferred counts the steps that a plan cannot see yet.
	Deferred int `json:"deferred,omitempty"`
	// NotReady counts the steps that have nothing to change, and wait for something.
	NotReady int `json:"not_ready,omitempty"`
	Access
	Timings *Timings `json:"timings,omitempty"`
}

// Access says how to use a cluster. What does not apply is empty.
type Access struct {
	URL           string `json:"url,omitempty"`
	Kubeconfig    string `json:"kubeconfig,omitempty"`
	CAFingerprint string `json:"ca_fingerprint,omitempty"`
	StateDir      string `json:"state_dir,omitempty"`
	// Notes are the same facts for a person, as label and text.
	Notes [][2]string `json:"-"`
}

func summarise(results step.Results) *Summary {
	summary := &Summary{Converged: results.Converged(), Changes: results.Changes()}
	for _, result := range results {
		if result.Outcome == step.Deferred {
			summary.Deferred++
		} else if onlyWaits(result) {
			summary.NotReady++
		}
	}
	return summary
}

func onlyWaits(result step.Result) bool { return result.Waiting != "" && len(result.Changes) == 0 }

// summariseDone counts what was done, and nothing that was only planned. An operation's result may have no outcome.
func summariseDone(results step.Results) *Summary {
	summary := &Summary{Converged: true}
	for _, result := range results {
		switch result.Outcome {
		case step.Changed:
			summary.Changes += max(1, len(result.Changes))
		case step.Unchanged, "":
			summary.Changes += len(result.Changes)
		default:
			summary.Converged = false
		}
	}
	return summary
}

// verdict is the last line of a plan that is not empty.
func verdict(summary *Summary, results step.Results) string {
	var parts, waits []string
	if summary.Changes > 0 {
		parts = append(parts, count(summary.Changes, "change")+" to make")
	}
	for _, result := range results {
		if onlyWaits(result) {
			waits = append(waits, result.Key.String())
		}
	}
	if len(waits) > 0 {
		parts = append(parts, count(len(waits), "step")+" not ready ("+strings.Join(waits, ", ")+")")
	}
	if _, names := deferredBy(results); len(names) > 0 {
		parts = append(parts, count(len(slices.Concat(slices.Collect(maps.Values(names))...)), "step")+" known later")
	}
	if last := len(parts) - 1; last > 0 {
		parts[last] = "and " + parts[last]
	}
	return cmp.Or(strings.Join(parts, ", "), "Not every step could be planned") + "."
}

// Plan prints what `up` would do.
func (r *Reporter) Plan(cluster string, results step.Results) {
	summary := summarise(results)
	text := cluster + ": no changes\n"
	if !summary.Converged {
		text = fmt.Sprintf("%s\n%s\n%s\n", cluster, r.planText(r.outStyle, results), r.outStyle.fit(verdict(summary, results)))
	}
	r.conclude(record{Type: typeSummary, Cluster: cluster, Phase: Planning, Summary: summary}, text)
}

// Done prints what `up` did, and how to use the cluster.
func (r *Reporter) Done(cluster string, results step.Results, took time.Duration, access Access) {
	summary := summariseDone(results)
	summary.Access = access
	details := access.table()
	if r.Timings {
		summary.Timings = timingsOf(results, time.Now().Add(-took), took)
		details += summary.Timings.table()
	}
	text := fmt.Sprintf("%s: %s in %s\n%s", cluster, count(summary.Changes, "change"), duration(took), indent(details, "  "))
	r.conclude(record{Type: typeSummary, Cluster: cluster, Phase: Applying, Summary: summary}, text)
}

// Gone prints that a cluster has been taken away.
func (r *Reporter) Gone(cluster string, results step.Results) {
	summary := summariseDone(results)
	text := fmt.Sprintf("%s: removed, with %s\n", cluster, count(summary.Changes, "change"))
	r.conclude(record{Type: typeSummary, Cluster: cluster, Phase: Applying, Summary: summary}, text)
}

// Table aligns rows in columns.
func Table(rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a strings.Builder does not fail
	return text.String()
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Access prints how to use a cluster.
func (r *Reporter) Access(access Access) error { return r.Result(access, access.table()) }

func (a Access) table() string {
	rows := make([][]string, len(a.Notes))
	for i, note := range a.Notes {
		rows[i] = note[:]
	}
	return Table(rows)
}
