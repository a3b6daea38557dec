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
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lease"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed scripts/lease.sh
var leaseScript string

const leaseFormat = 1

// EngineLockName is the ssh.Command.LockName of the scripts that wipe, restore, back up or reconfigure Kubernetes on a node.
// Taking the lock waits for it too, so that no run looks at a node that a killed one is still changing.
const EngineLockName = "engine"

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
	nodes  []Node
	env    map[string]string
	keeper *lease.Keeper
	// outside is the context from before the lock, which has no fence.
	outside context.Context
}

type rebootsKey struct{}

// ForReboots marks a run that reboots its nodes. With one or two, it cannot prove its lock meanwhile, and waits
// instead of stopping. A run that has got in after the reboot has left its own lease there, and so is noticed.
func ForReboots(ctx context.Context) context.Context {
	return context.WithValue(ctx, rebootsKey{}, true)
}

// Lock takes the lease on every node, or on none. Another holder's lease is a *HeldError.
func Lock(ctx context.Context, nodes []Node, holder Holder) (*Lease, error) {
	return lock(ctx, nodes, holder, lease.Term)
}

func lock(ctx context.Context, nodes []Node, holder Holder, term time.Duration) (_ *Lease, err error) {
	l := &Lease{
		nodes: slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }),
		env: map[string]string{
			"id": oneLine(holder.ID), "name": oneLine(holder.Name), "token": rand.Text(),
			"since": time.Now().UTC().Format(time.RFC3339), "term": strconv.Itoa(int(term.Seconds())),
		},
		outside: context.WithoutCancel(ctx),
	}
	wanted := lease.Lock{Term: term, Take: l.take}
	if ctx.Value(rebootsKey{}) != nil && len(nodes) <= 2 {
		wanted.Outage = RebootTime
	}
	for _, node := range l.nodes {
		renew := func(ctx context.Context) error { return l.renew(ctx, node) }
		wanted.Places = append(wanted.Places, lease.Place{Name: node.Name, Renew: renew})
	}
	if l.keeper, err = lease.Keep(ctx, wanted); err != nil {
		l.giveUp()
		return nil, err
	}
	return l, nil
}

func (l *Lease) take(ctx context.Context) error {
	// The first node alone settles a race, so that two runs cannot each take a part and both fail.
	first := min(1, len(l.nodes))
	for _, group := range [][]Node{l.nodes[:first], l.nodes[first:]} {
		held, err := l.send(ctx, group, "take")
		if held != nil {
			return fail.Hint(lease.Busy(held), "Wait for that run to end, or give --lock-timeout. If it was killed, its lock expires in %s.", held.Remaining)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lease) renew(ctx context.Context, node Node) error {
	held, err := l.send(ctx, []Node{node}, "renew")
	if held != nil {
		return lease.Taken(held)
	}
	return err
}

// Context ends when the lease is released, is taken by another holder, or cannot be proven. Its cause says which.
func (l *Lease) Context() context.Context { return l.keeper.Context() }

// Release gives the lease up, even after an interrupt. On a node that does not answer, it expires instead.
func (l *Lease) Release() {
	l.keeper.Stop()
	l.giveUp()
}

func (l *Lease) giveUp() {
	ctx, cancel := context.WithTimeout(l.outside, lease.ReleaseTimeout)
	defer cancel()
	if _, err := l.send(ctx, l.nodes, "release"); err != nil {
		step.Logf(ctx, "releasing the lock: %v", err)
	}
}

func (l *Lease) send(ctx context.Context, nodes []Node, verb string) (*HeldError, error) {
	command := ssh.Command{Script: leaseScript + verb, Env: l.env, Root: true}
	if verb == "take" {
		command.LockName = EngineLockName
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
