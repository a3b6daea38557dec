package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// A Migration takes the Rancher of From to To.
type Migration struct {
	*migrate.Migration
	// To is nil if the user has said that its machines are off.
	From, To *playbook.Playbook
	// Offer is what the old Rancher gives its agents. The new one must give them the same.
	Offer rancher.Offer
}

// OpenMigration reads the old cluster's record. That of an attempt between other clusters is refused while it lasts, and else dropped.
func OpenMigration(ctx context.Context, from, to *playbook.Playbook, toName, repository string) (m *Migration, err error) {
	m = &Migration{Migration: &migrate.Migration{Repository: repository, Hide: from.Hide}}
	m.Ping = m.ping
	if err := m.On(from, to); err != nil {
		return nil, err
	}
	r, err := migrate.ReadRecord(ctx, from.API)
	switch {
	case err != nil:
		return nil, err
	case r.Leaving && r.To == toName:
		m.Record = r
	case r.UnderWay() || r.Leaving && r.Phase == migrate.Done:
		return nil, fail.Hint(fmt.Errorf("%s has a record of another migration, from %s to %s", from.Name, r.From, r.To), "The command for that one is `%s`.", r.Command())
	}
	m.Offer, err = rancher.ReadOffer(ctx, from.API)
	return m, err
}

// On takes the clusters up as they are opened now.
func (m *Migration) On(from, to *playbook.Playbook) (err error) {
	m.From, m.To = from, to
	if m.Old, err = from.MigrationSide(); err == nil && to != nil {
		m.New, err = to.MigrationSide()
	}
	return err
}

// Beginning records the attempt after a backup, and gives the new cluster's state directory what has to stay the same.
func (m *Migration) Beginning(resumed bool) (*step.Graph, error) {
	lines := m.Begin()
	lines["keys"] = once(m.shareKeys, step.Change{Action: step.Update, Subject: "the state of " + m.To.Name,
		Detail: "take up the root CA and the admin password of " + m.From.Name + ", as far as bootstrap has made them"})
	if !resumed {
		lines["backup"] = once(func(ctx context.Context) error { return backups.TakeBefore(ctx, m.From.Target, "migration") }, backupChange("migration"))
	}
	return playbook.Compose("migrate", lines)
}

func (m *Migration) shareKeys(ctx context.Context) error {
	password, generated, err := m.From.State.Read(state.AdminPassword)
	if generated {
		err = m.To.State.Write(state.AdminPassword, password)
	}
	if err != nil || !m.To.Certificate.Generated() {
		return err
	}
	identity, err := m.From.Certificate.Identity()
	if err != nil {
		return err
	}
	if err := m.To.Certificate.TakeUp(identity.Authority); err != nil || !m.isBuilt(ctx) {
		return err
	}
	// A cluster that was built ahead may issue from a root of its own. If it does not answer, its own steps say so.
	ingress := m.To.IngressSecret()
	if own, _ := ingress.Authority(ctx); own != nil && !own.SameRoot(identity.Authority) {
		return m.To.API.DeleteSecret(ctx, ingress.Namespace, certmanager.IssuerName)
	}
	return nil
}

// isBuilt reports whether the new cluster's first build has ended.
func (m *Migration) isBuilt(ctx context.Context) bool {
	_, err := m.To.Engine.Version(ctx)
	return err == nil
}

// Agents is the graph that waits until the clusters that were connected before the stop answer through a cluster's Rancher.
func (m *Migration) Agents(ctx context.Context, in *playbook.Playbook) (*step.Graph, error) {
	steps, err := in.RancherSteps(ctx)
	if err != nil {
		return nil, err
	}
	return step.NewGraph([]step.Task{{Key: step.Key{Step: "agents"}, Step: steps.AwaitAgents(m.Record.Agents), Timeout: time.Duration(in.Rancher.Timeout)}})
}
