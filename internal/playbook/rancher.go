package playbook

import (
	"context"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/move"
)

// newRancherSteps returns the step for the release, inside what a move needs. It is nil without Rancher.
func (b *builder) newRancherSteps() (*move.Move, error) {
	if b.Rancher == nil {
		return nil, nil
	}
	env := rancher.Environment{Registry: b.facts.SystemRegistry, Offline: b.Bundle != nil, NoProxy: b.setup.Proxy.NoProxy,
		OurIngress: b.Engine != nil, IngressClass: b.facts.IngressClass, TakesEveryIngress: b.facts.TakesEveryIngress}
	m := &move.Move{API: b.API, Ingress: b.IngressSecret(), Endpoints: b.IngressEndpoints, Dial: b.DialInside,
		Restored: b.restored != nil, Timeout: time.Duration(b.Rancher.Timeout), Hide: b.Hide}
	if b.Engine != nil {
		env.Workers = len(b.Engine.ConfiguredFor(b.rancherWorkload()))
	}
	if b.Engine != nil && !m.Restored {
		m.BackUp = func(ctx context.Context) error { return backups.TakeBefore(ctx, b.Target, "change") }
	}
	balancer, err := b.balancer()
	if err == nil && b.Rancher.URL != config.KeepServerURL {
		m.URL, err = b.RancherURL()
	}
	if err != nil {
		return nil, err
	}
	release, err := b.release(rancher.Namespace, rancher.Release, b.Rancher.Chart, rancher.ValuesFor(b.Cluster, env))
	if err != nil {
		return nil, err
	}
	release.Before, release.KnownValues, release.IdleValues = b.Password().Ensure, rancher.UndeclaredValues(), rancher.IdleValues()
	if guard, password := b.MigrationGuard(), release.Before; guard != nil {
		// Operations write the release too, and have no task for the guard.
		release.Before = func(ctx context.Context) error {
			if err := guard.Check(ctx); err != nil {
				return err
			}
			return password(ctx)
		}
	}
	release.Timeout = m.Timeout
	m.Server = &rancher.Server{Release: release, Workers: env.Workers, Source: m.Ingress, Balancer: balancer, Moving: m.UnderWay}
	return m, nil
}

func (b *builder) rancher(_ context.Context, e entry) ([]step.Task, error) {
	m, err := b.rancherSteps()
	if m == nil {
		return nil, err
	}
	server := m.Server
	installs := b.installs(e, server.Release)
	if b.kept == nil {
		server.Release.Adjust = server.Adjust
	}
	b.fitReplicas(server.Release)
	installs[0].Step, installs[0].Timeout = step.New(server), server.Timeout
	tasks := step.InOrder(e.part("password", step.New(b.Password())), installs)
	if guard := b.MigrationGuard(); guard != nil {
		tasks = step.InOrder(e.part(migrationPart, step.New(guard)), tasks)
	}
	return step.InSerialGroup(chartsGroup, b.independent(step.Hastened(b.soonerForRancher(), tasks))), server.Validate()
}

func (b *builder) admin(_ context.Context, e entry) ([]step.Task, error) {
	m, _ := b.rancherSteps() // the step rancher reports their faults
	if m == nil {
		return nil, nil
	}
	url, err := b.RancherURL()
	admin := b.Admin()
	admin.URL, admin.KeepURL = url, m.URL == ""
	if b.Drill == nil { // a copy's would lead to production
		admin.Balancer = m.Server.Balancer
	}
	tasks := e.one(step.New(admin))
	tasks[0].Timeout = time.Duration(b.Rancher.Timeout)
	if b.challengesNginx() { // at a first install, the chart's Ingress has only just come
		tasks = step.InOrder(b.namedIngress(e), tasks)
	}
	return b.independent(step.InOrder(tasks, e.part("move", step.New(move.Finish{Move: m})))), err
}

// Admin returns the way into Rancher's own API.
func (t *Playbook) Admin() *rancher.Admin {
	return &rancher.Admin{API: t.API, Source: t.IngressSecret(), Password: t.Password(),
		Version: t.Rancher.Version, Hostname: t.Rancher.Hostname, IngressEndpoints: t.IngressEndpoints}
}

// CheckNewRoot refuses a Rancher whose agents could not follow it to another CA.
func (t *Playbook) CheckNewRoot(ctx context.Context) error {
	b, _, err := t.build(ctx)
	if err != nil {
		return err
	}
	m, err := b.rancherSteps()
	if m == nil {
		return err
	}
	return m.CheckNewRoot(ctx)
}
