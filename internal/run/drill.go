package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// A DrillUse is what a command does with a drill's copy.
type DrillUse int

// Only a command that begins a drill or ends one can do without a copy.
const (
	VisitsDrill DrillUse = iota + 1
	BeginsDrill
	EndsDrill
)

// OnDrill runs a command on the copy of the selected cluster. From then on the input describes the copy, whose working
// directory is its own and has no shared state, so that the command needs no care of its own to leave production alone.
func (r *Runner) OnDrill(ctx context.Context, use DrillUse, work func() error) error {
	spares := r.Input.TakeNodes()
	production, err := r.openProduction(ctx, len(spares) > 0)
	if err != nil {
		return err
	}
	dir, err := state.Open(config.DrillFolder(production.WorkingDir), production.Name)
	if err != nil {
		return err
	}
	drill, err := cluster.ReadDrill(dir)
	begun := drill != nil
	switch {
	case err != nil:
		return err
	case begun && len(spares) > 0 && !slices.Equal(slices.Sorted(slices.Values(spares)), slices.Sorted(slices.Values(drill.Nodes))):
		return fail.Hint(fmt.Errorf("%s has a drill on %s already", production.Name, strings.Join(drill.Nodes, ", ")),
			"Leave --node-ips out to go on with it, or end it with `bootstrap destroy --drill`.")
	case begun:
	case use == EndsDrill:
		r.Out.Progress("%s has no drill in this folder, so there is nothing to destroy.\n", production.Name)
		return dropUnbegun(dir)
	case use == BeginsDrill && len(spares) == 0:
		return fail.Hint(fmt.Errorf("--node-ips is missing, and %s has no drill in this folder to go on with", production.Name),
			"Name the spare machines, as in `bootstrap restore latest --drill --node-ips SPARE1,SPARE2`.")
	case use == VisitsDrill:
		return fail.Hint(fmt.Errorf("%s has no drill in this folder", production.Name),
			"Begin one on spare machines, with `bootstrap restore latest --drill --node-ips SPARE1,SPARE2`.")
	default:
		drill = &config.Drill{ID: rand.Text(), Nodes: spares}
	}
	drill.Labels = map[string]string{}
	for _, node := range slices.Backward(production.Nodes) {
		maps.Copy(drill.Labels, node.Labels)
	}
	r.Input.ForDrill(drill)
	r.production = production
	if err := r.WithOne(ctx, func(ctx context.Context, t *playbook.Playbook) error {
		if err := production.RefuseListed(t.Target); err != nil {
			return err
		}
		if begun {
			return lifecycle.RefuseTakenOver(ctx, t.Target)
		}
		return errors.Join(dropUnbegun(dir), state.CreatePrivate(dir.WorkingDir()), dir.Create())
	}); err != nil {
		return err
	}
	r.engines.onTrial = ""
	if err = work(); err != nil && ctx.Err() == nil {
		r.warnNow("this is about the drill's copy. A command without --drill, also one that is named below, acts on production")
	}
	return err
}

// openProduction makes no connection.
func (r *Runner) openProduction(ctx context.Context, hasSpares bool) (*lifecycle.Production, error) {
	s, err := r.openOrTryOthers(func() (*Selection, error) { return r.open(answerNow) })
	if r.engines.onTrial = ""; err != nil {
		if hasSpares {
			r.Warn("with --drill, --node-ips names the spare machines. Production's must come from the file, --var-file or --terraform-output")
		}
		return nil, err
	}
	s.close()
	target, err := s.oneOnMachines()
	if err != nil {
		return nil, err
	}
	if !target.EngineAssumed {
		r.engines.learn(target.Name, target.Provider)
	}
	return lifecycle.ProductionOf(ctx, target.Target)
}

// dropUnbegun deletes what an attempt has left that changed no machine, such as host keys or the unpacked snapshot.
func dropUnbegun(dir *state.Dir) error {
	if _, err := os.Stat(dir.Root()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	unlock() // Windows deletes no open file
	if drill, err := cluster.ReadDrill(dir); drill != nil || err != nil {
		return errors.Join(err, errStalePlan)
	}
	return dir.Delete("")
}
