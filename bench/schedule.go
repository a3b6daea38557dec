package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// The rows that can be chosen.
const (
	rowKubernetes     = "kubernetes"
	rowKubernetesSlow = "kubernetes-50ms"
	rowRancher        = "rancher"
	rowRKE2           = "rke2"
	rowNoop           = "noop"
	rowNoopSlow       = "noop-50ms"
	rowCheck          = "check"
	rowCheck100       = "check-100"
	rowVersion        = "version"
)

var allRows = []string{rowKubernetes, rowKubernetesSlow, rowRancher, rowRKE2, rowNoop, rowNoopSlow, rowCheck, rowCheck100, rowVersion}

var slowLink = lab.Link{RoundTrip: 50 * time.Millisecond, UpMegabits: 100}

const (
	clusterSize = 3
	// briefRepeats is how often a round repeats work of about a second, where one hiccup is a large share.
	briefRepeats = 3
)

// A bench is one invocation.
type bench struct {
	rows, sides []string
	rounds      int
	binary      string
	release     string // "" for none
	portCheck   bool
	labName     string
	results     *results
}

// A side is one of the two ways to build the cluster.
type side interface {
	name() string
	// build goes on to a Rancher login, or stops at Kubernetes.
	build(s *site, rancher bool) (job, error)
}

func (b *bench) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(b.rows, row) })
}

// run goes on after a failure, which costs only the samples of that lab.
func (b *bench) run(ctx context.Context) (failures error) {
	try := func(wanted bool, what string, trial func() error) {
		if !wanted || ctx.Err() != nil {
			return
		}
		log.Print(what)
		if err := trial(); err != nil {
			log.Printf("FAILED: %v", err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", what, err))
		}
	}
	withOurs := slices.Contains(b.sides, oursName)
	try(withOurs && b.wants(rowVersion), "version", func() error { return b.version(ctx) })
	try(withOurs && b.wants(rowCheck, rowCheck100), "check", func() error { return b.checks(ctx) })
	// Ours goes first, so that a cold page cache on the host counts against it.
	sides := slices.DeleteFunc([]side{ours{b.binary}, peer{b.portCheck}}, func(s side) bool { return !slices.Contains(b.sides, s.name()) })
	for round := 1; round <= b.rounds; round++ {
		for _, who := range sides {
			wanted := b.wants(rowKubernetes, rowRancher, rowNoop) || b.wants(rowNoopSlow) && who.name() == oursName
			try(wanted, fmt.Sprintf("round %d: %s", round, who.name()), func() error { return b.plainCluster(ctx, who) })
		}
		for _, who := range sides {
			try(b.wants(rowKubernetesSlow), fmt.Sprintf("round %d: %s on the slow link", round, who.name()), func() error { return b.slowCluster(ctx, who) })
		}
		for _, who := range sides {
			try(b.wants(rowRKE2), fmt.Sprintf("round %d: %s with RKE2", round, who.name()), func() error { return b.rke2Cluster(ctx, who) })
		}
	}
	return errors.Join(failures, ctx.Err())
}

// plainCluster serves four rows with one cluster.
func (b *bench) plainCluster(ctx context.Context, who side) error {
	var toRancher work
	if b.wants(rowRancher, rowNoop, rowNoopSlow) {
		toRancher = workRancher
	}
	return b.onFreshMachines(ctx, rke, lab.Options{Nodes: clusterSize}, func(s *site) error {
		if err := s.install(ctx, who, workKubernetes, toRancher); err != nil {
			return err
		}
		switch who := who.(type) {
		case ours:
			return b.noops(ctx, s, who)
		case peer:
			if b.wants(rowNoop) {
				return s.take(ctx, workNoopUp, peerName, who.again())
			}
		}
		return nil
	})
}

func (b *bench) slowCluster(ctx context.Context, who side) error {
	return b.onFreshMachines(ctx, rke, lab.Options{Nodes: clusterSize, Link: slowLink}, func(s *site) error {
		return s.install(ctx, who, workKubernetes.slow(), "")
	})
}

func (b *bench) rke2Cluster(ctx context.Context, who side) error {
	return b.onFreshMachines(ctx, rke2, lab.Options{Nodes: clusterSize}, func(s *site) error {
		return s.install(ctx, who, "", workRKE2)
	})
}

// noops takes turns between the links, so that a cluster that is still settling weighs on both alike.
func (b *bench) noops(ctx context.Context, s *site, o ours) error {
	both := func(link lab.Link, up, plan work) error {
		if err := s.SetLink(ctx, link); err != nil {
			return err
		}
		return errors.Join(s.take(ctx, up, oursName, o.noop(s, "up", "--timings")), s.take(ctx, plan, oursName, o.noop(s, "plan")))
	}
	for i := 0; i < briefRepeats && b.wants(rowNoop, rowNoopSlow); i++ {
		err := both(lab.Link{}, workNoopUp, workNoopPlan)
		if err == nil && b.wants(rowNoopSlow) {
			err = both(slowLink, workNoopUp.slow(), workNoopPlan.slow())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checks needs one lab for all sizes and rounds, since `check` changes nothing.
func (b *bench) checks(ctx context.Context) error {
	var sizes []int
	if b.wants(rowCheck) {
		sizes = append(sizes, 3, 30)
	}
	if b.wants(rowCheck100) {
		sizes = append(sizes, 100)
	}
	return b.onFreshMachines(ctx, rke, lab.Options{Nodes: slices.Max(sizes)}, func(s *site) error {
		for range b.rounds {
			for _, size := range sizes {
				if err := s.emptyLaptop(); err != nil {
					return err
				}
				if err := s.take(ctx, workCheck(size), oursName, ours{b.binary}.check(s, size)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
