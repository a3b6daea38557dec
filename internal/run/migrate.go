package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// beforeRancher is the last step that the new cluster gets while the old Rancher still runs.
const beforeRancher = "tls-order"

// A Move is the command line of `migrate`.
type Move struct {
	Old, New string
	// Repository has the backup operator's charts.
	Repository string
	// Confirm ends the migration, and Abort returns from it. NewIsOff lets that do without the new cluster.
	Confirm, Abort, NewIsOff bool
}

// A migration is one run of `migrate`. Its job is the old cluster's, which has the log and leads.
type migration struct {
	*job
	*lifecycle.Migration
	given     Move
	selection *Selection
}

// Migrate takes a Rancher to another cluster, or back. It reports false if it has stopped for something that a person has to do.
func (r *Runner) Migrate(ctx context.Context, given Move) (ended bool, err error) {
	switch {
	case r.Input.Only != nil:
		return false, fail.Hint(errors.New("`migrate` works on the two clusters that it is given"), "Leave --only out.")
	case given.Old == given.New:
		return false, fail.Hint(fmt.Errorf("%s is named as both the old cluster and the new", given.Old), "Add the new one to the file, under a name of its own.")
	}
	wait := bootWait(!given.Abort)
	if r.Input.Only, r.asked = []string{given.Old, given.New}, map[string]config.Choice{}; given.NewIsOff {
		r.Input.Only = r.Input.Only[:1]
	}
	s, err := r.openCurrent(ctx, wait, func(s *Selection) error { return checkMove(s, r.Input.Only) })
	if unlisted, ok := errors.AsType[*config.NotListedError](err); ok {
		return false, fail.Hint(fmt.Errorf("the file does not list both %s and %s", given.Old, given.New),
			"Add the one that is missing, or correct its name. It lists: %s.", strings.Join(unlisted.Config.Names, ", "))
	} else if err != nil {
		return false, err
	}
	defer s.close()
	from := s.Opened(given.Old)
	err = r.locked(ctx, from, "migrate", func(ctx context.Context, j *job) (err error) {
		if err := cmp.Or(r.RequireCluster(ctx, from), r.refused[given.New]); err != nil {
			return err
		}
		if begun, err := from.Begun(ctx); !begun {
			return cmp.Or(err, fail.Hint(errors.New("it has not been built, and so has no Rancher to move"),
				"The cluster that has Rancher comes first. Did you mean `bootstrap migrate %s %s`?", given.New, given.Old))
		}
		m := &migration{job: j, given: given, selection: s}
		if m.Migration, err = lifecycle.OpenMigration(ctx, from, s.Opened(given.New), given.New, given.Repository); err != nil {
			return err
		}
		if given.Abort {
			ended, err = m.abort(ctx)
		} else {
			ended, err = m.forward(ctx)
		}
		if phase := m.Record.Phase; err != nil && !given.Abort && (phase == migrate.Stopped || phase == migrate.HandedOver) {
			r.warnNow(fmt.Sprintf("Rancher is stopped in %s. `%s` goes on, and with --abort it starts that one again", given.Old, m.Record.Command()))
		}
		return err
	})
	return ended, inCluster(from, err)
}

func checkMove(s *Selection, names []string) error {
	for _, name := range names {
		if target := s.Opened(name); target == nil || target.Engine == nil {
			return fail.Hint(fmt.Errorf("%s is not one cluster that bootstrap builds on your machines", name), "Name two clusters that have the key nodes.")
		}
	}
	return nil
}

