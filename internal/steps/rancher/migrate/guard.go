package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// askTime bounds the question to a cluster that may be down.
const askTime = time.Minute

// A Guard is the step that keeps every other command from starting a second Rancher. It has no changes, only refusals.
type Guard struct {
	Name string
	API  *kube.Cluster
	// Installed says that the cluster is known to have Rancher's release.
	Installed bool
	// Peers returns the other listed clusters with Rancher that a migration could connect this one with.
	Peers func() []Peer
}

// A Peer is one of those.
type Peer struct {
	Name string
	// Twin says that its Rancher has the same URL.
	Twin bool
	// Open returns nil for a cluster that is not built.
	Open func(context.Context) (*kube.Cluster, error)
}

type startingKey struct{}

// Starting returns the context in which the new cluster's Guard lets this attempt's Rancher start.
func (m *Migration) Starting(ctx context.Context) context.Context {
	return context.WithValue(ctx, startingKey{}, m.Record.ID)
}

// Refusal is why Rancher must not be installed, changed or started in the record's cluster, or nil.
func (r Record) Refusal() error {
	switch {
	case r.Phase == Aborting:
		return fail.Hint(fmt.Errorf("the return of Rancher to %s has not ended", r.From), "Finish it with `%s --abort`.", r.Command())
	case r.UnderWay():
		return fail.Hint(fmt.Errorf("the Rancher of %s is moving to %s", r.From, r.To),
			"Go on with `%s`, or add --abort to return. Meanwhile `bootstrap up --until kubernetes` repairs either cluster.", r.Command())
	case r.Phase == Done && r.Leaving:
		return fail.Hint(fmt.Errorf("the Rancher of %s has moved to %s, and stays stopped here", r.From, r.To),
			"Take the key rancher out of the entry of %[1]s, or run `bootstrap destroy --only %[1]s` and take the entry out.", r.From)
	case r.Phase == Aborted && r.Restored:
		return r.errCopy()
	}
	return nil
}

// AllowsRancher is false while a migration lasts, and in the cluster that has lost it.
func (r Record) AllowsRancher() bool { return r.Refusal() == nil }

func (r Record) errCopy() error {
	return fail.Hint(fmt.Errorf("%s holds a stopped copy of the Rancher of %s, from a migration that was aborted", r.To, r.From),
		"Wipe it with `bootstrap destroy --only %s`. `%s` then builds it again.", r.To, r.Command())
}

// A Verdict is why Rancher must not run, or has no error.
type Verdict struct{ Refusal error }

// Observe asks the twins only before a first install. From then on the cluster's own record knows.
func (g Guard) Observe(ctx context.Context) (Verdict, error) {
	r, err := ReadRecord(ctx, g.API)
	switch {
	case r.Phase == HandedOver && !r.Leaving && ctx.Value(startingKey{}) == r.ID:
		return Verdict{}, nil
	case !r.AllowsRancher() || g.Installed:
		return Verdict{r.Refusal()}, err
	}
	// This cluster may be yet to be built, and its plan should not put the refusal off.
	for _, peer := range g.Peers() {
		if refusal := g.besideTwin(ctx, peer); refusal != nil {
			return Verdict{refusal}, context.Cause(ctx)
		}
	}
	return Verdict{}, err
}

// Diff implements step.Kind.
func (Guard) Diff(seen Verdict) (step.Diff, error) { return step.Diff{}, seen.Refusal }

// Apply is never called.
func (Guard) Apply(context.Context, Verdict) error { return nil }

// Check is the step as one call.
func (g Guard) Check(ctx context.Context) error {
	seen, err := g.Observe(ctx)
	if err != nil {
		return err
	}
	return seen.Refusal
}

func (g Guard) besideTwin(ctx context.Context, peer Peer) error {
	if !peer.Twin {
		return nil
	}
	r, installed, err := peer.ask(ctx)
	switch {
	case err != nil:
		return g.errUnasked(peer, err)
	case r.UnderWay():
		return r.Refusal()
	case installed && r.AllowsRancher():
		return fail.Hint(fmt.Errorf("%s has a Rancher with the same URL, and %s would get a second one", peer.Name, g.Name),
			"Move it with `bootstrap migrate %[1]s %[2]s`, and until then run `bootstrap up --only %[1]s`. Or give %[2]s another name for its Rancher.",
			peer.Name, g.Name)
	}
	return nil
}

