package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/schedule"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// A Rekey replaces every key that a former holder of the state could use.
type Rekey struct {
	*Operation
	// Kept says what it cannot replace, and what to do about each.
	Kept []string

	book   *playbook.Playbook
	driver engine.Rekeyer
	record *rekeyRecord
}

// PlanRekey refuses a cluster that is not well, unless a rekey of it has begun.
func PlanRekey(ctx context.Context, book *playbook.Playbook) (*Rekey, error) {
	t := book.Target
	driver, can := t.Engine.Driver.(engine.Rekeyer)
	if !can {
		return nil, fail.Hint(fmt.Errorf("the keys of %s cannot be replaced", t.Provider), "Build a new cluster.")
	}
	if _, err := t.Engine.Version(ctx); err != nil {
		return nil, err
	}
	record, err := readRekey(t.State)
	if err := errors.Join(err, versions.RequireStored(t), requireNoDrill(t)); err != nil {
		return nil, err
	}
	keys, keepsSecretsKey, err := driver.KeysReplaced(ctx)
	if err != nil {
		return nil, err
	}
	known, _, err := members(ctx, t, "")
	if err != nil {
		return nil, err
	}
	t = t.With(known)
	r := &Rekey{book: book.On(t), driver: t.Engine.Driver.(engine.Rekeyer), record: record}
	r.Kept = r.kept(keepsSecretsKey)
	left := playbook.Remainder{NewRoot: r.hasOwnRoot()}
	unfinished, err := r.checkMark(ctx)
	if err != nil {
		return nil, err
	}
	if unfinished {
		step.Warnf(ctx, "a rekey from another folder has not ended. This one takes its place, and that one can then no longer go on")
	} else if !record.begun() {
		if err := r.requireWell(ctx, left); err != nil {
			return nil, err
		}
	}
	followUp, err := r.book.FollowUp(ctx, left)
	if err != nil {
		return nil, err
	}
	r.Operation, err = compose("rekey", t, r.lines(keys, keepsSecretsKey == ""), followUp)
	return r, err
}

// requireNoDrill is there because a copy keeps the old keys, and has all of production's Secrets.
func requireNoDrill(t *cluster.Target) error {
	dir, err := state.Open(config.DrillFolder(t.WorkingDir), t.Name)
	if err != nil {
		return err
	}
	drill, err := cluster.ReadDrill(dir)
	if drill == nil {
		return err
	}
	return fail.Hint(fmt.Errorf("the old keys would still open the drill's copy on %s, which has this cluster's Secrets", engine.List(drill.Nodes)),
		"Run `bootstrap destroy --drill` first. Nothing was changed.")
}

func (r *Rekey) hasOwnRoot() bool {
	facts, _ := r.book.Provided.Facts() // bad settings are refused with the graph
	return r.book.Certificate.Generated() && (r.book.Rancher != nil || facts.ServesOurCertificate)
}

// hasOwnPassword is also true if one was given only after Rancher had got a generated one.
func (r *Rekey) hasOwnPassword() bool {
	_, stored, _ := r.book.State.Read(state.AdminPassword) // the backup refuses a damaged one
	return r.book.Rancher != nil && (stored || r.book.Rancher.AdminPassword.IsZero())
}

// requireWell plans the steps that are to finish the rekey. What is pending in them now would ride along unasked.
func (r *Rekey) requireWell(ctx context.Context, left playbook.Remainder) error {
	members, err := r.book.Engine.Etcd(ctx)
	if i := slices.IndexFunc(members, func(m engine.EtcdMember) bool { return !m.Healthy }); i >= 0 {
		return errUnwell(fmt.Sprintf("etcd on %s is not: %s", members[i].Node, members[i].Problem))
	} else if err != nil {
		return err
	}
	followUp, err := r.book.FollowUp(ctx, left)
	if err != nil {
		return err
	}
	planned := step.Plan(step.Quietly(ctx), followUp.Graph)
	if err := cmp.Or(context.Cause(ctx), planned.Err()); err != nil {
		return err
	}
	for _, result := range planned {
		if result.Outcome == step.Unchanged || result.Key.Part == provider.KubeconfigPart || result.Key.Step == playbook.ScheduleStep {
			continue
		}
		why := "is waiting for " + cmp.Or(result.Waiting, result.After.String())
		if len(result.Changes) > 0 {
			why = "would change " + result.Changes[0].Subject
		}
		return errUnwell(fmt.Sprintf("the step %s %s", result.Key, why))
	}
	if err := r.requireBackupRecipients(ctx); err != nil || !left.NewRoot {
		return err
	}
	return r.book.CheckNewRoot(ctx)
}

func errUnwell(why string) error {
	return fail.Hint(errors.New("a rekey needs a cluster that is well, and "+why),
		"Run `bootstrap up` first, or `bootstrap node remove` for a dead node. Nothing was changed.")
}

// requireBackupRecipients keeps the new keys from someone who is out of the file, and whom the servers still encrypt for.
func (r *Rekey) requireBackupRecipients(ctx context.Context) error {
	s, err := backups.Schedule(r.book.Target, r.book.Proxy, nil)
	if err != nil {
		return err
	}
	seen, err := s.Observe(ctx)
	if err != nil {
		return err
	}
	diff, err := s.Diff(seen)
	if asked := (step.Results{{Changes: diff.Changes}}).NeedingConfirmation(); len(asked) > 0 {
		return fail.Hint(fmt.Errorf("the key backups has a change that the servers lack: it %s", asked[0].Changes[0].Confirm),
			"Run `bootstrap up` first. Nothing was changed.")
	}
	return err
}

