package lifecycle

import (
	"context"
	"fmt"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/backups"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// BackUp plans writing a backup to path. Without recipients it is encrypted for the cluster's own keys, unless plain is set.
func BackUp(t *cluster.Target, path string, recipients []age.Recipient, plain bool) (*Operation, error) {
	if path == t.Name {
		return nil, fail.Hint(fmt.Errorf("%s is the cluster's name, and is not taken for a file", path),
			"Choose a cluster with --only. Name a file with an ending, such as %s.age.", path)
	}
	usual := len(recipients) == 0 && !plain
	take := func(ctx context.Context) (err error) {
		if usual {
			if recipients, err = backups.Recipients(ctx, t); err != nil {
				return err
			}
		}
		return backups.Take(ctx, t, path, recipients)
	}
	lines := playbook.Lines{"backup": once(take, step.Change{Action: step.Create, Subject: path})}
	// The bucket holds only what the whole team can open, and nobody else.
	if t.Backups != nil && usual {
		upload := func(ctx context.Context) error { return backups.Upload(ctx, t, path) }
		lines["upload"] = once(upload, step.Change{Action: step.Update, Subject: t.Backups.URL, Detail: "put a copy there"})
	}
	return compose("backup", t, lines, nil)
}
