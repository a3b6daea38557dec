package check

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWarningThatNodesShareIsSaidOnce(t *testing.T) {
	small := func(node, size string) Finding {
		return Finding{Node: node, Check: "cpu", Severity: Warning, Message: size + " CPUs", Fix: "Use more."}
	}
	report := Report{Findings: []Finding{small("a", "2"), small("b", "3"), {Node: "b", Severity: Error}, small("c", "2"), small("", "few")}}
	require.Equal(t, []string{"a, c: 2 CPUs. Use more.", "b: 3 CPUs. Use more.", "few CPUs. Use more."}, report.Warnings())
}
