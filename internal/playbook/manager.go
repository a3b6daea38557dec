package playbook

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	// ImportStep registers a cluster in another one's Rancher.
	ImportStep = "import"
	// managerTimeout outlasts any run of the manager, whose own waits have deadlines.
	managerTimeout = 12 * time.Hour
)

// Progress is where a cluster stands in this run, for those that are imported into it.
type Progress int32

// The stages of Progress.
const (
	// AsItIs means that this run has nothing, or nothing more, to do there.
	AsItIs Progress = iota
	UnderWay
	Failed
)

// Announce tells the clusters that are imported into this one where it stands.
func (t *Playbook) Announce(progress Progress) { t.progress.Store(int32(progress)) }

func (b *builder) importing(_ context.Context, e entry) ([]step.Task, error) {
	if b.ManagedBy == nil {
		return nil, nil
	}
	registration, err := b.importStep()
	wait := step.Task{Key: e.key("rancher", ""), Step: step.New(awaitManager{b.ManagedBy.Name, b.ManagedBy.progress}), Timeout: managerTimeout}
	return step.InOrder([]step.Task{wait}, b.guardingManager(e.one(step.New(registration)))), err
}

// awaitManager is a step that never has changes. It lets a cluster be built while its Rancher still is.
type awaitManager struct {
	name     string
	progress *atomic.Int32
}

func (a awaitManager) Observe(context.Context) (Progress, error) {
	return Progress(a.progress.Load()), nil
}

func (a awaitManager) Diff(progress Progress) (diff step.Diff, err error) {
	switch progress {
	case UnderWay:
		diff.Waiting = "cluster " + a.name
	case Failed:
		err = fail.Hint(fmt.Errorf("not imported, because %s did not finish", a.name), "Fix that first, and run `bootstrap up` again.")
	}
	return diff, err
}

func (awaitManager) Apply(context.Context, Progress) error { return nil }
