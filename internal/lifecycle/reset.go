package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
)

// Reset plans wiping a machine that is no member: a listed one with what another cluster has left on it, or one that is
// or was listed and still holds this cluster's keys. It is the only way in which bootstrap wipes another cluster's node.
// unsure is why the state directory could not be checked against the cluster, or nil.
func Reset(ctx context.Context, t *cluster.Target, name string, unsure error) (*Operation, error) {
	i := indexNamed(t.Hosts, name)
	var node host.Node
	if i >= 0 {
		node = t.Hosts[i]
	} else if earlier, err := onceListed(t, name); earlier != nil && err == nil {
		node = *earlier
	} else {
		return nil, cmp.Or(err, fail.Hint(fmt.Errorf("%q is not in the list of nodes", name),
			"Only a machine that is listed, or once was, can be reset. Add it to the list first."))
	}
	switch ours, err := t.Engine.Owns(ctx, node); {
	case err != nil:
		return nil, err
	case ours && unsure != nil:
		return nil, unsure
	case ours:
		return resetStray(ctx, t, node)
	case i < 0:
		// Its address may have gone to someone else's machine since.
		return nil, fail.Hint(fmt.Errorf("%s is no longer listed, and has nothing of this cluster", node.Name), "To wipe it all the same, list it.")
	}
	// Another cluster's remains need have no identity to observe.
	return compose("reset", t.With([]host.Node{node}), playbook.Lines{
		"reset": once(func(ctx context.Context) error { return wipeForeign(ctx, t, node) },
			wipeOf(node, "they are another cluster's, which may be alive and loses this node")),
	}, nil)
}

func resetStray(ctx context.Context, t *cluster.Target, node host.Node) (*Operation, error) {
	known, _, err := members(ctx, t, node.Name)
	if err != nil {
		return nil, err
	}
	stored, err := t.Engine.Known(ctx)
	if err != nil {
		return nil, err
	}
	if engine.IndexOf(ctx, stored, node) >= 0 || len(known) == 0 {
		return nil, fail.Hint(fmt.Errorf("%s belongs to this cluster", node.Name), "Use `bootstrap node remove`, `node replace` or `destroy`.")
	}
	rest := t.With(known)
	if _, err := rest.API.Nodes(ctx); err != nil {
		return nil, fail.Hint(fmt.Errorf("%s holds this cluster's keys, and only the API can tell that it is no member: %w", node.Name, err),
			"Repair the cluster first.")
	}
	return compose("reset", rest, playbook.Lines{
		"reset": {wipe(rest.Engine, node, "it holds this cluster's keys, and is no member").task("")},
		"node":  nodeDeletion{rest.API, node}.tasks(),
	}, nil)
}

// wipeForeign wipes a machine that is not of this cluster, with the engine that it holds. The other engine would
// leave that one running, and empty the folders that they share under it.
func wipeForeign(ctx context.Context, t *cluster.Target, node host.Node) error {
	if err := removeServices(ctx, node); err != nil {
		return err
	}
	found, err := cluster.EnginesOn(ctx, node)
	if err != nil {
		return err
	}
	var errs []error
	if len(found) == 0 {
		errs = append(errs, t.Engine.Wipe(ctx, node))
	}
	for _, p := range found {
		driver := t.Engine.Driver
		if p.Name != t.Provider {
			if driver, err = plainDriver(t, p); err != nil {
				return err
			}
		}
		errs = append(errs, driver.Wipe(ctx, node))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return fence.Remove(ctx, node)
}

// plainDriver has an engine's default settings, which are the best guess at those of someone else's cluster.
func plainDriver(t *cluster.Target, p engine.Provider) (engine.Driver, error) {
	plain, err := config.Load(&config.Input{File: "-"}, config.Process{Dir: t.State.WorkingDir(), Providers: registry.Rules(),
		Stdin:     strings.NewReader("clusters: {other: {nodes: [placeholder.invalid], provider: " + p.Name + "}}"),
		LookupEnv: func(string) (string, bool) { return "", false }})
	if err != nil {
		return nil, err
	}
	machines := t.Engine.Machines
	machines.Cluster = plain.Clusters[0]
	machines.Nodes = []host.Node{{Node: machines.Cluster.Nodes[0]}}
	return p.New(machines), nil
}
