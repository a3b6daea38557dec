package schedule

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/run/planfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// observed is a Step that has seen its servers already.
type observed struct {
	Step
	seen State
}

func (o observed) Observe(context.Context) (State, error) { return o.seen, nil }

func TestASavedPlanOutlivesANewComment(t *testing.T) {
	s := Step{Cluster: "c", Settings: &Settings{URL: "s3://b/f", Every: time.Hour, Keep: 3, Recipients: []string{recipient(t)}}}
	type edits []func(*State)
	survey := func(edits edits) planfile.Survey {
		seen := settled(t, s)
		for _, edit := range edits {
			edit(&seen)
		}
		graph, err := step.NewGraph([]step.Task{{Key: step.Key{Step: "scheduled-backups"}, Step: step.New(observed{s, seen})}})
		require.NoError(t, err)
		return planfile.Survey{Name: "c", Graph: graph, Planned: step.Plan(t.Context(), graph), Clean: func(text string) string { return text }}
	}
	comment := func(seen *State) { seen.contents.Files["config/bootstrap.yaml"] = []byte("# new\nversion: 1") }
	newKey := func(seen *State) { seen.contents.Files["state/rke2.json"] = []byte("another token") }
	deadTimer := func(seen *State) { delete(seen.servers[0].seen, "ActiveState") }
	otherCA := func(seen *State) { seen.servers[1].seen["ca"] = []string{"11"} }

	require.Equal(t, 2, survey(edits{comment}).Planned.Changes(), "each server still gets the new text")
	for name, c := range map[string]struct {
		planned, now edits
		admitted     bool
	}{
		"after an empty plan":        {nil, edits{comment}, true},
		"beside a planned key":       {edits{newKey}, edits{newKey, comment}, true},
		"beside a planned repair":    {edits{deadTimer, otherCA}, edits{deadTimer, otherCA, comment}, true},
		"it hides no key":            {nil, edits{newKey, comment}, false},
		"it hides no timer":          {nil, edits{deadTimer, comment}, false},
		"it hides no script":         {nil, edits{otherCA, comment}, false},
		"a planned one hides no key": {edits{comment}, edits{newKey, comment}, false},
	} {
		file := planfile.New(planfile.Invocation{})
		require.NoError(t, file.Add(t.Context(), survey(c.planned)))
		_, err := file.Admit(t.Context(), survey(c.now), false)
		assert.Equal(t, c.admitted, err == nil, "%s: %v", name, err)
	}
}
