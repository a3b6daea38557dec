package playbook

import (
	"context"
	"os"
	"os/user"

	"github.com/bootstrap-k8s/bootstrap/internal/host"
)

// Lock keeps runs from other folders and computers away from the cluster. The caller holds the state directory's
// lock, which is what makes it safe to take over a remote lock of this directory's. The context ends if the lock is lost.
func (t *Target) Lock(ctx context.Context) (locked context.Context, release func(), err error) {
	id, err := t.State.HolderID()
	if err != nil {
		return nil, nil, err
	}
	name, err := os.Hostname()
	if err != nil {
		return nil, nil, err
	}
	if me, err := user.Current(); err == nil { // a container may run under an id without a name
		name = me.Username + "@" + name
	}
	if t.Engine == nil {
		return t.API.Lock(ctx, id, name)
	}
	lease, err := host.Lock(ctx, t.Hosts, host.Holder{ID: id, Name: name})
	if err != nil {
		return nil, nil, err
	}
	return lease.Context(), lease.Release, nil
}
