package step

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestASubgraphKeepsTheOrderOfItsTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks, kept := make([]Task, rapid.IntRange(1, 10).Draw(t, "tasks")), map[Key]bool{}
		for i := range tasks {
			tasks[i].Key = Key{Step: fmt.Sprint(i)}
			kept[tasks[i].Key] = rapid.Bool().Draw(t, "kept")
			for _, earlier := range tasks[:i] {
				if rapid.Bool().Draw(t, "needed") {
					tasks[i].Needs = append(tasks[i].Needs, earlier.Key)
				}
			}
		}
		whole, err := NewGraph(tasks)
		require.NoError(t, err)
		part, err := NewGraph(whole.Only(func(task Task) bool { return kept[task.Key] }).Tasks())
		require.NoError(t, err)
		for from := range kept {
			_, has := part.index[from]
			require.Equal(t, kept[from], has)
			for to := range kept {
				if kept[from] && kept[to] {
					require.Equal(t, waitsFor(whole, from, to), waitsFor(part, from, to), "%s for %s", from, to)
				}
			}
		}
	})
}

func waitsFor(g *Graph, from, to Key) bool {
	return slices.ContainsFunc(g.tasks[g.index[from]].Needs, func(need Key) bool { return need == to || waitsFor(g, need, to) })
}
