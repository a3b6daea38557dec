package report

import (
	"cmp"
	"strings"
)

// A State is where a cluster stands when a run ends.
type State string

// The states of a cluster.
const (
	Converged State = "converged"
	Removed   State = "removed"
	Failed    State = "failed"
	// Incomplete has had what was safe while some of its nodes are down.
	Incomplete State = "incomplete"
	// Blocked was not started, because an earlier environment has not converged or the run was interrupted.
	Blocked State = "blocked"
	// Held waits until its environment is named with --only.
	Held State = "held"
	// Untouched is only listed.
	Untouched State = "untouched"
)

// A Standing is one row of the table that ends a run on several clusters.
type Standing struct {
	Name        string `json:"name"`
	Environment string `json:"environment,omitempty"`
	Provider    string `json:"provider"`
	Location    string `json:"location,omitempty"`
	State       State  `json:"state"`
	Changes     int    `json:"changes"`
	// Reason says what failed, or what the cluster waits for.
	Reason string `json:"reason,omitempty"`
}

// Standings prints where each cluster stands.
func (r *Reporter) Standings(all []Standing) {
	rows := [][]string{{"CLUSTER", "ENVIRONMENT", "PROVIDER", "LOCATION", "STATE", "DETAIL"}}
	for i, s := range all {
		all[i].Reason, _, _ = strings.Cut(r.Clean(s.Reason), "\n")
		detail := all[i].Reason
		if s.State == Converged || s.State == Removed {
			detail = count(s.Changes, "change")
		}
		rows = append(rows, []string{s.Name, cmp.Or(s.Environment, "-"), s.Provider, cmp.Or(s.Location, "-"), string(s.State), cmp.Or(detail, "-")})
	}
	r.conclude(record{Type: typeStandings, Standings: all}, "\n"+Table(rows))
}
