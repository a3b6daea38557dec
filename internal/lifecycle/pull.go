package lifecycle

import (
	"context"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/localfile"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// Pull plans rebuilding the state directory and the kubeconfig from the cluster. It changes nothing there.
func Pull(t *cluster.Target) (*Operation, error) {
	change := step.Change{Action: step.Update, Subject: localfile.ShortPath(t.State.Root())}
	if t.Hosted != nil {
		return compose("pull", t, playbook.Lines{"pull": once(t.Hosted.Pull, change), "kubeconfig": t.Hosted.KubeconfigTasks()}, nil)
	}
	change.Detail = "all but the root CA's key and the key to earlier backups"
	pulled := t.With(t.Hosts) // the API of t may have been opened with the credentials from before
	return compose("pull", t, playbook.Lines{
		"pull":       once(func(ctx context.Context) error { return pullState(ctx, t) }, change),
		"kubeconfig": {{Step: step.New(t.Engine.LocalKubeconfig())}},
		"certificate": once(func(ctx context.Context) error { return pullCertificate(ctx, pulled) },
			step.Change{Action: step.Update, Subject: "the ingress's CA", Detail: "take it from the cluster"}),
	}, nil)
}

// pullQuietly is for an operation that needs the state of the cluster which is there.
func pullQuietly(ctx context.Context, t *cluster.Target) error {
	operation, err := Pull(t)
	if err != nil {
		return err
	}
	return operation.Quietly(ctx, func(_ context.Context, _ step.Key, changes []step.Change) error {
		return fail.Hint(fmt.Errorf("writing %s %s", changes[0].Subject, changes[0].Confirm),
			"Rename that entry or move the file away, and run this again.")
	})
}

func pullState(ctx context.Context, t *cluster.Target) error {
	if err := refuseCopy(ctx, t); err != nil {
		return err
	}
	known, _ := t.Engine.Known(ctx) // a damaged state is what this replaces
	if err := t.Engine.Pull(ctx); err != nil {
		return err
	}
	if !t.ListsAnyOf(ctx, known) {
		if err := t.ForgetUnlisted(); err != nil {
			return err
		}
	}
	return t.RefreshNow(ctx)
}

func charts(ctx context.Context, t *cluster.Target) (server, issuer helm.Summary, err error) {
	if server, err = helm.Deployed(ctx, t.API, rancher.Namespace, rancher.Release); err == nil {
		issuer, err = helm.Deployed(ctx, t.API, certmanager.Namespace, certmanager.Namespace)
	}
	return server, issuer, err
}
