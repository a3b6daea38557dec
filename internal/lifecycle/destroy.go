package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// StateStep is the last task of Destroy. The caller applies it once it has closed the log and released the locks.
var StateStep = step.Key{Step: "destroy", Part: "state"}

// Destroy plans taking the cluster off every machine that holds its keys.
func Destroy(ctx context.Context, book *playbook.Playbook) (*Operation, error) {
	t := book.Target
	found, err := surveyForDestroy(ctx, t)
	if err != nil {
		return nil, err
	}
	lines := playbook.Lines{"import": book.Deregistration(), "state": {dropState(ctx, t, len(found.Silent) > 0).task("")}}
	touched := found.Holders()
	for _, node := range touched {
		lines["destroy"] = append(lines["destroy"], wipe(t.Engine, node, "every workload and all cluster data are lost").task(node.Name))
	}
	for _, node := range found.Clean {
		transfer := dropTransfer(t.Engine, node)
		if exists, err := transfer.exists(ctx); err != nil {
			return nil, err
		} else if exists {
			touched, lines["transfer"] = append(touched, node), append(lines["transfer"], transfer.task(node.Name))
		}
	}
	fenced, err := fencedAmong(ctx, t, slices.Concat(found.Holders(), found.Clean))
	if err != nil {
		return nil, err
	}
	for _, node := range fenced {
		if lines["fence"] = append(lines["fence"], dropFence(node).task(node.Name)); indexNamed(touched, node.Name) < 0 {
			touched = append(touched, node)
		}
	}
	for _, silent := range found.Silent {
		step.Warnf(ctx, "%s is left as it is, since it cannot be reached: %v", silent.Node.Name, silent.Err)
	}
	return compose("destroy", t.With(touched), lines, nil)
}

// Retire is the graph of Destroy for a cluster without machines. It leaves the state directory to the caller.
func Retire(book *playbook.Playbook) (*step.Graph, error) {
	lines := playbook.Lines{"import": book.Deregistration()}
	if book.Hosted != nil {
		lines["destroy"] = book.Hosted.RemovalTasks()
	}
	return playbook.Compose("destroy", lines)
}

// dropState deletes the state directory, or moves it aside.
func dropState(ctx context.Context, t *cluster.Target, keep bool) removal {
	root := t.State.Root()
	change := step.Change{Action: step.Delete, Subject: root,
		Detail: "with its keys and backups, and the cluster's entries in the kubeconfig", Confirm: "they exist nowhere else"}
	if identity, _ := t.Engine.Identity(ctx); identity == nil {
		change.Detail, change.Confirm = "it knows no cluster, and none is on the machines", "whatever else it holds is lost"
	}
	if t.Drill != nil {
		change.Detail, change.Confirm = "with the copy's kubeconfig", "the drill ends; production is not touched"
	}
	var aside string
	if keep {
		// A machine that is switched off may come back, and then these keys are the only way into it.
		aside = root + ".destroyed-" + time.Now().UTC().Format(state.TimeLayout)
		change.Detail, change.Confirm = "moved to "+aside+", since not every machine answered", "bootstrap forgets the cluster"
	}
	return removal{change,
		func(context.Context) (bool, error) {
			_, err := os.Stat(root)
			if errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			return true, err
		},
		func(ctx context.Context) error {
			if err := t.Engine.LocalKubeconfig().Forget(ctx); err != nil {
				return err
			}
			return t.State.Delete(aside)
		}}
}

// surveyForDestroy refuses what would end with the keys gone and the cluster running.
func surveyForDestroy(ctx context.Context, t *cluster.Target) (found engine.Ownership, err error) {
	known, unknown, err := members(ctx, t, "")
	if err != nil {
		return found, err
	}
	identity, err := t.Engine.Identity(ctx)
	if err != nil {
		return found, err
	}
	all := slices.Concat(known, unknown)
	found = t.With(all).Engine.Survey(ctx, identity, nil)
	switch {
	case len(found.Silent) == len(all):
		return found, fail.Hint(fmt.Errorf("no machine answers, so nothing was destroyed: %w", found.Silent[0].Err),
			"Make them reachable, and run this again. If they are gone for good, delete %s.", t.State.Root())
	case len(found.Holders()) == 0 && len(found.Foreign) > 0:
		return found, fail.Hint(fmt.Errorf("another cluster than that of %s is on %s", t.State.Root(), engine.List(engine.NamesOf(found.Foreign))),
			"Check the list of nodes and --working-dir. If this folder's cluster is gone for good, delete %s.", t.State.Root())
	}
	return found, parallel.EachDo(ctx, found.Silent, func(ctx context.Context, silent engine.Silent) error {
		if indexNamed(known, silent.Node.Name) < 0 {
			return nil
		}
		return checkSilent(ctx, silent.Node, silent.Err, found.Holders())
	})
}
