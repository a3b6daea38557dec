package cluster

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// A Refresh is what the cluster says where the state directory may be behind it.
type Refresh struct {
	engine.Comparison
	// NewVersions says that the cluster has other versions than the stored ones.
	NewVersions bool

	target *Target
	// compared is the text of the engine's state that Current is to replace.
	compared []byte
	pins     config.Pins
	members  []host.Node
	// answering is the cluster on those members, if its API has answered about its charts.
	answering *Target
}

// Refresh establishes that the state directory is of the listed machines, and reads what it lacks. It writes nothing.
// What does not answer is passed over: the command that follows reports it, or repairs it.
func (t *Target) Refresh(ctx context.Context) (*Refresh, error) {
	stored, err := PinsIn(t.State)
	if err != nil {
		return nil, err
	}
	r := &Refresh{target: t, pins: stored}
	if t.Engine != nil {
		err = r.readMachines(ctx)
	} else if record, _ := cloud.ReadRecord(t.State); t.Hosted == nil || record != nil {
		t.readCharts(ctx, &r.pins)
	}
	r.NewVersions = !reflect.DeepEqual(r.pins, stored)
	return r, err
}

func (r *Refresh) readMachines(ctx context.Context) (err error) {
	t := r.target
	// A damaged state is refused by whatever needs it, and a restore replaces it.
	r.compared, _, _ = t.State.Read(t.Engine.Traits().StateFile)
	identity, damage := t.Engine.Identity(ctx)
	if identity == nil {
		if damage == nil {
			r.pins.Kubernetes, r.pins.Rancher, r.pins.CertManager = "", "", ""
		}
		return nil
	}
	known, err := t.Engine.Known(ctx)
	if err != nil {
		return err
	}
	found := t.Engine.Survey(ctx, identity, known)
	if len(found.Strays) > 0 && len(known) > 0 && !t.ListsAnyOf(ctx, known) {
		return t.errCopy(found.Strays, known)
	}
	if restoring, err := t.Engine.Restoring(); restoring || err != nil || len(found.Members) == 0 {
		return err
	}
	if r.members = found.Members; len(r.members) < len(t.Hosts) {
		t = t.With(r.members)
	}
	return parallel.Together(ctx, func(ctx context.Context) (err error) {
		if r.Comparison, err = t.Engine.Compare(ctx, t.API); err == nil {
			r.pins.Kubernetes = r.Version
		}
		return err
	}, func(ctx context.Context) error {
		if t.readCharts(ctx, &r.pins) && t.InstallsCertManager() {
			r.answering = t
		}
		return nil
	})
}

// ListsAnyOf reports whether a listed machine is among a cluster's nodes.
func (t *Target) ListsAnyOf(ctx context.Context, known []config.Node) bool {
	return slices.ContainsFunc(t.Hosts, func(node host.Node) bool { return engine.IndexOf(ctx, known, node) >= 0 })
}

func (t *Target) errCopy(holders []host.Node, known []config.Node) error {
	names := make([]string, len(known))
	for i, node := range known {
		names[i] = node.Name
	}
	return fail.Hint(fmt.Errorf("%s is of the cluster on %s, and %s has the same keys without being a member, as a restored copy does",
		t.State.Root(), engine.List(names), engine.List(engine.NamesOf(holders))),
		"For a drill's copy, add --drill. Otherwise give each of the two a folder of its own. If the cluster has moved to the listed machines, run `bootstrap state pull`.")
}

// readCharts leaves a version as it is if the API does not answer. Only an engine's cert-manager is sure to be ours.
func (t *Target) readCharts(ctx context.Context, pins *config.Pins) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, provider.AnswerTime)
	defer cancel()
	read := func(ours bool, namespace, name string, version *string) func(context.Context) error {
		return func(ctx context.Context) error {
			if !ours {
				return nil
			}
			release, err := helm.Deployed(ctx, t.API, namespace, name)
			if err == nil {
				*version = release.Version
			}
			return err
		}
	}
	err := parallel.Together(ctx, read(t.Rancher != nil, rancher.Namespace, rancher.Release, &pins.Rancher),
		read(t.InstallsCertManager(), certmanager.Namespace, certmanager.Namespace, &pins.CertManager))
	if err != nil {
		step.Logf(ctx, "reading the charts' versions: %v", err)
	}
	return err == nil
}

// InstallsCertManager reports whether the cluster's cert-manager is ours, and not an add-on.
func (t *Target) InstallsCertManager() bool {
	if t.Engine == nil || t.Rancher != nil {
		return t.Engine != nil
	}
	facts, _ := t.Provided.Facts() // bad settings are refused with the graph
	return facts.ServesOurCertificate
}

// Stale reports whether Save changes something that the Target was opened with.
func (r *Refresh) Stale() bool { return r.Current != nil || r.NewVersions }

// Empty reports whether there is nothing to save.
func (r *Refresh) Empty() bool { return !r.Stale() && len(r.members) == 0 }

// Save stores what was read, unless another run has written the state since. The caller holds the directory's lock.
func (r *Refresh) Save(ctx context.Context) error {
	t := r.target
	if t.Engine != nil {
		if now, _, _ := t.State.Read(t.Engine.Traits().StateFile); !bytes.Equal(now, r.compared) {
			return nil
		}
		if err := t.RecordListed(ctx, r.members); err != nil {
			return err
		}
	}
	if r.Current != nil {
		if err := t.State.Write(t.Engine.Traits().StateFile, r.Current); err != nil {
			return err
		}
	}
	if r.answering != nil {
		// The plan takes up a colleague's intermediate CA if this cannot, and refuses a damaged file.
		if err := r.answering.IngressSecret().Refresh(ctx); err != nil {
			step.Logf(ctx, "reading the intermediate CA: %v", err)
		}
	}
	if !r.NewVersions {
		return nil
	}
	return t.State.WriteJSON(state.Versions, r.pins)
}

// RefreshNow refreshes and saves, with the credentials that are stored by now. The caller holds the directory's lock.
func (t *Target) RefreshNow(ctx context.Context) error {
	refresh, err := t.With(t.Hosts).Refresh(ctx)
	if err != nil {
		return err
	}
	return refresh.Save(ctx)
}
