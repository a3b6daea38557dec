package helm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func (s suite) install(t *testing.T, namespace string, values map[string]any) {
	t.Helper()
	r := s.release(namespace, "1.0.0", values)
	r.Owner = "us"
	mustApply(t, r)
}

func find(t *testing.T, source kube.Source, namespace string) *Installed {
	t.Helper()
	installed, err := Find(t.Context(), kube.New(source), namespace, "web", "us")
	require.NoError(t, err)
	require.NotNil(t, installed)
	return installed
}

func (s suite) failedDeleteHook(t *testing.T) {
	s.install(t, "leaving", map[string]any{"hook": "pre-delete"})
	uninstall := func(hookEnds string) error {
		ctx := step.WithSink(t.Context(), func(e step.Event) { s.play(t, "leaving", hookEnds)(e.Message) })
		return find(t, s.Source, "leaving").Uninstall(ctx, false)
	}
	require.ErrorContains(t, uninstall("Failed"), "Pod leaving/hook failed")
	require.NoError(t, uninstall("Succeeded"))
	require.Empty(t, s.revisions(t, "leaving"))
}