func (m *migration) forward(ctx context.Context) (ended bool, _ error) {
	switch phase := m.Record.Phase; {
	case phase == migrate.Done:
		return true, m.end(ctx)
	case phase == migrate.Aborting:
		return false, m.From.MigrationGuard().Check(ctx)
	case m.given.Confirm && phase != migrate.HandedOver:
		return false, fail.Hint(fmt.Errorf("there is nothing to confirm yet, since Rancher has not come to %s", m.given.New),
			"Run the command without --confirm. It says when to look at the new Rancher.")
	}
	resumed := m.Record.UnderWay()
	if err := m.check(ctx, resumed); err != nil {
		return false, err
	}
	if err := m.holding(ctx, m.From, func(ctx context.Context) error { return m.transfer(ctx, resumed) }); err != nil {
		return false, err
	}
	if arrived, err := m.awaitName(ctx, m.To); !arrived || err != nil {
		return false, err
	}
	if confirmed, err := m.askToConfirm(ctx); !confirmed || err != nil {
		return false, err
	}
	return true, m.end(ctx)
}

// check changes nothing. It ends with the question, unless that was answered in an earlier run.
func (m *migration) check(ctx context.Context, resumed bool) error {
	if err := lifecycle.CheckEntries(m.From, m.To); err != nil {
		return err
	}
	installed, err := helm.Deployed(ctx, m.From.API, rancher.Namespace, rancher.Release)
	if err := cmp.Or(err, versions.RequireStored(m.From.Target), m.CheckSame(installed.Version)); err != nil {
		return err
	}
	// From here on the new cluster takes that very patch, also if its entry leaves the version open.
	m.asked[m.given.New] = config.Choice{Rancher: installed.Version}
	if err := m.reload(); err != nil || resumed {
		return err
	}
	if err := errors.Join(m.CheckStart(ctx, installed.Version), m.planNew(ctx)); err != nil {
		return err
	}
	imports, err := m.selection.Config.VersionFile().Reimport(m.given.Old, m.given.New)
	if err != nil {
		m.warnOfImports(imports, err)
		imports = nil
	}
	outline, err := m.Outline(ctx, installed.Version, imports)
	if err != nil {
		return err
	}
	if m.Yes {
		m.Out.Plan(m.given.Old, outline)
	}
	return m.confirm(ctx, outline)
}

// reload reads the input again, with what the state directories have by now.
func (m *migration) reload() error {
	if err := m.selection.reload(cluster.ReadPins); err != nil {
		return err
	}
	return m.On(m.selection.Opened(m.given.Old), m.selection.Opened(m.given.New))
}

// onNew is the batch of `up` for the new cluster alone.
func (m *migration) onNew(ctx context.Context, until string) (*batch, error) {
	graph, warnings, err := m.To.Graph(ctx, until)
	for _, warning := range warnings {
		m.Warn(m.To.Name + ": " + warning)
	}
	b, publishers := &batch{Runner: m.Runner}, &versions.Publishers{Downloads: m.To.Downloads, Warn: m.Warn}
	b.add(&job{Runner: m.Runner, target: m.To, graph: graph, until: until, choice: &versions.Choice{Target: m.To.Target, Publishers: publishers}})
	return b, inCluster(m.To, err)
}

// planNew checks the new machines. It refuses a cluster that was built ahead and now needs a restart, which the question would not cover.
func (m *migration) planNew(ctx context.Context) error {
	b, err := m.onNew(ctx, beforeRancher)
	if err != nil {
		return err
	}
	b.readOnly = true
	b.survey(ctx, func(member *member) error { return member.openLog("plan") })
	member := b.active[0]
	if needing := member.planned.NeedingConfirmation(); member.err == nil && len(needing) > 0 {
		member.err = fail.Hint(fmt.Errorf("a change to %s is pending, and needs a confirmation of its own", needing[0].Changes[0].Subject),
			"Run `bootstrap up --only %s --until %s` first.", m.To.Name, beforeRancher)
	}
	return member.closeLog(member.err)
}

func (m *migration) upNew(ctx context.Context, until string) error {
	if err := m.reload(); err != nil {
		return err
	}
	b, err := m.onNew(ctx, until)
	if err != nil {
		return err
	}
	if err := b.up(ctx); err != nil {
		return err
	}
	return m.reload()
}

