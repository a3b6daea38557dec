package ssh

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Host is one node. It connects on first use and again after a connection is lost.
type Host struct {
	pool *Pool
	name string
	main *login

	sessions atomic.Int32 // open now
	sudo     sudoHabits
	batches  batches
	pairs    gate // held while opening two sessions that need each other

	mu     sync.Mutex
	spares []*login // for sessions beyond sshd's MaxSessions
}

// Connect logs in unless that has been done, for a caller whose time limit must not count a login or a passphrase prompt.
func (h *Host) Connect(ctx context.Context) error {
	_, err := h.main.link(ctx)
	return err
}

// Require is Connect for a machine that should be up. It waits that long in place of BootWait, unless that is zero.
// If the machine itself does not answer, it returns why, and every later call fails at once. Any other fault,
// such as a refused key or a jump host that is down, is left to the next call.
func (h *Host) Require(ctx context.Context, wait time.Duration) (silence error) {
	l := h.main
	if l.gate.enter(ctx) != nil {
		return nil
	}
	l.patience = wait
	l.gate.leave()
	err := h.Connect(ctx)
	_ = l.gate.enter(context.WithoutCancel(ctx)) // it fails only with its context
	defer l.gate.leave()
	l.patience = 0
	if silent, is := errors.AsType[*unreachableError](err); is && silent.hop == l {
		l.abandoned = err
	}
	return l.abandoned
}

// Name returns the address as configured.
func (h *Host) Name() string { return h.name }

// Endpoint returns the resolved host name, port and user.
func (h *Host) Endpoint() Endpoint { return h.main.hop.endpoint() }

// Jumps returns the resolved jump hosts, nearest first.
func (h *Host) Jumps() []Endpoint {
	var jumps []Endpoint
	for l := h.main.via; l != nil; l = l.via {
		jumps = append([]Endpoint{l.hop.endpoint()}, jumps...)
	}
	return jumps
}

// Proxied reports whether the node is reached through a jump host or a ProxyCommand.
func (h *Host) Proxied() bool { return h.main.via != nil || h.main.hop.ProxyCommand != "" }

// Relogin makes later calls use a fresh login, which has the user's current
// groups. Calls in progress finish on the old one.
func (h *Host) Relogin() {
	for _, l := range h.logins() {
		l.generation.Add(1)
	}
}

func (h *Host) logins() []*login {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]*login{h.main}, h.spares...)
}
