package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// RequireState keeps a folder without state from saying that there is no cluster, unless the machines say so too.
func (t *Target) RequireState(ctx context.Context) error {
	if t.Engine == nil {
		return nil
	}
	if identity, err := t.Engine.Identity(ctx); identity != nil || err != nil {
		return nil // whatever needs a damaged state refuses it
	}
	var silent []engine.Silent
	for _, p := range registry.Engines() {
		found := p.On(t.Engine.Machines).Survey(ctx, nil, nil)
		if len(found.Foreign) > 0 {
			return t.errNoState(p.Name, found.Foreign)
		}
		if silent = found.Silent; len(silent) == len(t.Hosts) {
			break
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return fail.Hint(fmt.Errorf("there is no cluster yet in this folder, and whether %s has one is not known: %w", silent[0].Node.Name, silent[0].Err),
		"Make the machine reachable. For a cluster that exists, give its --working-dir or run `bootstrap state pull`.")
}

// CheckGone tells a cluster that someone has destroyed from one that is down.
func (t *Target) CheckGone(ctx context.Context) error {
	if t.Engine == nil {
		return nil
	}
	if _, unbuilt := t.Engine.Version(ctx); unbuilt != nil || len(t.Engine.Survey(ctx, nil, nil).Clean) < len(t.Hosts) {
		return nil
	}
	return fail.Hint(fmt.Errorf("the cluster of %s is on none of the listed machines: it was destroyed, or they were rebuilt", t.State.Root()),
		"Run `bootstrap restore` with a backup, or `bootstrap destroy` to delete the state and start again.")
}

func (t *Target) errNoState(name string, holders []host.Node) error {
	pull := "bootstrap state pull"
	if name != t.Provider {
		pull += " --provider " + name
	}
	return fail.Hint(fmt.Errorf("a cluster of %s is on %s, and this folder has no state of it",
		strings.ToUpper(name), engine.List(engine.NamesOf(holders))),
		"Run `%s`, or give the cluster's --working-dir. If another tool has built it, use `bootstrap adopt`. Nothing was changed.", pull)
}
