package host

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed scripts/lease.sh
var leaseScript string

const (
	leaseFormat = 1
	leaseTerm   = 90 * time.Second
	// renewalsPerTerm lets several renewals fail before the lease runs out.
	renewalsPerTerm = 5
	releaseTime     = 5 * time.Second
)

// EngineTurn is the ssh.Command.Turn of the scripts that wipe, restore, back up or reconfigure Kubernetes on a node.
// Taking the lock waits for it too, so that no run looks at a node that a killed one is still changing.
const EngineTurn = "engine"

// A Holder is who takes the lock.
type Holder struct {
	// ID is the same for runs that exclude each other already by a local lock, and differs for all others.
	// A run takes over a lease with its own ID at once.
	ID string
	// Name is shown to others, such as "alice@laptop (bootstrap up)".
	Name string
}

// A HeldError describes a lease of someone else.
type HeldError struct {
	Holder Holder
	Node   string
	// Since is by the holder's clock.
	Since time.Time
	// Remaining is how long the lease lasts unless it is renewed.
	Remaining time.Duration
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("%s is locked by %s since %s", e.Node, e.Holder.Name, e.Since.Format(time.RFC3339))
}

// A Lease is the lock on a cluster's nodes. It renews itself until it is released.
type Lease struct {
	nodes   []Node
	env     map[string]string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	renewer sync.WaitGroup
}

// Lock takes the lease on every node, or on none. Another holder's lease is a *HeldError.
func Lock(ctx context.Context, nodes []Node, holder Holder) (*Lease, error) {
	return lock(ctx, nodes, holder, leaseTerm)
}

func lock(ctx context.Context, nodes []Node, holder Holder, term time.Duration) (*Lease, error) {
	l := &Lease{
		nodes: slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }),
		env: map[string]string{
			"id": oneLine(holder.ID), "name": oneLine(holder.Name), "token": rand.Text(),
			"since": time.Now().UTC().Format(time.RFC3339), "term": strconv.Itoa(int(term.Seconds())),
		},
	}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	// The first node alone settles a race, so that two runs cannot each take a part and both fail.
	first := min(1, len(l.nodes))
	for _, group := range [][]Node{l.nodes[:first], l.nodes[first:]} {
		held, err := l.send(ctx, group, "take")
		if held != nil {
			err = fail.Hint(held, "Wait for that run to end. If it was killed, its lock expires in %s.", held.Remaining)
		}
		if err != nil {
			l.Release()
			return nil, err
		}
	}
	l.renewer.Go(func() { l.renew(term / renewalsPerTerm) })
	return l, nil
}

// Context ends when the lease is released or lost to another holder. Its cause says which.
func (l *Lease) Context() context.Context { return l.ctx }

// Release gives the lease up, even after an interrupt. On a node that does not answer, it expires instead.
func (l *Lease) Release() {
	l.cancel(nil)
	l.renewer.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), releaseTime)
	defer cancel()
	if _, err := l.send(ctx, l.nodes, "release"); err != nil {
		step.Logf(ctx, "releasing the lock: %v", err)
	}
}

func (l *Lease) renew(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		// The deadline keeps one silent node from starving the others.
		ctx, cancel := context.WithTimeout(l.ctx, interval)
		held, err := l.send(ctx, l.nodes, "renew")
		cancel()
		if held != nil {
			l.cancel(fail.Hint(fmt.Errorf("lost the lock: %w", held), "Run `bootstrap up` again when that run has ended."))
		} else if err != nil && l.ctx.Err() == nil {
			step.Logf(l.ctx, "renewing the lock: %v", err)
		}
	}
}

func (l *Lease) send(ctx context.Context, nodes []Node, verb string) (*HeldError, error) {
	command := ssh.Command{Script: leaseScript + verb, Env: l.env, Root: true}
	if verb == "take" {
		command.Turn = EngineTurn
	}
	return onEach(ctx, nodes, command)
}

// onEach runs a lease command on the nodes at once, and returns the first lease that one of them describes.
func onEach(ctx context.Context, nodes []Node, command ssh.Command) (*HeldError, error) {
	leases, err := parallel.Each(ctx, nodes, func(ctx context.Context, node Node) (*HeldError, error) {
		seen, err := node.Query(ctx, command)
		if err != nil {
			return nil, fmt.Errorf("the lock on %s: %w", node.Name, err)
		}
		if !seen.Has("now") {
			return nil, nil
		}
		return parseLease(node, seen), nil
	})
	return cmp.Or(leases...), err
}

func parseLease(node Node, seen Lines) *HeldError {
	since, _ := time.Parse(time.RFC3339, seen.Get("since"))
	holder := Holder{ID: seen.Get("id"), Name: seen.Get("name")}
	if seen.Int("format") > leaseFormat {
		holder.Name = cmp.Or(holder.Name, "someone") + " with a newer bootstrap"
	}
	remaining := time.Duration(max(0, seen.Int("expires")-seen.Int("now"))) * time.Second
	return &HeldError{Holder: holder, Node: node.Name, Since: since, Remaining: remaining}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
