package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

const (
	patchVerb  = "patch"
	rebootVerb = "reboot"
)

// Patch plans updating the packages of the named nodes, or of all, and rebooting those that then need it.
// To show the updates, it has the nodes fetch their package lists.
func Patch(ctx context.Context, book *playbook.Playbook, names []string) (*Operation, error) {
	return maintain(ctx, book, patchVerb, names)
}

// Reboot plans rebooting the named nodes, or all.
func Reboot(ctx context.Context, book *playbook.Playbook, names []string) (*Operation, error) {
	return maintain(ctx, book, rebootVerb, names)
}

func maintain(ctx context.Context, book *playbook.Playbook, verb string, names []string) (*Operation, error) {
	whole, chosen, err := choose(ctx, book.Target, names)
	if err != nil {
		return nil, err
	}
	command := verb + " " + strings.Join(slices.Sorted(slices.Values(engine.NamesOf(chosen))), " ")
	record, err := awaitInterrupted(ctx, whole)
	if err != nil {
		return nil, err
	}
	on, err := answering(ctx, whole, chosen)
	if err != nil {
		return nil, err
	}
	setup, err := book.Setup()
	if err != nil {
		return nil, err
	}
	updaterOf := func(node host.Node) packages.Updater {
		updater := packages.Updater{Node: node, Proxy: setup.Proxy}
		if driver, has := whole.Engine.Driver.(engine.PackageKeeper); has {
			updater.Keep = driver.KeptPackages()
		}
		return updater
	}
	if verb == patchVerb {
		err = parallel.EachDo(ctx, chosen, func(ctx context.Context, node host.Node) error {
			return kube.Retry(ctx, step.DefaultTimeout, func() error {
				_, err := updaterOf(node).Refresh(ctx)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
	}
	standings, err := readStandings(ctx, whole.Engine, chosen, record)
	if err != nil {
		return nil, err
	}
	return compose(verb, on, playbook.Lines{
		verb: oneAtATime(verb, inTurn(standings), func(node host.Node) step.Step {
			return step.New(newMaintenance(whole, node, command, verb == patchVerb, updaterOf(node)))
		}),
		"record": {{Step: step.New(endOfRoll(whole.API, command))}},
	}, nil)
}

// awaitInterrupted reads the record, and waits for the node that an earlier run has just sent into a reboot.
func awaitInterrupted(ctx context.Context, whole *cluster.Target) (record rollRecord, _ error) {
	wait := engine.ElectionTime
	if len(whole.Engine.WithRole(config.RoleEtcd)) < 3 || len(whole.Engine.WithRole(config.RoleControlPlane)) < 2 {
		wait = host.RebootTime // the API is away with that node
	}
	err := kube.Retry(ctx, wait, func() (err error) {
		record, err = readRoll(ctx, whole.API)
		return err
	})
	i, left := indexNamed(whole.Hosts, record.Node), host.RebootTime-time.Since(record.Updated)
	if err != nil || i < 0 || record.Ended[record.Node] == "" || left <= 0 {
		return record, err
	}
	_, err = awaitBoot(ctx, whole.Hosts[i], min(left, host.RebootTime), "")
	return record, err
}

// A standing is what decides when a node has its turn.
type standing struct {
	host.Node
	interrupted, sick, holds, leads bool
}

func readStandings(ctx context.Context, e *engine.Cluster, chosen []host.Node, record rollRecord) ([]standing, error) {
	etcd, err := e.Etcd(ctx)
	if err != nil {
		return nil, err
	}
	return parallel.Each(ctx, chosen, func(ctx context.Context, node host.Node) (s standing, err error) {
		s = standing{Node: node, interrupted: node.Name == record.Node,
			sick: slices.ContainsFunc(etcd, func(m engine.EtcdMember) bool { return m.Node == node.Name && !m.Healthy })}
		if driver, can := e.Driver.(engine.LeaderFinder); can && node.Has(config.RoleEtcd) && !s.sick {
			if s.leads, err = driver.LeadsEtcd(ctx, node); err != nil { // another order costs only an election
				step.Logf(ctx, "asking whether %s leads etcd: %v", node.Name, err)
			}
		}
		if s.holds, err = floating.Holds(ctx, node); err != nil {
			return s, fmt.Errorf("asking for the floating address: %w", err)
		}
		return s, nil
	})
}

// inTurn puts first the nodes whose absence costs least. The leader and the holder are last, so that each role moves once.
func inTurn(standings []standing) (nodes []host.Node) {
	rank := func(s standing) int {
		return slices.Index([]bool{s.interrupted, s.sick, !s.holds && !s.leads, !s.leads, true}, true)
	}
	for _, s := range slices.SortedStableFunc(slices.Values(standings), func(a, b standing) int { return cmp.Compare(rank(a), rank(b)) }) {
		nodes = append(nodes, s.Node)
	}
	return nodes
}
