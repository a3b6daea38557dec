package ssh

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A gate is a lock, or with more room a semaphore, that a waiter can give up on.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

type askFunc func(ctx context.Context, prompt string) (string, error)

// oneAtATime keeps two prompts from sharing the terminal.
func oneAtATime(ask askFunc) askFunc {
	if ask == nil {
		return nil
	}
	terminal := newGate()
	return func(ctx context.Context, prompt string) (string, error) {
		if err := terminal.enter(ctx); err != nil {
			return "", err
		}
		defer terminal.leave()
		return ask(ctx, prompt)
	}
}

// pauses returns a function that sleeps a little longer each time, with jitter.
func pauses(first, longest time.Duration) func(context.Context) error {
	b := &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 1.6, RandomizationFactor: 0.5}
	return func(ctx context.Context) error {
		select {
		case <-time.After(b.NextBackOff()):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
