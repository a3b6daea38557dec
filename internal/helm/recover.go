package helm

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// clearAttempts removes what dead attempts have left in Helm's way: their hooks and their pending status.
func (r *Release) clearAttempts(ctx context.Context, helm *action.Configuration, past history) error {
	_, attempts := past.split()
	for _, attempt := range attempts {
		if err := r.deleteLeftHooks(ctx, attempt); err != nil {
			return err
		}
	}
	last := past.last()
	if last == nil || !isUnfinished(last) {
		return nil
	}
	last.SetStatus(release.StatusFailed, "Interrupted while "+last.Info.Status.String())
	return kube.Classify(helm.Releases.Update(last))
}

// deleteLeftHooks deletes the hooks that were started and that Helm would not replace by itself.
func (r *Release) deleteLeftHooks(ctx context.Context, attempt *release.Release) error {
	started := *attempt
	started.Hooks = slices.DeleteFunc(slices.Clone(attempt.Hooks), func(hook *release.Hook) bool {
		return hook.LastRun.StartedAt.IsZero() || len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, release.HookBeforeHookCreation)
	})
	left, err := contentsOf(ctx, r.Cluster, &started)
	if err != nil {
		return err
	}
	for _, hook := range left.hooks {
		live, err := r.Cluster.Get(ctx, kube.RefOf(hook))
		if live != nil && !kube.RefOf(live).HoldsData() {
			if err = r.Cluster.Delete(ctx, live); err == nil {
				err = r.Cluster.AwaitGone(ctx, r.timeout(), kube.RefOf(live))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
