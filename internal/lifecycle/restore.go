package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// UnpackedSnapshot lies in the state directory while a restore runs, since it holds the cluster's Secrets.
const UnpackedSnapshot state.File = "restore.db"

// Pins returns the versions of the cluster in the backup.
func (v Verified) Pins() (pins config.Pins) {
	_ = json.Unmarshal(v.Files["state/"+string(state.Versions)], &pins) // without them, only Kubernetes' is known
	pins.Kubernetes = v.Kubernetes
	return pins
}

// A Restore rebuilds a cluster from a backup. It writes nothing of the backup to the state directory until the machines
// are ready and the engine is about to stop them, so one that fails before that leaves the folder as it was.
type Restore struct {
	Path string
	From Verified
	// Present is the cluster as the state directory has it, and Target the same with the backup's versions as its defaults.
	Present *cluster.Target
	Target  *playbook.Playbook
	// NoBackup leaves out the backup of the cluster that is replaced.
	NoBackup bool
	// Beside is nil unless Target is a drill's copy.
	Beside *Production

	// LeftOut is set by Plan, and names the machines that keep the cluster's keys and will be no members.
	LeftOut []step.Change

	// inPlace says that a listed machine is a member by the state directory.
	inPlace bool
}

// Plan verifies the backup against the configuration and the nodes.
func (r *Restore) Plan(ctx context.Context) (*Operation, error) {
	if provider := r.From.Provider; provider != r.Target.Provider {
		return nil, fail.Hint(fmt.Errorf("%s is of a cluster built with %s, and the provider is %s", r.Path, provider, r.Target.Provider),
			"Set provider to %s. A backup does not move between engines. A Rancher does, with `bootstrap migrate`.", provider)
	}
	if r.Beside != nil {
		if err := r.Beside.admit(ctx, r.Target.Target, r.From); err != nil {
			return nil, err
		}
	}
	if guard := r.Target.MigrationGuard(); guard != nil {
		if err := guard.CheckRestore(ctx, r.From.Created); err != nil {
			return nil, err
		}
	}
	t := r.Target.ForRestore(playbook.Restored{Identity: r.From.identity, Pins: r.From.Pins()})
	r.Target = t
	if err := cmp.Or(versions.Require(t.Target, r.From.Pins(), "the backup"), r.checkFolder(ctx)); err != nil {
		return nil, err
	}
	if err := t.Certificate.CheckBackup(r.From.Files["state/"+string(state.Authority)]); err != nil {
		return nil, err
	}
	setup, err := t.Setup()
	if err != nil {
		return nil, err
	}
	report, err := t.Check(ctx)
	if err := cmp.Or(err, report.Err()); err != nil {
		return nil, err
	}
	if err := cmp.Or(airgap.RequireBundleToRestore(ctx, t.Target, r.From.Files["state/"+string(state.AirGap)]), t.RequireWholeBundle(ctx)); err != nil {
		return nil, err
	}
	restoration := t.Engine.Restoration(setup, engine.Backup{StateText: r.From.stateText, Snapshot: t.State.Path(UnpackedSnapshot),
		Raw: r.From.RawSnapshot, Begin: func() error { return r.begin(ctx) }})
	unlisted, err := restoration.Check(ctx)
	if err != nil {
		return nil, err
	}
	backsUp, err := r.replacesData(ctx)
	if err != nil {
		return nil, err
	}
	if identity, damage := t.Engine.Identity(ctx); backsUp && identity == nil && damage == nil {
		// The cluster that is there may have members to name. backUp reports a failure.
		r.inPlace = pullQuietly(ctx, r.Present) == nil
	}
	rebuild := step.Change{Action: step.Update, Subject: "cluster", Confirm: "stops whatever runs on them, and loses every change to the cluster since then",
		Detail: fmt.Sprintf("rebuild it on %s from the backup of %s, taken %s", engine.List(engine.NamesOf(t.Hosts)), r.From.Cluster, r.From.Created.Format(time.RFC3339))}
	if r.Beside == nil {
		r.LeftOut = r.leftOut(ctx, unlisted)
	} else {
		rebuild.Subject, rebuild.Confirm = "the drill's copy", "fences those machines in, and replaces any earlier copy on them; production is not touched"
	}
	lines := playbook.Lines{"restore": once(restoration.Run, rebuild, slices.Concat(r.LeftOut, r.undoesRekey(ctx))...)}
	if backsUp {
		lines["backup"] = once(func(ctx context.Context) error {
			if err := r.backUp(ctx); err != nil {
				return fail.Hint(fmt.Errorf("backing up the cluster that the restore would replace: %w", err),
					"Nothing was stopped. If that cluster is past saving, add --no-backup.")
			}
			return nil
		}, backupChange("restore"))
	}
	return compose("restore", t.Target, lines, nil)
}

// checkFolder lets the backup displace the keys of a first build that got nowhere, and of no other cluster.
func (r *Restore) checkFolder(ctx context.Context) error {
	e := r.Target.Engine
	other := e.Expect(ctx, r.From.identity)
	known, _ := e.Known(ctx) // a damaged state is about to be replaced
	if other == nil {
		r.inPlace = r.Target.ListsAnyOf(ctx, known)
		return nil
	}
	if _, err := e.Version(ctx); !errors.Is(err, engine.ErrUnfinished) {
		return other
	}
	identity, _ := e.Identity(ctx)
	if holders := e.Survey(ctx, identity, known).Holders(); len(holders) > 0 {
		return fail.Hint(fmt.Errorf("an unfinished build of another cluster is on %s", engine.List(engine.NamesOf(holders))),
			"Run `bootstrap destroy`, and then the restore. Keep the backup outside %s, which destroy deletes.", e.State.Root())
	}
	return nil
}

// replacesData is false while a restore is under way: the backup was taken before it began.
func (r *Restore) replacesData(ctx context.Context) (bool, error) {
	e := r.Target.Engine
	if restoring, err := e.Restoring(); restoring || err != nil || r.NoBackup {
		return false, err
	}
	has, err := parallel.Each(ctx, e.Nodes, e.HasData)
	return slices.Contains(has, true), err
}

func (r *Restore) backUp(ctx context.Context) error {
	if !r.inPlace {
		// A backup needs the keys and members of the cluster that is there, which this folder does not have.
		if err := pullQuietly(ctx, r.Present); err != nil {
			return err
		}
	}
	return backups.TakeBefore(ctx, r.Present.With(r.Present.Hosts), "restore", r.Path)
}

// leftOut looks among the backup's machines, and the present cluster's.
func (r *Restore) leftOut(ctx context.Context, inBackup []string) (changes []step.Change) {
	add := func(name, detail string) {
		change := step.Change{Action: step.Delete, Subject: "node " + name, Detail: detail,
			Confirm: "the machine is not touched, and holds the same keys: switch it off. For a copy beside it, use --drill"}
		if earlier, _ := onceListed(r.Target.Target, name); earlier != nil && r.inPlace {
			change.Confirm = fmt.Sprintf("the machine is not touched, and holds the same keys: wipe it afterwards with `bootstrap node reset %s`", name)
		}
		if !change.Among(changes) {
			changes = append(changes, change)
		}
	}
	for _, name := range inBackup {
		add(name, "it is in the backup and not in the list")
	}
	if r.Target.Engine.Expect(ctx, r.From.identity) == nil {
		known, _ := r.Target.Engine.Known(ctx)
		for _, node := range known {
			if !r.Target.ListsAnyOf(ctx, []config.Node{node}) {
				add(node.Name, "it is in the cluster now and not in the list")
			}
		}
	}
	return changes
}
