package lifecycle

import (
	"context"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/access"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// RevokeGrants ends every grant of access, and names the holders of those that had time left. what begins that warning.
func RevokeGrants(ctx context.Context, api *kube.Cluster, what string) error {
	return kube.Retry(ctx, 2*time.Minute, func() error {
		grants, err := access.RevokeAll(ctx, api)
		for _, grant := range grants {
			if grant.State == access.Revoked && grant.Expires.After(time.Now()) {
				step.Warnf(ctx, "%s to %s is revoked. If they should have access, run `bootstrap access grant %[2]s --role %s`", what, grant.Name, grant.Role)
			}
		}
		return err
	})
}