// transfer runs under the old cluster's lock, and ends with a Rancher that serves in the new one.
func (m *migration) transfer(ctx context.Context, resumed bool) error {
	if m.Record.Phase != migrate.HandedOver {
		if err := m.begin(ctx, resumed); err != nil {
			return err
		}
		if err := m.upNew(ctx, beforeRancher); err != nil {
			return err
		}
	} else if err := m.requireNew(ctx); err != nil {
		return err
	}
	if err := m.onBoth(ctx, "migrate", m.Transfer()); err != nil {
		return err
	}
	if err := m.upNew(m.Starting(ctx), ""); err != nil {
		return err
	}
	return m.onBoth(ctx, "migrate", m.Settle())
}

func (m *migration) begin(ctx context.Context, resumed bool) error {
	graph, err := m.Beginning(resumed)
	if err != nil {
		return err
	}
	return m.holdingState(ctx, m.To, func() error { return failure(ctx, step.Apply(ctx, graph, step.Agree)) })
}

func (m *migration) requireNew(ctx context.Context) error {
	begun, err := m.To.Begun(ctx)
	if err == nil && !begun {
		err = fail.Hint(fmt.Errorf("%s has been destroyed since Rancher went there", m.To.Name), "Return with `%s --abort`, and begin again.", m.Record.Command())
	}
	return err
}

func (m *migration) holding(ctx context.Context, target *playbook.Playbook, work func(context.Context) error) error {
	ctx, unlock, err := m.lock(ctx, target.Target)
	if err != nil {
		return err
	}
	defer unlock()
	return work(ctx)
}

