package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

func TestWhatComesWithPastedYAMLIsNamed(t *testing.T) {
	for _, text := range []string{"kind: A\nmetadata:\n\tname: a\n", "kind:\u00a0A\nmetadata: {}\n", "```yaml\nkind: A\n```\n"} {
		_, err := kube.Parse("a.yaml", text)
		require.ErrorContains(t, err, "a tab in the indentation, a no-break space or a Markdown fence")
	}
}
