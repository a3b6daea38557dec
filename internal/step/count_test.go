package step_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestTheCountGoesFromTheFirstStepToTheLastAndNeverBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var tasks []step.Task
		sizes := rapid.SliceOfN(rapid.IntRange(1, 3), 1, 6).Draw(rt, "tasks of each step")
		for i, size := range sizes {
			for node := range size {
				task := step.Task{Key: step.Key{Step: fmt.Sprint("step", i), Node: fmt.Sprint("node", node)}, Step: step.New(&lamp{})}
				if len(tasks) > 0 && rapid.Bool().Draw(rt, "needs another") {
					task.Needs = []step.Key{rapid.SampledFrom(tasks).Draw(rt, "need").Key}
				}
				tasks = append(tasks, task)
			}
		}
		graph, err := step.NewGraph(tasks)
		require.NoError(rt, err)
		var counted []int
		var totals []int
		step.Apply(step.WithSink(t.Context(), func(e step.Event) {
			if e.Type == step.EventStarted || e.Type == step.EventFinished {
				counted, totals = append(counted, e.Count.N), append(totals, e.Count.Of)
			}
		}), graph, step.Agree)
		require.Equal(rt, []int{len(sizes)}, slices.Compact(totals))
		require.True(rt, slices.IsSorted(counted), counted)
		require.Len(rt, slices.Compact(slices.Clone(counted)), len(sizes), counted)
		require.Equal(rt, []int{1, len(sizes)}, []int{counted[0], counted[len(counted)-1]})
	})
}

func TestAPartCanCountAsAStepOfItsOwn(t *testing.T) {
	part := func(name string, apart bool) []step.Task {
		return []step.Task{{Key: step.Key{Step: "rekey", Part: name}, Step: step.New(&lamp{}), CountedApart: apart}}
	}
	var counts []step.Count
	step.Apply(step.WithSink(t.Context(), func(e step.Event) {
		if e.Type == step.EventFinished {
			counts = append(counts, e.Count)
		}
	}), graph(t, step.InOrder(part("keys", true), part("pods", true), part("a", false), part("b", false))...), step.Agree)
	require.Equal(t, []step.Count{{N: 1, Of: 3}, {N: 2, Of: 3}, {N: 3, Of: 3}, {N: 3, Of: 3}}, counts)
}
