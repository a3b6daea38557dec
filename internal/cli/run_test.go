package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestYesDoesNotCoverARemovalThatThePlanRuledOut(t *testing.T) {
	prune, later := step.Key{Step: "prune"}, step.Key{Step: "web"}
	planned := step.Results{{Key: prune, Outcome: step.Unchanged}, {Key: later, Outcome: step.Deferred}}
	removal := []step.Change{{Action: step.Delete, Subject: "release web/web", Confirm: "removes it"}}
	require.ErrorContains(t, checkForeseen(planned, prune, removal), "deleting release web/web was not in the plan")
	require.NoError(t, checkForeseen(planned, later, removal), "the plan named it as known later")
}

func TestAPipeIsReadOnceThoughTheInputIsResolvedAgain(t *testing.T) {
	process, _ := offline(t, "clusters: {c: {nodes: [198.51.100.1], rancher: {}}}")
	a := &app{Process: process, input: config.Input{File: "-"}}
	a.startOutput()
	require.NoError(t, a.withSelection(func(s *selection) error {
		target, err := s.withPins(s.targets[0], config.Pins{Rancher: "2.11.2"})
		require.NoError(t, err)
		require.Equal(t, "2.11.2", target.Rancher.Version)
		return nil
	}))
}
