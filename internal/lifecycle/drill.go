package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
)

const useSpares = "Give spare machines with --node-ips. Nothing was changed."

// addressesScript prints the machine's own addresses, and those that $names have there.
const addressesScript = `ip -o address show scope global | awk '{ sub("/.*", "", $4); print "own", $4 }'
set -f
for name in $names; do timeout 10 getent ahosts -- "$name" | awk '{ print "resolved", $1 }'; done
`

// Production is what a drill keeps away from. The copy has the same keys, so those cannot tell the two apart.
type Production struct {
	// Target is only read, and never connects.
	*cluster.Target
	machines []host.Node
}

// ProductionOf knows the machines that are listed, and those that the state directory has as members.
func ProductionOf(ctx context.Context, t *cluster.Target) (*Production, error) {
	p := &Production{t, slices.Clone(t.Hosts)}
	// A damaged state is a reason for a drill, and no obstacle to one.
	known, _ := t.Engine.Known(ctx)
	once, _ := t.OnceListed()
	// A machine that was removed may be a spare by now.
	once = slices.DeleteFunc(once, func(earlier config.Node) bool {
		return !slices.ContainsFunc(known, func(member config.Node) bool { return member.InternalAddress == earlier.InternalAddress })
	})
	return p, p.add(slices.Concat(known, once))
}

func (p *Production) add(nodes []config.Node) error {
	for _, node := range nodes {
		node.Address = cmp.Or(node.Address, node.InternalAddress)
		machine, err := p.Host(node)
		if err != nil {
			return err
		}
		p.machines = append(p.machines, machine)
	}
	return nil
}

// addBackup adds the backup's nodes. An engine reads its state only from a directory, so it gets one inside the copy's.
func (p *Production) addBackup(ctx context.Context, t *cluster.Target, from Verified) error {
	folder := t.State.Path("backup-state")
	defer func() { _ = os.RemoveAll(folder) }()
	dir, err := state.Open(folder, t.Name)
	if err == nil {
		err = dir.Write(t.Engine.Traits().StateFile, from.stateText)
	}
	if err != nil {
		return err
	}
	inBackup := *t
	inBackup.State = dir
	inBackup.Reopen()
	nodes, err := inBackup.Engine.Known(ctx)
	return errors.Join(err, p.add(nodes))
}

