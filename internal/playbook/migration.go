package playbook

import (
	"cmp"
	"context"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/move"
)

// migrationPart only refuses, for a cluster whose Rancher is moving or has moved.
const migrationPart = "migration"

// MigrationGuard returns nil for a cluster that can have no part in a migration.
func (t *Playbook) MigrationGuard() *migrate.Guard {
	if !t.MayMigrate() {
		return nil
	}
	stored, _ := cluster.PinsIn(t.State) // the graph reports a damaged file
	return &migrate.Guard{Name: t.Name, API: t.API, Installed: stored.Rancher != "" || t.restored != nil, Peers: t.peers}
}

// peers are on another engine, as the two clusters of a migration are.
func (t *Playbook) peers() (peers []migrate.Peer) {
	if t.OtherRanchers == nil {
		return nil
	}
	url, _ := t.RancherURL() // the graph reports it
	for _, other := range t.OtherRanchers() {
		if other.Engine == nil || other.Provider == t.Provider {
			continue
		}
		theirs, _ := other.RancherURL()
		peers = append(peers, migrate.Peer{Name: other.Name, Twin: url != "" && theirs == url, Open: func(ctx context.Context) (*kube.Cluster, error) {
			if begun, err := other.Begun(ctx); !begun {
				return nil, err
			}
			return other.API, nil
		}})
	}
	return peers
}

// Begun reports whether a cluster on machines has been built, or its build has begun. It takes false from the machines themselves.
func (t *Playbook) Begun(ctx context.Context) (bool, error) {
	if err := t.RequireState(ctx); err != nil {
		return false, err
	}
	identity, err := t.Engine.Identity(ctx)
	return identity != nil, err
}

// guardingManager puts the guard before the tasks that change the cluster's registration.
func (t *Playbook) guardingManager(tasks []step.Task) []step.Task {
	if !t.ManagedBy.MayMigrate() {
		return tasks
	}
	guard := step.Task{Key: step.Key{Step: ImportStep, Part: migrationPart}, Step: step.New(migrate.ManagerGuard{API: t.ManagedBy.API})}
	return step.InOrder([]step.Task{guard}, tasks)
}

// MigrationSide describes a cluster on machines. Its first worker holds the operator's file, where a wipe takes it away.
func (t *Playbook) MigrationSide() (*migrate.Side, error) {
	facts, err := t.Provided.Facts()
	node := t.Engine.WithRole(config.RoleWorker)[0]
	return &migrate.Side{Name: t.Name, API: t.API, Downloads: t.Downloads, Registry: cmp.Or(facts.SystemRegistry, imagePrefix(t.Cluster)),
		Folder: migrate.Folder{Node: node.Name, Shell: node.SSH, Path: t.Engine.Traits().TransferFolder + "-rancher"}}, err
}

// RancherSteps returns what the steps for the cluster's Rancher work with.
func (t *Playbook) RancherSteps(ctx context.Context) (*move.Move, error) {
	b, _, err := t.build(ctx)
	if b == nil {
		return nil, err
	}
	m, err := b.rancherSteps() // an add-on's fault is no concern of theirs
	if m == nil && err == nil {
		err = errors.New(t.Name + " has no key rancher")
	}
	return m, err
}
