package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// While a rekey lasts, each server has a mark with its id. It is how a folder without the record finds out.

// markPath is in a folder that goes when the node is wiped.
func markPath(t *cluster.Target) string { return "/var/lib/rancher/" + t.Provider + "/bootstrap-rekey" }

func putMark(ctx context.Context, t *cluster.Target, id string) error {
	text := fmt.Sprintf("version %d\nid %s\n", rekeyVersion, id)
	return parallel.EachDo(ctx, t.Engine.WithRole(config.RoleEtcd), func(ctx context.Context, node host.Node) error {
		return node.SSH.Upload(ctx, ssh.Upload{Path: markPath(t), Mode: 0o600, Root: true, Content: strings.NewReader(text)})
	})
}

func removeMark(ctx context.Context, t *cluster.Target) error {
	return parallel.EachDo(ctx, t.Hosts, func(ctx context.Context, node host.Node) error {
		_, err := node.SSH.Run(ctx, ssh.Command{Script: `rm -f "$mark"`, Env: map[string]string{"mark": markPath(t)}, Root: true})
		return err
	})
}

// marksOn returns the ids on the servers that answer, each once. unasked is about the others.
func marksOn(ctx context.Context, t *cluster.Target) (ids []string, unasked, err error) {
	command := ssh.Command{Script: `[ ! -f "$mark" ] || cat "$mark"`, Env: map[string]string{"mark": markPath(t)}, Root: true}
	marks, unasked := parallel.Each(ctx, t.Engine.WithRole(config.RoleEtcd), func(ctx context.Context, node host.Node) (host.Lines, error) {
		return node.RunBatched(ctx, command)
	})
	for _, mark := range marks {
		if version := int(mark.Int("version")); version > rekeyVersion {
			return nil, nil, state.TooNew("a server's "+path.Base(markPath(t)), version, rekeyVersion)
		}
		ids = append(ids, mark["id"]...)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), unasked, nil
}

// RequireNoRekey keeps other commands from a cluster whose nodes may hold two sets of keys, or whose pods hold old ones.
func RequireNoRekey(ctx context.Context, t *cluster.Target) error {
	switch record, err := readRekey(t.State); {
	case err != nil:
		return err
	case record.begun():
		return engine.ErrRekeying
	case t.Engine == nil || t.Engine.RekeyedAt(ctx).IsZero():
		// The nodes are asked only once the state has taken up new keys, so that other clusters pay nothing for this.
		return nil
	}
	ids, _, err := marksOn(ctx, t) // the command reports a node that does not answer
	if len(ids) > 0 {
		return fail.Hint(errors.New("a rekey has begun in another folder, and not ended"),
			"Wait for it, or finish it there. If that folder is lost, `bootstrap rekey` here begins anew.")
	}
	return err
}

// checkMark reports a rekey that another folder has left unfinished. It refuses to go on with one that another has taken over.
func (r *Rekey) checkMark(ctx context.Context) (foreign bool, _ error) {
	ids, unasked, err := marksOn(ctx, r.book.Target)
	if err := errors.Join(unasked, err); err != nil {
		return false, err
	}
	if !r.record.ended("mark") || r.record.ended(lastLine) {
		return slices.ContainsFunc(ids, func(id string) bool { return id != r.record.ID }), nil
	}
	if !slices.Equal(ids, []string{r.record.ID}) {
		return false, fail.Hint(errors.New("since this folder began its rekey, another has made one or restored a backup"),
			"Move %s away, and run `bootstrap state pull`.", r.book.State.Root())
	}
	return false, nil
}
