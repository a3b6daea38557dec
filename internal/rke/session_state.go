package rke

import (
	"context"
	"fmt"
	"os"

	"github.com/rancher/rke/cluster"
)

func (s *session) statePath() string { return cluster.GetStateFilePath(s.flags.ClusterFilePath, "") }

// keep stores what RKE has written to its scratch copy, once it is known to be whole.
func (s *session) keep(ctx context.Context) error {
	data, err := os.ReadFile(s.statePath())
	if err != nil {
		return err
	}
	written, err := parseState(ctx, data)
	if err != nil {
		return fmt.Errorf("RKE wrote an unusable state: %w", err)
	}
	// A cancelled session may outlive the lock on the state directory.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if before, _ := s.peek(ctx); built(before) && !sameHalf(before.DesiredState, written.DesiredState) {
		return s.announce(ctx, written)
	}
	return s.save(written)
}