func (m *migration) holdingState(ctx context.Context, target *playbook.Playbook, work func() error) error {
	if err := target.State.Create(); err != nil {
		return err
	}
	unlock, err := m.lockState(ctx, target.State)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// onBoth applies lines of an operation, with the new cluster's locks if it takes part. The caller holds the old one's.
func (m *migration) onBoth(ctx context.Context, operation string, lines playbook.Lines) error {
	graph, err := playbook.Compose(operation, lines)
	if err != nil {
		return err
	}
	apply := func(ctx context.Context) error { return failure(ctx, step.Apply(ctx, graph, step.Agree)) }
	if m.New == nil {
		return apply(ctx)
	}
	return m.holdingState(ctx, m.To, func() error { return m.holding(ctx, m.To, apply) })
}

// ask puts a question that --yes does not answer. Without a person the answer is no.
func (m *migration) ask(ctx context.Context, question string) (bool, error) {
	if m.Yes || !m.Out.CanAsk() {
		return false, nil
	}
	answer, err := m.Out.AskAbout(ctx, nil, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// awaitName is the pause for the switch of the name. It then waits for the agents.
func (m *migration) awaitName(ctx context.Context, in *playbook.Playbook) (arrived bool, _ error) {
	for {
		lack, err := m.NameLack(ctx, in)
		if err != nil {
			return false, err
		} else if lack == "" {
			break
		}
		m.Out.Progress("Rancher runs in %s, and %s does not lead there yet (%s).\nPoint its DNS record or your load balancer at %s.\n",
			in.Name, m.URL(), m.Out.Clean(lack), ingressOf(in))
		if again, err := m.ask(ctx, "Look again?"); !again || err != nil {
			m.Out.Progress("Then run the same command again.\n")
			return false, err
		}
	}
	agents, err := m.Agents(ctx, in)
	if err != nil {
		return false, err
	}
	if err := failure(ctx, step.Apply(ctx, agents, step.Agree)); err != nil {
		return false, err
	}
	if m.Record.Unseen && m.Record.Agents == nil {
		m.Out.Progress("Rancher runs in %s. Nothing here can see where %s leads: point it at %s.\n", in.Name, m.URL(), ingressOf(in))
	} else {
		m.Out.Progress("%s leads to the Rancher of %s, and no agent is missing.\n", m.URL(), in.Name)
	}
	return true, nil
}

func ingressOf(t *playbook.Playbook) string {
	if t.Endpoint.FloatingIP != "" {
		return t.Endpoint.FloatingIP
	}
	var addresses []string
	for _, node := range t.Engine.WithRole(config.RoleWorker) {
		addresses = append(addresses, node.Address)
	}
	return strings.Join(addresses, ", ")
}

func (m *migration) askToConfirm(ctx context.Context) (bool, error) {
	if m.given.Confirm {
		return true, nil
	}
	m.Out.Progress("Log in at %s, and look at your users and clusters. Once you confirm, there is no way back to %s.\n", m.URL(), m.given.Old)
	confirmed, err := m.ask(ctx, "Confirm the migration?")
	if !confirmed {
		m.Out.Progress("Run `%[1]s --confirm` to end the migration, or `%[1]s --abort` to return.\n", m.Record.Command())
	}
	return confirmed, err
}

// end is also what a run does after the confirmation, so that it finishes one that was killed, and mends a colleague's file.
func (m *migration) end(ctx context.Context) error {
	if err := m.holding(ctx, m.From, func(ctx context.Context) error { return m.onBoth(ctx, "migrate", m.Confirm()) }); err != nil {
		return err
	}
	file := m.selection.Config.VersionFile()
	imports, err := file.Reimport(m.given.Old, m.given.New)
	if err == nil {
		err = file.Save()
	}
	if err != nil {
		m.warnOfImports(imports, err)
	} else if imports != nil {
		m.Out.Progress("%s now has import_to: %s for %s.\n", file.Name(), m.given.New, strings.Join(imports, ", "))
	}
	m.Out.Progress("Rancher has moved to %[2]s, and stays stopped in %[1]s.\nWhen nothing else there is needed, run `bootstrap destroy --only %[1]s` "+
		"and take it out of the file. To keep it, take out its key rancher.\nThen run `bootstrap backup` and `bootstrap upgrade` for %[2]s.\n", m.given.Old, m.given.New)
	return backups.Unpin(m.From.Target)
}

func (m *migration) warnOfImports(entries []string, cause error) {
	m.Warn(fmt.Sprintf("after the migration, set import_to: %s for %s yourself, since the file cannot be edited (%v)",
		m.given.New, strings.Join(entries, ", "), cause))
}

func (m *migration) abort(ctx context.Context) (ended bool, _ error) {
	switch r := m.Record; {
	case r.ID == "":
		return false, fail.Hint(fmt.Errorf("%s has no record of a migration to %s", m.given.Old, m.given.New), "None has begun, so there is nothing to abort.")
	case r.Phase == migrate.Done:
		return false, fail.Hint(fmt.Errorf("the migration to %s was confirmed", r.To), "See \"If a cluster is lost\" in the manual's page on migrating.")
	}
	if !m.given.NewIsOff {
		if err := m.LeaveOutNew(ctx, m.To.Begun); err != nil {
			return false, err
		}
	}
	if m.Record.Phase == migrate.HandedOver {
		if err := m.confirm(ctx, step.Results{{Key: step.Key{Step: "abort"}, Changes: []step.Change{{Action: step.Update, Subject: "Rancher",
			Detail:  "stop it in " + m.given.New + ", and start it in " + m.given.Old,
			Confirm: "what has been changed in the new Rancher does not come back"}}}}); err != nil {
			return false, err
		}
	}
	if err := m.holding(ctx, m.From, func(ctx context.Context) error { return m.onBoth(ctx, "abort", m.Abort()) }); err != nil {
		return false, err
	}
	if m.Record.Replicas != nil {
		if arrived, err := m.awaitName(ctx, m.From); !arrived || err != nil {
			return false, err
		}
	}
	m.Out.Progress("The migration is aborted, and Rancher runs in %s as before.\n", m.given.Old)
	if m.New != nil {
		if r, _ := migrate.ReadRecord(ctx, m.New.API); r.Restored {
			m.Out.Progress("%[1]s holds a stopped copy, with Rancher's Secrets. Wipe it with `bootstrap destroy --only %[1]s`, also before you begin again.\n", m.given.New)
		}
	}
	return true, backups.Unpin(m.From.Target)
}
