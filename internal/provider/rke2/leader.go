package rke2

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// LeadsEtcd implements engine.LeaderFinder.
func (driver) LeadsEtcd(ctx context.Context, node host.Node) (bool, error) {
	return engine.LeadsEtcd(ctx, node, "http://127.0.0.1:2381/metrics", nil)
}
