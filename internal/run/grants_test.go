package run

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/access"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestARestoreRevokesEveryGrantAndNamesItsHolder(t *testing.T) {
	api := kube.New(kubetest.Start(t).Source)
	var warnings []string
	ctx := step.WithSink(t.Context(), func(e step.Event) {
		if e.Type == step.EventWarning {
			warnings = append(warnings, e.Message)
		}
	})
	for name, role := range map[string]access.Role{"alice": access.Admin, "bob": access.View} {
		_, err := access.Issue(ctx, api, access.Request{Name: name, Role: role, TTL: time.Hour})
		require.NoError(t, err)
	}
	require.NoError(t, revokeRestored(ctx, api, false))
	left, err := access.List(ctx, api)
	require.NoError(t, err)
	require.Empty(t, left)
	require.Len(t, warnings, 2)
	require.Contains(t, warnings[0], "`bootstrap access grant alice --role admin`")
	require.Contains(t, warnings[1], "`bootstrap access grant bob --role view`")

	_, err = access.Issue(ctx, api, access.Request{Name: "carol", Role: access.View, TTL: time.Hour})
	require.NoError(t, err)
	require.NoError(t, revokeRestored(ctx, api, true))
	left, err = access.List(ctx, api)
	require.NoError(t, err)
	require.Empty(t, left)
	require.Len(t, warnings, 2, "a drill has revoked nothing in production")
}
