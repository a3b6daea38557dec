package ssh

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A login keeps one connection to a hop, and decides when to dial again.
type login struct {
	pool       *Pool
	hop        hop
	via        *login // the jump host before it, if any
	generation atomic.Int64
	hostKey    atomic.Pointer[ssh.PublicKey] // the last one that was trusted

	gate      gate // guards the rest, and is held while dialling
	current   *link
	failure   error // of the latest connect
	failedAt  time.Time
	gaveUp    bool // a whole wait has passed without an answer
	rejection *rejection
	// patience, if set, takes the place of BootWait, and abandoned is the answer to every later call. See Host.Require.
	patience  time.Duration
	abandoned error
}

func newLogin(p *Pool, h hop, via *login) *login {
	return &login{pool: p, hop: h, via: via, gate: newGate()}
}

// link returns a live connection. Callers that arrive during an attempt share its outcome.
func (l *login) link(ctx context.Context) (*link, error) {
	arrived := time.Now()
	if err := l.gate.enter(ctx); err != nil {
		return nil, err
	}
	defer l.gate.leave()
	generation := l.generation.Load()
	switch {
	case l.pool.open.Err() != nil:
		return nil, errClosed
	case l.abandoned != nil:
		return nil, l.abandoned
	case l.current != nil && l.current.lost() == nil && l.current.generation == generation:
		return l.current, nil
	case l.failure != nil && l.failedAt.After(arrived):
		return nil, l.failure
	}
	k, err := l.connect(ctx)
	if err != nil {
		if ctx.Err() == nil {
			l.failure, l.failedAt = err, time.Now()
		}
		return nil, err
	}
	if l.current != nil {
		l.current.release()
	}
	k.generation = generation
	k.holders.Add(1)
	l.current, l.failure, l.gaveUp = k, nil, false
	go k.keepAlive(l.pool.options.Timeout / 2)
	return k, nil
}

// onLink runs open, and once more on a new link if the cached one proves dead.
// That is safe for opening a channel, which starts nothing by itself.
func (l *login) onLink(ctx context.Context, open func(*link) (*channel, error)) (*channel, error) {
	for retried := false; ; retried = true {
		k, err := l.link(ctx)
		if err != nil {
			return nil, err
		}
		c, err := open(k)
		if err == nil || retried || k.lost() == nil {
			return c, err
		}
	}
}

// An outage is a failure that time may cure. No key was turned down in it.
type outage struct {
	cause error
	busy  bool // the server hung up on us, as sshd does beyond MaxStartups
}

func (o *outage) Error() string { return o.cause.Error() }

func closedBeforeLogin() error {
	return &outage{cause: errors.New("the server closed the connection before login"), busy: true}
}

// connect logs in, waiting out a machine that boots or an sshd that is busy.
func (l *login) connect(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.pool.open, cancel)()
	pause := retry.Policy{First: 100 * time.Millisecond, Max: 3 * time.Second, Factor: 1.6, Jitter: 0.5}.Pauses()
	for started := time.Now(); ; {
		k, err := l.attempt(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("connecting to %s: %w", l.hop, ctx.Err())
		}
		o, isOutage := errors.AsType[*outage](err)
		if !isOutage {
			return k, err
		}
		if waited := time.Since(started); waited >= l.timeout(o) {
			l.gaveUp = true
			return nil, l.unreachable(o, waited)
		}
		step.Status(ctx, "waiting for SSH on %s: %v", l.hop, o)
		if retry.Sleep(ctx, pause()) != nil {
			return nil, fmt.Errorf("connecting to %s (%s): %w", l.hop, o.Error(), ctx.Err())
		}
	}
}

func (l *login) timeout(o *outage) time.Duration {
	switch options := l.pool.options; {
	case l.gaveUp:
		return 0
	case l.patience > 0:
		return l.patience
	case o.busy || l.current != nil:
		return max(options.BootWait, options.Timeout)
	default:
		return options.BootWait
	}
}

// An unreachableError is of one hop. The hosts behind it pass it on.
type unreachableError struct {
	hop  *login
	text string
}

func (e *unreachableError) Error() string { return e.text }

// unreachable is final: the cause is passed as text so that nobody waits again.
func (l *login) unreachable(o *outage, waited time.Duration) error {
	text := "cannot reach " + l.hop.String()
	if l.via != nil {
		text += " from " + l.via.hop.String()
	}
	if text += ": " + o.Error(); waited >= time.Second {
		text += fmt.Sprintf(" (tried for %s)", waited.Round(time.Second))
	}
	err := &unreachableError{l, text}
	if o.busy {
		return fail.Hint(err, "Check that this is sshd's port, and look in its log for MaxStartups or a ban on your address.")
	}
	hint := "Check the address and port, that the machine is running, and that its firewall or security group admits SSH."
	if address, _ := netip.ParseAddr(l.hop.HostName); l.via == nil && !l.hop.jump && address.IsPrivate() {
		hint += " If it is behind a jump host, name that in ssh.proxy_jump or --ssh-proxy-host."
	}
	return fail.Hint(err, "%s", hint)
}
