package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Retry calls try until it gives anything but a transient error, or the timeout ends. It is for waits
// in the middle of an Apply. The error of a wait that has run out is no longer transient.
func Retry(ctx context.Context, timeout time.Duration, try func() error) error {
	policy := retry.Policy{First: 20 * time.Millisecond, Max: 2 * time.Second, Factor: 1.5, Timeout: timeout}
	err := policy.Do(ctx, func() (bool, error) {
		err := Classify(try())
		if fail.IsTransient(err) {
			step.Status(ctx, "%v", err)
		}
		return fail.IsTransient(err), err
	})
	if !fail.IsTransient(err) {
		return err
	}
	hint := cmp.Or(fail.HintOf(err), "Nothing was undone. Fix the cause and run the same command again.")
	return fail.Hint(errors.New("gave up after "+timeout.String()+": "+err.Error()), "%s", hint)
}

// RetryWebhook repeats a write only while a webhook does not answer. The API has then stored nothing, so even a
// write that must not happen twice is safe.
func RetryWebhook(ctx context.Context, timeout time.Duration, write func() error) error {
	var answer error
	waitErr := Retry(ctx, timeout, func() error {
		if answer = write(); IsWebhookDown(answer) {
			return answer
		}
		return nil
	})
	return cmp.Or(waitErr, answer)
}

// AwaitReady waits for one object, in the middle of an Apply.
func (c *Cluster) AwaitReady(ctx context.Context, timeout time.Duration, ref Ref) error {
	return Retry(ctx, timeout, func() error {
		live, err := c.Get(ctx, ref)
		if err != nil {
			return err
		}
		if live == nil {
			return fail.Transient(fmt.Errorf("waiting for %s to exist", ref))
		}
		lack, err := c.FirstUnready([]*unstructured.Unstructured{live})
		if lack != "" {
			return fail.Transient(fmt.Errorf("waiting for %s", lack))
		}
		return err
	})
}

// AwaitGone waits for a deleted object to go, in the middle of an Apply.
func (c *Cluster) AwaitGone(ctx context.Context, timeout time.Duration, ref Ref) error {
	return Retry(ctx, timeout, func() error {
		live, err := c.Get(ctx, ref)
		if live != nil {
			return fail.Transient(fmt.Errorf("waiting for %s to go (finalizers: %v)", ref, live.GetFinalizers()))
		}
		return err
	})
}
