package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	leaseName        = "bootstrap"
	holderAnnotation = Domain + "holder"
	leaseTerm        = 90 * time.Second
	// renewEvery lets several renewals fail before the lease runs out.
	renewEvery  = leaseTerm / 5
	releaseTime = 5 * time.Second
)

var errHeld = errors.New("the cluster is locked")

// Lock keeps other runs away from a cluster that has no nodes of ours, with the Lease kube-system/bootstrap.
// A run with the same id takes the Lease over at once; name is shown to others. The returned context ends if the Lease is lost.
func (c *Cluster) Lock(ctx context.Context, id, name string) (locked context.Context, release func(), err error) {
	if err := Retry(ctx, renewEvery, func() error { return c.claim(ctx, id, name) }); err != nil {
		return nil, nil, err
	}
	locked, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(renewEvery); ; {
			select {
			case <-locked.Done():
				return
			case <-ticks:
			}
			if err := c.claim(locked, id, name); errors.Is(err, errHeld) {
				cancel(err)
			} else if err != nil {
				step.Logf(ctx, "renewing the lock: %v", err)
			}
		}
	}()
	return locked, func() {
		cancel(nil)
		<-stopped
		c.release(context.WithoutCancel(ctx), id)
	}, nil
}

// claim takes or renews the Lease. The API's optimistic locking settles a race.
func (c *Cluster) claim(ctx context.Context, id, name string) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	live, err := IfExists(leases.Get(ctx, leaseName, metav1.GetOptions{}))
	if err != nil {
		return err
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Annotations: map[string]string{holderAnnotation: name}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &id, LeaseDurationSeconds: new(int32(leaseTerm.Seconds())), RenewTime: new(metav1.NowMicro())},
	}
	if live == nil {
		if _, err = leases.Create(ctx, lease, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			return fail.Transient(err)
		}
		return err
	}
	remaining := time.Until(ptr.Deref(live.Spec.RenewTime, metav1.MicroTime{}).Add(leaseTerm))
	if ptr.Deref(live.Spec.HolderIdentity, "") != id && remaining > 0 {
		return fail.Hint(fmt.Errorf("%w by %s", errHeld, live.Annotations[holderAnnotation]),
			"Wait for that run to end. If it has died, its lock expires in %s.", remaining.Round(time.Second))
	}
	lease.ResourceVersion = live.ResourceVersion
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// release may fail: the Lease then expires.
func (c *Cluster) release(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTime)
	defer cancel()
	client, err := c.Clientset(ctx)
	if err != nil {
		return
	}
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	if live, err := leases.Get(ctx, leaseName, metav1.GetOptions{}); err == nil && ptr.Deref(live.Spec.HolderIdentity, "") == id {
		_ = leases.Delete(ctx, leaseName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &live.ResourceVersion}})
	}
}
