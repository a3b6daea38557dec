package cli

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/run/health"
)

type clusterStatus struct{ *health.Report }

func (s clusterStatus) text() string {
	if s.Report == nil {
		return "" // it was not read, and the error says why
	}
	return s.Text()
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show nodes, etcd and releases; exit 2 if any is unhealthy",
		Long: "A problem is a node that is not ready, cordoned or missing, an etcd member or API server that is down, a " +
			"workload that lacks pods, or an expired certificate. A node that needs a reboot is marked, and is no problem. " +
			"What cannot be read is an error, and the rest is still shown.\n\n" +
			"To test whether a cluster is as configured, use the exit code of plan.",
		Example: "  bootstrap status --json",
		Args:    cobra.NoArgs,
		RunE:    a.status,
	}
}

func readStatus(ctx context.Context, target *playbook.Playbook) (clusterStatus, error) {
	found, err := health.Read(ctx, target.Target)
	return clusterStatus{found}, err
}

func (a *app) status(command *cobra.Command, _ []string) error {
	var unhealthy atomic.Bool
	read := func(ctx context.Context, target *playbook.Playbook) (clusterStatus, error) {
		if err := a.RequireCluster(ctx, target); err != nil {
			return clusterStatus{health.Unread(target.Name)}, err
		}
		found, err := readStatus(ctx, target)
		if err != nil {
			if gone := target.CheckGone(ctx); gone != nil {
				return clusterStatus{health.Unread(target.Name)}, gone
			}
		}
		exposure := versions.Exposure(target.Target)
		if err == nil {
			exposure = versions.LiveExposure(ctx, target.Target)
		}
		a.WarnOfVersions(target, exposure)
		found.Clean(a.Out.Clean)
		unhealthy.CompareAndSwap(false, !found.Healthy)
		return found, err
	}
	ctx := command.Context()
	err := a.WithCurrent(ctx, func(s *run.Selection) error { return showEach(ctx, a, s, read) })
	if unhealthy.Load() {
		a.exitCode = exitChanges
	}
	return a.NameUnlisted(ctx, err)
}
