package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

var fingerprintPattern = lazy.Regexp(`(?i)(?:^|\s)SHA256:([A-Za-z0-9+/]{43})=?(?:\s|$)`)

// A pin is a host key that the user vouches for. A bare fingerprint has no kind.
type pin struct{ fingerprint, kind string }

// parsePins takes lines of a .pub file, of ssh-keyscan or of ssh-keygen -l.
func parsePins(texts []string) ([]pin, error) {
	var pins []pin
	for _, text := range texts {
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			p, err := parsePin(line)
			if err != nil {
				return nil, err
			}
			pins = append(pins, p)
		}
	}
	if len(pins) == 0 && len(texts) > 0 {
		return nil, errors.New("it is empty")
	}
	return pins, nil
}

func parsePin(line string) (pin, error) {
	if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
		return pin{fingerprint(key), plainKey(key).Type()}, nil
	}
	if match := fingerprintPattern().FindStringSubmatch(line); match != nil {
		return pin{fingerprint: "SHA256:" + match[1]}, nil
	}
	return pin{}, fail.Hint(fmt.Errorf("%.30q is neither a public key nor a SHA256 fingerprint", line),
		"Use what `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints on the machine.")
}

func checkPins(h hop, key ssh.PublicKey) error {
	if len(h.pins) == 0 || slices.ContainsFunc(h.pins, func(p pin) bool { return p.fingerprint == fingerprint(key) }) {
		return nil
	}
	err := newHostKeyError(key, fmt.Sprintf("the host key of %s is not the pinned one", h))
	for _, p := range h.pins {
		err.Expected = append(err.Expected, p.fingerprint+" (pinned)")
		err.otherKindMayFit = err.otherKindMayFit || p.kind != key.Type()
	}
	return fail.Hint(err, "Someone may be intercepting the connection. If the machine was rebuilt, update its pinned key in the configuration.")
}

// A HostKey is the key that one server on a route has proved to have.
type HostKey struct{ Host, Kind, Fingerprint string }

// HostKeys logs in, and returns the keys of the jump hosts, nearest first, and then the node's.
func (h *Host) HostKeys(ctx context.Context) (keys []HostKey, err error) {
	if err := h.Connect(ctx); err != nil {
		return nil, err
	}
	for l := h.main; l != nil; l = l.via {
		key := plainKey(*l.hostKey.Load())
		keys = slices.Insert(keys, 0, HostKey{l.hop.String(), key.Type(), fingerprint(key)})
	}
	return keys, nil
}

// errKeySeen ends a handshake that was only about the host key.
var errKeySeen = errors.New("the host key was seen")

// AcceptHostKey records a new key for the node or one of its jump hosts,
// whichever presents the key with this fingerprint now. It does not log in there.
func (h *Host) AcceptHostKey(ctx context.Context, fingerprint string) error {
	wanted, err := parsePin(strings.TrimSpace(fingerprint))
	if err != nil {
		return err
	}
	var first error
	for l := h.main; l != nil; l = l.via {
		key, err := l.fetchKey(ctx, wanted.fingerprint)
		if err == nil {
			return l.accept(key)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (l *login) fetchKey(ctx context.Context, wanted string) (ssh.PublicKey, error) {
	var found ssh.PublicKey
	_, err := l.handshakeUntilTrusted(ctx, plainAlgorithms(), func(key ssh.PublicKey) error {
		if fingerprint(key) == wanted {
			found = key
			return errKeySeen
		}
		err := newHostKeyError(key, fmt.Sprintf("%s has no key with that fingerprint", l.hop))
		err.Expected, err.otherKindMayFit = []string{wanted}, true
		return fail.Hint(err, "Nothing was recorded. If you read the fingerprint on the machine itself, this connection does not end there.")
	}, ssh.ClientConfig{User: l.hop.User})
	if o, isOutage := errors.AsType[*outage](err); isOutage {
		return nil, l.unreachable(o, 0)
	}
	if !errors.Is(err, errKeySeen) {
		return nil, err
	}
	return found, nil
}

// accept refuses a key that the next login would refuse anyway.
func (l *login) accept(key ssh.PublicKey) error {
	t, err := l.pool.knownHosts.about(l.hop)
	if err != nil {
		return err
	}
	if err := cmp.Or(t.checkRevoked(key), checkPins(l.hop, key)); err != nil {
		return err
	}
	return t.remember(key)
}
