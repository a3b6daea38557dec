package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const (
	// Timeout is how long one operation of a cloud may take. Upgrading a large pool is the slowest.
	Timeout = 90 * time.Minute
	// MaxPollInterval keeps a fleet that is waiting within the clouds' request limits.
	MaxPollInterval = 15 * time.Second
	// defaultGrace is far more than any of the clouds needs to list what it has accepted.
	defaultGrace = 2 * time.Minute
)

// Hosted is one cluster at a cloud, and the lazy connection to that cloud. Its steps share it.
type Hosted struct {
	provider.APIOnly
	Provider Provider
	Config   *config.Cluster
	State    *state.Dir
	// WorkingDir is where the paths in the record start.
	WorkingDir string
	// Client comes from NewClient.
	Client *http.Client
	Hide   func(secret string)
	// Grace is how long a create without an answer is looked for, before it is taken as never made. Zero means two minutes.
	Grace time.Duration

	opening sync.Mutex
	api     API
	account string
	// upgrading stays set to the end of the run, for a cluster that has no pool to lag behind.
	upgrading atomic.Bool

	// last is the newest observation, and access the newest way in, so that the later steps cost the cloud no request.
	last   atomic.Pointer[Observed]
	access atomic.Pointer[Access]
}

// Observed is what the state directory and the cloud say.
type Observed struct {
	// record and cluster may each be nil.
	record  *Record
	cluster *Cluster
	// namesakes counts the other clusters of that name, at a cloud that lets names repeat.
	namesakes int
	account   string
	at        time.Time
	// addons are the outdated ones, which only Provision looks for.
	addons []Addon
}

// SpecOf is what a provider gets of a cluster's configuration.
func SpecOf(c *config.Cluster) Spec {
	return Spec{Place: Place{c.Provider, c.Project, c.Location, c.Name}, Version: c.KubernetesVersion, Pools: c.Pools, Tags: c.Tags, Options: c.Options}
}

func (h *Hosted) open(ctx context.Context) (API, error) {
	h.opening.Lock()
	defer h.opening.Unlock()
	if h.api != nil {
		return h.api, nil
	}
	// An SDK may keep this context for the tokens that it fetches later.
	api, err := h.Provider.Connect(context.WithoutCancel(ctx), SpecOf(h.Config), h.Client)
	if err == nil {
		h.account, err = api.Account(ctx)
	}
	if err != nil {
		return nil, h.Provider.explain(err)
	}
	h.api = api
	return api, nil
}

// observe finds the cluster by its exact name. Where a cloud lets names repeat, the owner tag or the adopted ID decides.
func (h *Hosted) observe(ctx context.Context) (Observed, error) {
	record, err := ReadRecord(h.State)
	if err = errors.Join(err, h.checkPlace(record)); err != nil {
		return Observed{}, err
	}
	api, err := h.open(ctx)
	if err != nil {
		return Observed{}, err
	}
	if record != nil && record.Account != h.account {
		return Observed{}, fail.Hint(fmt.Errorf("the cluster is in %s, and the credentials now lead to %s", record.Account, h.account),
			"It is billed there until it is destroyed. Use the credentials and project that it was made with. "+
				"To move it, run `bootstrap destroy --only %s` with those first.", h.Config.Name)
	}
	seen := Observed{record: record, account: h.account, at: time.Now()}
	found, err := api.Find(ctx)
	if err != nil {
		return Observed{}, h.Provider.explain(err)
	}
	// A cluster that is created meanwhile can push another onto the next page as well.
	slices.SortStableFunc(found, func(a, b Cluster) int { return strings.Compare(a.ID, b.ID) })
	found = slices.CompactFunc(found, func(a, b Cluster) bool { return a.ID == b.ID })
	known := slices.DeleteFunc(slices.Clone(found), func(c Cluster) bool { return !record.owns(c.Owner) && (record == nil || record.Adopted != c.ID) })
	if len(known) > 0 {
		seen.namesakes, found = len(found)-len(known), known
	}
	if len(found) > 1 {
		return Observed{}, fail.Hint(fmt.Errorf("%s has %d clusters named %s in %s", h.account, len(found), h.Config.Name, h.Config.Location),
			"Rename or delete all but one in the cloud's console.")
	}
	if len(found) == 1 {
		seen.cluster = &found[0]
	}
	if err := h.checkName(seen); err != nil {
		return Observed{}, err
	}
	h.last.Store(&seen)
	return seen, nil
}

// existing returns the last observation, if that has a cluster that can be reached.
func (h *Hosted) existing(ctx context.Context) (Observed, error) {
	last := h.last.Load()
	if last == nil {
		seen, err := h.observe(ctx)
		if err != nil {
			return seen, err
		}
		last = &seen
	}
	return *last, cmp.Or(h.checkExists(*last), h.checkIdentity(*last))
}

func (h *Hosted) checkExists(seen Observed) error {
	if seen.cluster != nil && seen.cluster.Status.Phase != Deleting {
		return nil
	}
	return fail.Hint(fmt.Errorf("%s has no cluster %s in %s", seen.account, h.Config.Name, h.Config.Location),
		"`bootstrap up` creates it.")
}

// Access asks the cloud for a way into the cluster.
func (h *Hosted) Access(ctx context.Context) (Access, error) {
	seen, err := h.existing(ctx)
	if err != nil {
		return Access{}, err
	}
	access, err := h.api.Access(ctx, *seen.cluster)
	if err != nil {
		return Access{}, h.Provider.explain(err)
	}
	h.Hide(access.Token)
	if err := access.check(); err != nil {
		return Access{}, err
	}
	h.access.Store(&access)
	return access, nil
}

// RESTConfig is the cluster's kube.Source. It is asked again when the API refuses a token, which is how tokens are renewed.
func (h *Hosted) RESTConfig(ctx context.Context) (*rest.Config, error) {
	access, err := h.Access(ctx)
	if err != nil {
		return nil, err
	}
	return access.RESTConfig()
}

// Check reports whether the cluster exists. It fails unless the credentials work and the name leads to the right cluster.
func (h *Hosted) Check(ctx context.Context) (exists bool, err error) {
	seen, err := h.observe(ctx)
	if err == nil {
		err = h.checkIdentity(seen)
	}
	return err == nil && seen.cluster != nil, err
}

// place names the project even if the file does not, so that it holds in another shell.
func (h *Hosted) place() Place {
	place := SpecOf(h.Config).Place
	if api, ok := h.api.(InProject); ok {
		place.Project = api.Project()
	}
	return place
}
