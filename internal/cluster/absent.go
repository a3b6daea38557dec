package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Absent are the members of a cluster that do not answer over SSH.
type Absent []engine.Silent

// Names returns theirs.
func (a Absent) Names() (names []string) {
	for _, silent := range a {
		names = append(names, silent.Node.Name)
	}
	return names
}

// FindAbsent gives the listed members of a built cluster that long to answer, or ssh.boot_wait for zero. One that does
// not is never tried again in this run. A machine that has yet to join is not asked, since it may still be booting.
func (t *Target) FindAbsent(ctx context.Context, wait time.Duration) (absent Absent) {
	if t.Engine == nil {
		return nil
	}
	if serving, _ := engine.Serving(ctx, t.Engine); !serving { // whatever needs a damaged state refuses it
		return nil
	}
	known, _ := t.Engine.Known(ctx)
	silences, _ := parallel.Each(ctx, t.Hosts, func(ctx context.Context, node host.Node) (error, error) {
		if !slices.ContainsFunc(known, func(member config.Node) bool { return Names(node, member.Name) || Names(node, member.InternalAddress) }) {
			return nil, nil
		}
		return node.SSH.Require(ctx, wait), nil
	})
	for i, silence := range silences {
		if silence != nil {
			absent = append(absent, engine.Silent{Node: t.Hosts[i], Err: silence})
		}
	}
	return absent
}

// ErrAbsent refuses a run that needs every node.
func (t *Target) ErrAbsent(absent Absent) error {
	var errs []error
	for _, silent := range absent {
		err := fmt.Errorf("node %s is down or out of reach: %w", silent.Node.Name, silent.Err)
		if len(absent) < len(t.Hosts) { // or else the network is likelier to blame, of which the error has a hint
			err = fail.Hint(err, "Bring it back. If it is gone for good, use `bootstrap node replace %[1]s` or `bootstrap node remove %[1]s`. "+
				"Until then, `bootstrap up --skip-unreachable` does what is safe without it.", silent.Node.Name)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Answering is With for a run that locks only these members. They must include most of etcd's, so that two such runs always meet on one.
func (t *Target) Answering(members []host.Node) (*Target, error) {
	rest := t.With(members)
	if have, all := len(rest.Engine.WithRole(config.RoleEtcd)), len(t.Engine.WithRole(config.RoleEtcd)); 2*have <= all {
		return nil, fail.Hint(fmt.Errorf("only %d of the %d etcd nodes can be reached, and that is no majority", have, all),
			"Bring another back. If they are gone for good, use `bootstrap restore`.")
	}
	return rest, nil
}
