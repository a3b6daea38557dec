package ssh

import (
	"context"
	"slices"

	"golang.org/x/crypto/ssh"
)

// Offers reports whether key is among those that a login to the host, or to a jump host on the way, may use.
func (h *Host) Offers(ctx context.Context, key ssh.PublicKey) bool {
	for l := h.main; l != nil; l = l.via {
		creds := h.pool.credentials(ctx, l.hop)
		creds.close()
		if slices.ContainsFunc(creds.identities, func(id identity) bool { return sameKey(plainKey(id.public), key) }) {
			return true
		}
	}
	return false
}
