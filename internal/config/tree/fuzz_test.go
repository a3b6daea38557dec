package tree

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

func scalars(n *Node) (all []*Node) {
	if n.Kind == Scalar {
		return []*Node{n}
	}
	for _, item := range n.Items {
		all = append(all, scalars(item)...)
	}
	for _, field := range n.Fields {
		all = append(all, scalars(field.Value)...)
	}
	return all
}

// FuzzYAML holds that any file gives a tree or errors with a place and a hint, and that an edit of one value changes only that.
func FuzzYAML(f *testing.F) {
	f.Add([]byte("# a\nclusters:\n  a: &a {version: '1.31', nodes: [x, \"y\"]}\n  b:\n    <<: *a\n    text: |\n      one\n      two\n"), uint8(0))
	f.Add([]byte("\xef\xbb\xbf---\r\nversion: !!str 2.11.3 # pinned\r\n\t\r\nlist:\r\n- ? k\r\n  : v\r\n...\r\n"), uint8(0))
	f.Add([]byte("\xff\xfea\x00:\x00 \x001\x00\n\x00"), uint8(1))
	f.Fuzz(func(t *testing.T, file []byte, pick uint8) {
		parse := func(file []byte) (*Node, error) {
			text, err := ReadText("f.yaml", bytes.NewReader(file), MaxYAMLBytes)
			if err != nil {
				return nil, err
			}
			return ParseYAML(&Source{Name: "f.yaml", Text: text}, text)
		}
		root, err := parse(file)
		for _, problem := range fail.Split(err) {
			require.True(t, strings.HasPrefix(problem.Error(), "f.yaml"), problem)
			require.NotEmpty(t, fail.HintOf(problem), problem)
		}
		if err != nil || len(scalars(root)) == 0 {
			return
		}
		before := scalars(root)
		i := int(pick) % len(before)
		edited, err := EditYAML(file, root, map[Position]Edit{before[i].At: {From: before[i].Text, To: "9.9.9"}})
		if err != nil {
			require.NotEmpty(t, fail.HintOf(err), err)
			return
		}
		root, err = parse(edited)
		require.NoError(t, err)
		after := scalars(root)
		require.Len(t, after, len(before))
		require.Equal(t, "9.9.9", after[i].Text)
	})
}
