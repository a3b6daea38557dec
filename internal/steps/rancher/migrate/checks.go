package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// CheckOld refuses a Rancher that is not well enough to say what it manages.
func (m *Migration) CheckOld(ctx context.Context) error {
	var errs []error
	for _, name := range []string{rancher.Release, rancher.WebhookName} {
		deployment, err := readDeployment(ctx, m.Old.API, name)
		if err == nil && (deployment == nil || deployment.Status.AvailableReplicas == 0) {
			err = fail.Hint(fmt.Errorf("%s has no pod that is available", m.Old.in(titleOf(name))),
				"Repair it first, with `bootstrap up --only %s`.", m.Old.Name)
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, m.Old.requireNoOperator(ctx))...)
}

// CheckNew refuses a cluster that has, or has had, a Rancher or its agent. The restore would mix the two.
func (m *Migration) CheckNew(ctx context.Context) error {
	r, err := ReadRecord(ctx, m.New.API)
	switch {
	case err != nil:
		return err
	case r.UnderWay() && r.From != m.Old.Name:
		return r.Refusal()
	case r.Restored && r.Phase != Done:
		return r.errCopy()
	}
	for _, ref := range []kube.Ref{
		{APIVersion: "apps/v1", Kind: "Deployment", Namespace: rancher.Namespace, Name: rancher.Release},
		{APIVersion: "apps/v1", Kind: "Deployment", Namespace: rancher.Namespace, Name: "cattle-cluster-agent"},
		definition("settings.management.cattle.io"),
	} {
		if live, err := m.New.API.Get(ctx, ref); err != nil {
			return err
		} else if live != nil {
			return fail.Hint(fmt.Errorf("%s has a Rancher of its own, or belongs to one: it has the %s", m.New.Name, ref),
				"Use new machines. If nothing there is needed, wipe these with `bootstrap destroy --only %s`.", m.New.Name)
		}
	}
	return m.New.requireNoOperator(ctx)
}

func definition(name string) kube.Ref {
	return kube.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name}
}

// LeaveOutNew has an abort do without a new cluster that has no part in the attempt. One that does not answer is needed only if
// its Rancher may have started. begun says whether there is a cluster at all.
func (m *Migration) LeaveOutNew(ctx context.Context, begun func(context.Context) (bool, error)) error {
	limited, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	var r Record
	exists, err := begun(limited)
	if exists {
		r, err = ReadRecord(limited, m.New.API)
	}
	mayRun := m.Record.Released && m.Record.Phase != Aborted
	switch {
	case r.ID == m.Record.ID && r.Phase == Done:
		return fail.Hint(fmt.Errorf("%s has this migration as confirmed", m.New.Name), "Its Rancher is the one in use. Keep that of %s stopped.", m.Old.Name)
	case r.ID == m.Record.ID:
		return nil
	case err != nil && mayRun:
		return fail.Hint(fmt.Errorf("the Rancher of %s must be seen to stop before that of %s starts: %w", m.New.Name, m.Old.Name, err),
			"%s If its machines are switched off, and will be wiped before they run again, add --new-is-off.",
			cmp.Or(fail.HintOf(err), "Make the cluster reachable."))
	case err != nil:
		step.Warnf(ctx, "%s is left as it is, since it does not answer. Run this again when it does, or destroy it: %v", m.New.Name, err)
	case exists && mayRun:
		if running, err := m.New.stop().observe(ctx); err != nil || !running.Empty() {
			return cmp.Or(err, fail.Hint(fmt.Errorf("a Rancher runs in %s, which has no record of this migration", m.New.Name),
				"If it is the copy, scale its Deployment to zero, and run this again."))
		}
	}
	m.New = nil
	return context.Cause(ctx)
}

// A Managed cluster is one of Rancher's, other than the one that it runs in.
type Managed struct {
	ID, Name  string
	Connected bool
	// ByRKE says that Rancher has built it with RKE 1.
	ByRKE bool
}

// Managed lists them by name.
func (s *Side) Managed(ctx context.Context) (all []Managed, _ error) {
	client, err := s.API.Dynamic(ctx)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(management.WithResource("clusters")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("listing Rancher's clusters: %w", err))
	}
	for _, item := range list.Items {
		var c struct {
			Spec struct {
				DisplayName string    `json:"displayName"`
				Internal    bool      `json:"internal"`
				RKE         *struct{} `json:"rancherKubernetesEngineConfig"`
			} `json:"spec"`
			Status status `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &c); err != nil {
			return nil, fmt.Errorf("reading %s: %w", kube.RefOf(&item), err)
		}
		if !c.Spec.Internal && item.GetDeletionTimestamp() == nil {
			all = append(all, Managed{item.GetName(), cmp.Or(c.Spec.DisplayName, item.GetName()), c.Status.is("Connected"), c.Spec.RKE != nil})
		}
	}
	slices.SortFunc(all, func(a, b Managed) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// takeStock notes, at the last moment before the stop, what has to come back afterwards.
func (m *Migration) takeStock(ctx context.Context, r *Record) error {
	managed, err := m.Old.Managed(ctx)
	if err != nil {
		return err
	}
	for _, c := range managed {
		if c.Connected {
			r.Agents = append(r.Agents, c.ID)
		}
	}
	if err := m.Ping(ctx); err != nil {
		step.Warnf(ctx, "the switch of the name can be seen only by the agents, since it does not answer bootstrap even now: %v", err)
		r.Unseen = true
	}
	r.Replicas, err = m.Old.replicas(ctx)
	return err
}
