package floating

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

// The functions in this file go by the address that the nodes have, whatever the configuration says by now.

// Holds reports whether a node has the address of its own keepalived.
func Holds(ctx context.Context, node host.Node) (bool, error) {
	m, err := observe(ctx, node)
	return holds(m.seen, m.address()), err
}

// StandDown stops keepalived on a node that is about to reboot. If that is the holder, the others hear of it and need
// not wait for a timeout. It fails for now until another node has the address, unless no other could ever have it.
func (s Spec) StandDown(ctx context.Context, node host.Node) error {
	m, err := observe(ctx, node)
	if s.Address = m.address(); err != nil || s.Address == "" || len(s.Candidates()) < 2 {
		return err
	}
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(other host.Node) bool { return other.Name == node.Name })
	if holds(m.seen, s.Address) {
		if others := s.Read(ctx); len(others.Standby)+len(others.Holders) == 0 {
			return waitFor("another node to be fit for the floating address "+s.Address, others.Unfit...)
		}
	}
	if m.running() {
		if err := m.run(ctx, packages.Job{Stages: []string{"stop"}}, config.Proxy{}); err != nil {
			return fmt.Errorf("stopping keepalived on %s: %w", node.Name, err)
		}
	}
	// With none on standby, the address has had no holder before either.
	if others := s.Read(ctx); len(others.Holders) == 0 && len(others.Standby) > 0 {
		return waitFor("another node to take the floating address " + s.Address)
	}
	return nil
}

// StandBy undoes StandDown, as a reboot does too.
func StandBy(ctx context.Context, node host.Node) error {
	m, err := observe(ctx, node)
	if err != nil || m.address() == "" || m.running() || m.seen.Get("UnitFileState") != "enabled" {
		return err
	}
	if err := m.run(ctx, packages.Job{Stages: []string{"start"}}, config.Proxy{}); err != nil {
		return fmt.Errorf("starting keepalived on %s: %w", node.Name, err)
	}
	return nil
}

func waitFor(what string, unfit ...Unfit) error {
	var reasons []string
	for _, u := range unfit {
		reasons = append(reasons, "; "+u.String())
	}
	return fail.Transient(fail.Hint(fmt.Errorf("waiting for %s%s", what, strings.Join(reasons, "")),
		"`bootstrap status` shows the candidates. Repair one, and run this command again."))
}