func (r *Rekey) lines(keys string, replacesSecretsKey bool) playbook.Lines {
	t, lines := r.book.Target, playbook.Lines{}
	add := func(line string, action step.Action, subject, detail, confirm string, do func(context.Context) error) {
		lines[line] = r.record.once(line, step.Change{Action: action, Subject: subject, Detail: detail, Confirm: confirm}, do)
	}
	lines["backup"] = r.record.once("backup", backupChange("rekey"), func(ctx context.Context) error { return backups.TakeBefore(ctx, t, "rekey") })
	add("mark", step.Create, "a mark on the servers", "other folders wait until it is gone", "", func(ctx context.Context) error {
		return putMark(ctx, t, r.record.ID)
	})
	if t.Backups != nil && !r.record.ended(lastLine) {
		// Every run does this. Until the nodes have new keys, an `up` in another folder may have started them again.
		lines["pause"] = once(func(ctx context.Context) error {
			return parallel.EachDo(ctx, t.Engine.WithRole(config.RoleEtcd), schedule.Pause)
		}, step.Change{Action: step.Update, Subject: "the scheduled backups", Detail: "pause them until the end"})
	}
	add("keys", step.Create, "new keys", "store them in the state directory", "", r.driver.NewKeys)
	add("switch", step.Update, "Kubernetes' keys", "replace "+keys,
		"the API is down for some minutes, and every kubeconfig and token of this cluster stops working", r.driver.SwitchKeys)
	// The follow-up does this too. Until then, the user may need kubectl to see why a pod does not come back.
	lines["kubeconfig"] = []step.Task{{Step: step.New(t.Engine.KeptKubeconfig())}}
	add("grants", step.Delete, "every grant of access", "its token has ended", "", func(ctx context.Context) error {
		return RevokeGrants(ctx, r.api(), "the grant")
	})
	add("pods", step.Update, "every pod with a service account's token", "replace it, within its disruption budget",
		"a workload with one replica is down meanwhile, and what is in an emptyDir is lost", r.replacePods)
	secrets := "encrypt every Secret under a new one"
	if !replacesSecretsKey {
		secrets = "it stays"
	}
	add("secrets", step.Update, "the key for Secrets", secrets, "", func(ctx context.Context) error {
		return r.driver.ReplaceSecretsKey(ctx, r.api())
	})
	if r.hasOwnPassword() {
		add("password", step.Update, "the password of Rancher's admin", "generate another", "", r.replacePassword)
	}
	if r.hasOwnRoot() {
		add("root", step.Create, "a new root CA for the ingress", "with a new intermediate",
			"restarts Rancher twice; browsers and the kubeconfigs from Rancher need the new root", func(ctx context.Context) error {
				return r.current().IngressSecret().NewRoot(ctx)
			})
	}
	return lines
}

// current has a connection with the credentials that are stored by now.
func (r *Rekey) current() *playbook.Playbook { return r.book.On(r.book.With(r.book.Hosts)) }

func (r *Rekey) api() *kube.Cluster { return r.current().API }

func (r *Rekey) replacePassword(ctx context.Context) (err error) {
	if r.record.Password == "" {
		if r.record.Password, err = rancher.GeneratePassword(); err != nil {
			return err
		}
		if err := r.record.save(); err != nil {
			return err
		}
	}
	admin := r.current().Admin()
	return kube.Retry(ctx, step.DefaultTimeout, func() error { return admin.ReplacePassword(ctx, r.record.Password) })
}

// End lets other commands run again. Its error is about workloads alone: the keys have been replaced.
func (r *Rekey) End(ctx context.Context) error {
	r.record.Done = append(r.record.Done, lastLine)
	if err := r.record.save(); err != nil {
		return err
	}
	if err := removeMark(ctx, r.book.Target); err != nil {
		return err
	}
	if err := r.book.State.Remove(state.Rekey); err != nil || len(r.record.Stuck) == 0 {
		return err
	}
	return fail.Hint(fmt.Errorf("the keys are replaced, and the pods of these were not, or did not become ready: %s", strings.Join(r.record.Stuck, ", ")),
		"Look at their events and disruption budgets, and restart them yourself. The rekey has ended, and needs no second run.")
}

func (r *Rekey) kept(keepsSecretsKey string) []string {
	t := r.book.Target
	kept := []string{
		"SSH keys, and the nodes' host keys. Whoever has root on a server can read the new keys: take theirs off the nodes and jump hosts",
		"what the Secrets and the configuration hold, such as the passwords of registries, clouds and buckets, and Rancher's tokens for its clusters",
		"accounts, bindings and pods that someone has made, and Rancher's other users, sessions and API keys",
		"earlier backups and snapshots. They open as before, and restoring one brings the old keys back",
	}
	if keepsSecretsKey != "" {
		kept = append(kept, "the key for Secrets: "+keepsSecretsKey)
	}
	if t.Rancher != nil && !r.hasOwnPassword() {
		kept = append(kept, "the admin password that you have given. Change it in Rancher")
	}
	switch {
	case t.Certificate.FromFiles():
		kept = append(kept, "the key of your own certificate, in "+t.Certificate.Own.Key+". Get another, and run `bootstrap up`")
	case t.Certificate.Ordered:
		kept = append(kept, "the keys of the ingress's certificate and of its issuer. `bootstrap certs rotate` orders a new certificate")
	}
	return kept
}
