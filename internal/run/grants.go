package run

import (
	"context"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/access"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// grantsTimeout ends a command whose API accepts connections and does not answer.
const grantsTimeout = 2 * time.Minute

// onGrants takes no lock, so that a revocation does not wait for a colleague's upgrade. No two grants share an object.
func (r *Runner) onGrants(ctx context.Context, work func(context.Context, *playbook.Playbook) error) error {
	return r.WithCurrent(ctx, func(s *Selection) error {
		return r.OnOne(ctx, s, func(ctx context.Context, target *playbook.Playbook) error {
			if err := r.RequireCluster(ctx, target); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, grantsTimeout)
			defer cancel()
			if target.Engine == nil && target.Hosted == nil {
				// Only here can the credentials have come to lead to another cluster unnoticed.
				report, err := target.Provided.Preflight(ctx, provider.Setup{})
				if err == nil {
					err = report.Err()
				}
				if err != nil {
					return err
				}
			}
			return work(ctx, target)
		})
	})
}

// Grant gives one person access, and returns their kubeconfig.
func (r *Runner) Grant(ctx context.Context, asked access.Request) (issued access.Issued, kubeconfig []byte, err error) {
	err = r.onGrants(ctx, func(ctx context.Context, target *playbook.Playbook) error {
		servers, err := serversOf(ctx, target)
		if err != nil {
			return err
		}
		if issued, err = access.Issue(ctx, target.API, asked); err != nil {
			return err
		}
		r.Out.Hide(issued.Token)
		kubeconfig, err = issued.Kubeconfig(target.Name, servers)
		return err
	})
	return issued, kubeconfig, err
}

func serversOf(ctx context.Context, target *playbook.Playbook) (access.Servers, error) {
	if target.Engine != nil { // its API is reached through SSH, at an address that means nothing to anyone else
		return target.Engine.LocalKubeconfig().Servers(ctx)
	}
	return access.ServerOf(ctx, target.Name, target.API)
}

// Grants lists who has access.
func (r *Runner) Grants(ctx context.Context) (grants []access.Grant, err error) {
	err = r.onGrants(ctx, func(ctx context.Context, target *playbook.Playbook) (err error) {
		grants, err = access.List(ctx, target.API)
		return err
	})
	return grants, err
}

// Revoke ends one person's access, and returns the grants that they had.
func (r *Runner) Revoke(ctx context.Context, name string) (ended []access.Grant, err error) {
	err = r.onGrants(ctx, func(ctx context.Context, target *playbook.Playbook) (err error) {
		ended, err = access.Revoke(ctx, target.API, name)
		return err
	})
	return ended, err
}

// revokingRestored is revokeRestored in a restore's plan.
var revokingRestored = step.Change{Action: step.Delete, Subject: "every grant of access in the backup",
	Detail: "one that was revoked since would work again"}

// revokeRestored ends the grants that a backup has brought back. Nothing says which of them were revoked after it.
// A drill names no holder: their access to production goes on, and granting it again would end that.
func revokeRestored(ctx context.Context, api *kube.Cluster, drill bool) error {
	if drill {
		ctx = step.WithSink(ctx, func(step.Event) {})
	}
	err := lifecycle.RevokeGrants(ctx, api, "the backup's grant")
	if err != nil {
		return fail.Hint(fmt.Errorf("the cluster is back, and the backup's grants of access may still work: %w", err),
			"Run `bootstrap access list`, and revoke each.")
	}
	return nil
}