func (p Peer) ask(ctx context.Context) (r Record, installed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	api, err := p.Open(ctx)
	if api == nil || err != nil {
		return r, false, err
	}
	if r, err = ReadRecord(ctx, api); err != nil {
		return r, false, err
	}
	deployment, err := readDeployment(ctx, api, rancher.Release)
	return r, deployment != nil, err
}

func (g Guard) errUnasked(peer Peer, cause error) error {
	return fail.Hint(fmt.Errorf("%s has the same Rancher URL as %s, and does not say whether it runs that Rancher: %s", peer.Name, g.Name, cause.Error()),
		"Make it reachable. If it is gone for good, take it out of the file.")
}

// CheckRestore refuses a backup that could bring Rancher back in a cluster that has lost it. The backup would replace the
// cluster's own record, and a cluster that is to be restored is often down, so the peers are asked too.
func (g Guard) CheckRestore(ctx context.Context, taken time.Time) error {
	own, _, ownErr := Peer{Open: func(context.Context) (*kube.Cluster, error) { return g.API, nil }}.ask(ctx)
	if err := own.forbidsRestore(own.Leaving, taken); err != nil {
		return err
	}
	for _, peer := range g.Peers() {
		r, installed, err := peer.ask(ctx)
		switch {
		case err != nil && ownErr != nil && peer.Twin:
			return g.errUnasked(peer, err)
		case r.Leaving && r.To == g.Name, !r.Leaving && r.From == g.Name:
			if err := r.forbidsRestore(!r.Leaving, taken); err != nil {
				return err
			}
		case peer.Twin && installed && r.AllowsRancher() && own.AllowsRancher():
			return fail.Hint(fmt.Errorf("%s has a Rancher with the same URL, and the restore could start a second one", peer.Name),
				"If the two have nothing to do with each other, take %s out of the file for this command.", peer.Name)
		}
	}
	return context.Cause(ctx)
}

func (r Record) forbidsRestore(ofOld bool, taken time.Time) error {
	keeper := r.From
	switch {
	case r.UnderWay():
		return fail.Hint(fmt.Errorf("a restore could start a second Rancher, since that of %s is moving to %s", r.From, r.To),
			"End the move first: `%s`, or the same with --abort. If %[2]s is down, first wipe the other with `bootstrap destroy --only %[3]s`.",
			r.Command(), r.From, r.To)
	case r.Phase == Done && ofOld:
		keeper = r.To
	case r.Phase != Aborted || ofOld:
		return nil
	}
	if taken.After(r.Since.Add(time.Second)) {
		return nil // it has the record, and a stopped Rancher
	}
	return fail.Hint(errors.New("the backup is from before the end of a migration, and could start a second Rancher beside that of "+keeper),
		"Use a backup from after %s. To look into this one, restore it with --drill.", r.Since.Format(time.RFC3339))
}

// CheckDestroy keeps the old cluster for as long as it is the way back. One that does not answer at once is no way back.
func (g Guard) CheckDestroy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if r, _ := ReadRecord(ctx, g.API); r.Leaving && r.UnderWay() {
		return r.Refusal()
	}
	return nil
}

// A ManagerGuard is the step that refuses to register a cluster with a Rancher that is moving or has moved, or to take it out there.
type ManagerGuard struct{ API *kube.Cluster }

// Observe implements step.Kind.
func (g ManagerGuard) Observe(ctx context.Context) (Record, error) { return ReadRecord(ctx, g.API) }

// Diff implements step.Kind.
func (ManagerGuard) Diff(r Record) (step.Diff, error) {
	if r.Phase == Done && r.Leaving {
		return step.Diff{}, fail.Hint(fmt.Errorf("the Rancher of %s has moved to %s", r.From, r.To), "Set import_to: %s. The cluster stays registered.", r.To)
	}
	return step.Diff{}, r.Refusal()
}

// Apply is never called.
func (ManagerGuard) Apply(context.Context, Record) error { return nil }
