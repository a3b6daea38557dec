package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestTheSummaryCountsWhatWasDone(t *testing.T) {
	two := []step.Change{{Subject: "a"}, {Subject: "b"}}
	for want, results := range map[string]step.Results{
		`"converged":true,"changes":0`:  {{Outcome: step.Unchanged}},
		`"converged":true,"changes":1`:  {{Outcome: step.Changed}, {Outcome: step.Unchanged}},
		`"converged":true,"changes":4`:  {{Changes: two}, {Outcome: step.Changed, Changes: two}},
		`"converged":false,"changes":0`: {{Outcome: step.Pending, Changes: two}},
	} {
		r, stdout, _ := newReporter(true, false)
		r.Done("mgmt", results, time.Second, Access{})
		require.Contains(t, stdout.String(), want)
	}
}

func TestAProposalNamesTheStepsThatCannotBePlanned(t *testing.T) {
	r, _, _ := newReporter(false, false)
	err := r.Confirm(t.Context(), Proposal{Cluster: "mgmt", Changes: step.Results{
		{Key: step.Key{Step: "rancher"}, Outcome: step.Deferred, After: docker},
		{Key: docker, Outcome: step.Pending, Changes: []step.Change{{Action: step.Update, Subject: "Docker", Confirm: "restarts it"}}},
	}})
	require.ErrorContains(t, err, `
        needs confirmation: restarts it
  These steps cannot be planned until earlier ones have run, and may change more:
    rancher: known after docker on 10.0.1.6`)
}
