package helm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Apply makes a new revision, or repairs the objects of the deployed one.
func (r *Release) Apply(ctx context.Context, s State) error {
	if err := r.prepare(ctx, s); err != nil {
		return s.mask.Err(err)
	}
	if s.next == nil {
		return s.mask.Err(r.repair(ctx, s))
	}
	if err := r.probeWebhooks(ctx, s); err != nil {
		return s.mask.Err(err)
	}
	// The mask must also cover what Helm's waits report on their way.
	masked := step.WithSink(ctx, func(e step.Event) { step.Status(ctx, "%s", s.mask.Text(e.Message)) })
	return s.mask.Err(r.deploy(masked, s))
}

func (r *Release) prepare(ctx context.Context, s State) error {
	missing, err := r.absent(ctx, []*unstructured.Unstructured{r.namespace(s)})
	if err != nil {
		return err
	}
	for _, obj := range slices.Concat(missing, s.absentCRDs) {
		if err := r.API.Create(ctx, obj, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	for _, live := range s.objects.Live() {
		// An object has one owner, and the add-on that it comes from must not prune it.
		if !BelongsTo(live, r.Namespace, r.Name) {
			if err := r.API.DropAnnotations(ctx, live, kube.OwnerAnnotation); err != nil {
				return err
			}
		}
	}
	if err := r.API.AwaitKinds(ctx, s.absentCRDs); err != nil || r.Before == nil {
		return err
	}
	return r.Before(ctx)
}

// namespace returns the release's namespace: the chart's own, if it has one, so that Helm adopts it.
func (r *Release) namespace(s State) *unstructured.Unstructured {
	plain := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": r.Namespace}}}
	if own := byID(s.objects.Wanted())[kube.RefOf(plain).ID()]; own != nil {
		return own
	}
	return plain
}

// repair restores objects from the stored manifest. An upgrade would run the hooks again, and give
// new values to every password that the chart draws at random.
func (r *Release) repair(ctx context.Context, s State) error {
	var held error
	for _, c := range s.objects {
		err := r.write(ctx, c, nil)
		if err == nil && c.Live == nil {
			err = r.API.AwaitKinds(ctx, []*unstructured.Unstructured{c.Wanted})
		}
		if kube.IsWebhookDown(err) {
			held = err
		} else if err != nil {
			return err
		}
	}
	if held != nil || !r.isForeign(s.past) {
		return held
	}
	store, err := openStore(ctx, r.API, r.Namespace)
	if err != nil {
		return err
	}
	last := s.past.last()
	last.Labels[ownerLabel] = kube.Digest(r.Owner)
	return kube.Classify(store.Update(last))
}

func (r *Release) write(ctx context.Context, c kube.Comparison, dryRun []string) (err error) {
	if c.Live == nil {
		err = r.API.Create(ctx, c.Wanted, metav1.CreateOptions{DryRun: dryRun})
	} else if c.Differs() {
		_, err = r.API.Patch(ctx, kube.RefOf(c.Live), c.Patch, metav1.PatchOptions{DryRun: dryRun})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// probeWebhooks holds the revision back while a webhook that would judge its objects is down. Other
// refusals are left to Helm, since a hook may remove their cause; so are the chart's own webhooks,
// which this very revision may be needed to start.
func (r *Release) probeWebhooks(ctx context.Context, s State) error {
	own := webhookNames(slices.Concat(s.stored.objects, s.next.objects))
	probed := map[string]bool{}
	for _, c := range s.objects {
		err := c.Unknown
		if sort := c.Wanted.GetKind() + " " + c.Wanted.GetNamespace(); c.Live == nil && !probed[sort] {
			probed[sort] = true
			err = r.write(ctx, c, []string{metav1.DryRunAll})
		}
		if kube.IsWebhookDown(err) && !slices.ContainsFunc(own, func(name string) bool { return strings.Contains(err.Error(), name) }) {
			return err
		}
	}
	return nil
}

func webhookNames(objects []*unstructured.Unstructured) []string {
	var names []string
	for _, obj := range objects {
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			if fields, ok := webhook.(map[string]any); ok {
				names = append(names, fmt.Sprintf("%q", fields["name"]))
			}
		}
	}
	return names
}

func (r *Release) deploy(ctx context.Context, s State) error {
	c := &client{api: r.API, namespace: r.Namespace, name: r.Name, patience: r.timeout(), deleteData: r.DeleteData}
	helm, closeSession, err := openSession(ctx, c)
	if err != nil {
		return err
	}
	defer closeSession()
	if err := c.clearAttempts(helm, s.past); err != nil {
		return err
	}
	if err := r.run(ctx, helm, s); err != nil {
		return kube.ClassifyOr(fmt.Errorf("%s: %w", r.subject(), err), "Nothing was rolled back. Fix the cause and run `bootstrap up` again.")
	}
	return nil
}

// run installs until a revision has been deployed once, so that the install hooks are sure to have run.
func (r *Release) run(ctx context.Context, helm *action.Configuration, s State) error {
	loaded, err := r.load(ctx)
	if err != nil {
		return err
	}
	labels := map[string]string{revisionLabel: strconv.Itoa(s.past.nextNumber()), chartLabel: digest(loaded)}
	if r.Owner != "" {
		labels[ownerLabel] = kube.Digest(r.Owner)
	}
	if base, _ := s.past.split(); base == nil {
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.Labels = r.Name, r.Namespace, labels
		install.Replace, install.SkipCRDs, install.TakeOwnership = true, true, r.TakeOver
		install.Timeout, install.Wait = r.timeout(), r.Wait && s.next.hasHook(release.HookPostInstall)
		_, err = install.Run(loaded, s.next.Config)
		return err
	}
	upgrade := action.NewUpgrade(helm)
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = r.Namespace, labels, keptRevisions
	upgrade.ResetValues, upgrade.TakeOwnership = true, r.TakeOver
	upgrade.Timeout, upgrade.Wait = r.timeout(), r.Wait && s.next.hasHook(release.HookPostUpgrade)
	_, err = upgrade.Run(r.Name, loaded, s.next.Config)
	return err
}

// hasHook tells when Helm itself has to wait: a hook that runs afterwards expects a ready release.
func (p *proposal) hasHook(event release.HookEvent) bool {
	return slices.ContainsFunc(p.Hooks, func(hook *release.Hook) bool { return slices.Contains(hook.Events, event) })
}