// names are the addresses and host names of production's machines and of its endpoint.
func (p *Production) names() []string {
	names := p.Endpoint.Names()
	for _, machine := range p.machines {
		names = append(names, machine.InternalAddress, machine.SSH.Endpoint().Host)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

func parseAddresses(texts []string) (addresses []netip.Addr) {
	for _, text := range texts {
		// Loopback is where port forwards are, and what Debian makes of a machine's own name.
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() {
			addresses = append(addresses, address.Unmap().WithZone(""))
		}
	}
	return addresses
}

// RefuseListed refuses, without a connection, a node of the copy that is written as one of production's.
func (p *Production) RefuseListed(t *cluster.Target) error {
	var errs []error
	for _, node := range t.Hosts {
		to := node.SSH.Endpoint()
		inside := cmp.Or(node.InternalAddress, to.Host)
		if slices.ContainsFunc(p.Endpoint.Names(), func(name string) bool { return sameHost(name, inside) }) ||
			slices.ContainsFunc(p.machines, func(machine host.Node) bool {
				other := machine.SSH.Endpoint()
				// Behind one address, each port may lead to another machine.
				return sameHost(to.Host, other.Host) && to.Port == other.Port || sameHost(inside, machine.InternalAddress)
			}) {
			errs = append(errs, fail.Hint(fmt.Errorf("%s is production's, and cannot be a drill's node", node.Name), useSpares))
		}
	}
	return errors.Join(errs...)
}

func sameHost(a, b string) bool {
	if addresses := parseAddresses([]string{a, b}); len(addresses) == 2 {
		return addresses[0] == addresses[1]
	}
	return strings.EqualFold(strings.TrimSuffix(a, "."), strings.TrimSuffix(b, "."))
}

// RefuseTakenOver refuses a drill whose machine has since gone to another cluster. It passes over one that does not answer.
func RefuseTakenOver(ctx context.Context, t *cluster.Target) error {
	return parallel.EachDo(ctx, t.Hosts, func(ctx context.Context, node host.Node) error {
		if err := node.SSH.Connect(ctx); err != nil {
			step.Logf(ctx, "asking %s whose it is: %v", node.Name, err)
			return nil
		}
		return requireSpare(ctx, t, node)
	})
}

// requireSpare lets a machine pass that has this drill's mark, or neither a mark nor a cluster.
func requireSpare(ctx context.Context, t *cluster.Target, node host.Node) error {
	switch mark, err := fence.MarkOn(ctx, node); {
	case err != nil, mark == t.Drill.ID:
		return err
	case mark != "":
		return fence.ErrOtherDrill(node)
	}
	engines, err := cluster.EnginesOn(ctx, node)
	if err != nil || len(engines) == 0 {
		return err
	}
	hint := useSpares
	if begun, _ := cluster.ReadDrill(t.State); begun != nil {
		hint = fmt.Sprintf("Nothing was changed. To forget this drill, delete %s, and wipe its other machines with `bootstrap node reset`.", t.State.Root())
	}
	return fail.Hint(fmt.Errorf("%s holds a cluster that is not this drill's, and may be production", node.Name), "%s", hint)
}

// admit asks each of the copy's machines who it is, and gives the drill production's addresses.
func (p *Production) admit(ctx context.Context, t *cluster.Target, from Verified) error {
	if err := p.addBackup(ctx, t, from); err != nil {
		return err
	}
	if err := p.RefuseListed(t); err != nil {
		return err
	}
	names := p.names()
	// Names are resolved on the nodes, whose view counts for the fence.
	answers, err := parallel.Each(ctx, t.Hosts, func(ctx context.Context, node host.Node) (host.Lines, error) {
		if err := requireSpare(ctx, t, node); err != nil {
			return nil, err
		}
		return node.RunBatched(ctx, ssh.Command{Script: addressesScript, Env: map[string]string{"names": strings.Join(names, " ")}})
	})
	if err != nil {
		return err
	}
	addresses := slices.Concat(t.Drill.Production, parseAddresses(names))
	for _, seen := range answers {
		addresses = append(addresses, parseAddresses(seen["resolved"])...)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	for i, seen := range answers {
		for _, own := range parseAddresses(seen["own"]) {
			if slices.Contains(addresses, own) {
				return fail.Hint(fmt.Errorf("%s has production's address %s, and cannot be a drill's node", t.Hosts[i].Name, own), useSpares)
			}
		}
	}
	t.Drill.Production = addresses
	return nil
}

// refuseCopy keeps a copy's state from passing for production's. A machine that does not answer gives no state either.
func refuseCopy(ctx context.Context, t *cluster.Target) error {
	return parallel.EachDo(ctx, t.Hosts, func(ctx context.Context, node host.Node) error {
		if fenced, _ := fence.IsOn(ctx, node); fenced {
			return fail.Hint(fmt.Errorf("%s belongs to the fenced copy that a drill has built", node.Name), "%s", fence.Release)
		}
		return nil
	})
}

// dropFence is for a drill's machine that never got a cluster, or whose wipe was cut off just before the fence.
func dropFence(node host.Node) removal {
	return removal{step.Change{Action: step.Delete, Subject: "the fence on " + node.Name, Detail: "once no pod is left behind it"},
		func(ctx context.Context) (bool, error) { return fence.IsOn(ctx, node) },
		func(ctx context.Context) error { return fence.Remove(ctx, node) }}
}

// fencedAmong returns those of a drill's machines that have a fence. It refuses any that is not the drill's.
func fencedAmong(ctx context.Context, t *cluster.Target, nodes []host.Node) (fenced []host.Node, _ error) {
	if t.Drill == nil {
		return nil, nil
	}
	for _, node := range nodes {
		if err := requireSpare(ctx, t, node); err != nil {
			return nil, err
		}
		if has, err := fence.IsOn(ctx, node); err != nil {
			return nil, err
		} else if has {
			fenced = append(fenced, node)
		}
	}
	return fenced, nil
}
