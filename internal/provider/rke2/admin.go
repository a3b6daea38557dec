package rke2

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// Each server issues an administrator's certificate of its own. The record and the kubeconfigs hold one of those.

// admin keeps the stored administrator while a running server has the same one, and otherwise takes a server's.
func (all machines) admin(stored credentials) credentials {
	var first credentials
	for _, m := range all.servers().where((*machine).active) {
		found := m.admin()
		if found == stored && found.Key != "" {
			return stored
		}
		first = cmp.Or(first, found)
	}
	return cmp.Or(first, stored)
}

// adminAmong also keeps the stored one while a server is down or restarting, since it may be that server's.
// Another would put every kubeconfig out of date for nothing.
func (r *record) adminAmong(reached machines) credentials {
	running := reached.where((*machine).active)
	away := slices.ContainsFunc(r.Nodes, func(known member) bool {
		return known.Joined && !known.Leaving && slices.Contains(known.Roles, config.RoleEtcd) &&
			!slices.ContainsFunc(running, func(m *machine) bool { return m.InternalAddress == known.InternalAddress })
	})
	if found := reached.admin(r.Admin); !away || !r.Admin.worksLike(found) {
		return found
	}
	return r.Admin
}

// worksLike reports whether c has the CAs of other, and has not expired.
func (c credentials) worksLike(other credentials) bool {
	ours, _ := certs.Parse([]byte(c.Certificate))
	theirs, _ := certs.Parse([]byte(other.Certificate))
	return c.CA == other.CA && len(ours) > 0 && len(theirs) > 0 && time.Now().Before(ours[0].NotAfter) &&
		bytes.Equal(ours[0].RawIssuer, theirs[0].RawIssuer) && bytes.Equal(ours[0].AuthorityKeyId, theirs[0].AuthorityKeyId)
}
