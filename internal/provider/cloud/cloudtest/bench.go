// Package cloudtest is the conformance suite that every cloud provider passes, and what a provider's own tests need to run one.
package cloudtest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// Name is the name of the cluster on a Bench.
const Name = "acme-web"

// A Subject is a provider and the stand-in of its cloud.
type Subject struct {
	Provider cloud.Provider
	StandIn  cloudsim.StandIn
	// Keys are the lines of YAML that each cluster at this cloud needs, without indentation. They name no location, pool, tag or version.
	Keys string
	// Location and Elsewhere are two valid ones, each with a single zone where that matters.
	Location, Elsewhere string
	// Crowd is how many other clusters push one off the first page of a list. Zero is for a cloud that does not page.
	Crowd int
	// ArmType is what the cloud calls the arm size M, if the size says more than that.
	ArmType string
	// Prepare, if set, runs with each new Account locked.
	Prepare func(*cloudsim.Account)
}

// A Bench is one account at a cloud's stand-in, and a working directory.
type Bench struct {
	Subject
	Sim     *cloudsim.Sim
	Account *cloudsim.Account
	Dir     string
	t       *testing.T
}

// NewBench opens an empty account whose clusters lead to server, and puts its credentials into the environment.
func NewBench(t *testing.T, subject Subject, server *kubetest.Server) *Bench {
	t.Helper()
	sim := cloudsim.Start(t, cloudsim.Options{Servers: []*kubetest.Server{server}})
	b := &Bench{Subject: subject, Sim: sim, Account: sim.Open(subject.StandIn), Dir: t.TempDir(), t: t}
	if subject.Prepare != nil {
		b.Account.Do(func() { subject.Prepare(b.Account) })
	}
	t.Setenv("HOME", t.TempDir())
	b.setenv(b.Account.Dialect.Env)
	return b
}

func (b *Bench) setenv(env []string) {
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		b.t.Setenv(key, value)
	}
}

// Load reads a file with one cluster of that name, which has the provider and the given lines.
func Load(t *testing.T, provider cloud.Provider, name, keys string) (*config.Config, error) {
	t.Helper()
	text := "clusters:\n  " + name + ":\n    provider: " + provider.Name + "\n    " + strings.ReplaceAll(keys, "\n", "\n    ") + "\n"
	return config.Load(&config.Input{File: "-"}, config.Process{
		LookupEnv: func(string) (string, bool) { return "", false }, Stdin: strings.NewReader(text), Dir: t.TempDir(),
		Providers: config.Providers{Clouds: []config.CloudRules{provider.CloudRules}},
	})
}

// Hosted is the cluster as a new run would see it. keys follow the Subject's, and replace those with the same top-level key.
func (b *Bench) Hosted(keys ...string) *cloud.Hosted {
	b.t.Helper()
	loaded, err := Load(b.t, b.Provider, Name, mergeKeys(append([]string{b.Keys, "location: " + b.Location}, keys...)))
	require.NoError(b.t, err)
	dir, err := state.Open(b.Dir, Name)
	require.NoError(b.t, err)
	return &cloud.Hosted{Provider: b.Provider, Config: loaded.Clusters[0], State: dir, Client: cloud.NewClient(b.Sim.Transport()), Hide: func(string) {}, Grace: 2 * time.Second}
}

func mergeKeys(pieces []string) string {
	blocks, key := map[string]string{}, ""
	for line := range strings.Lines(strings.Join(pieces, "\n") + "\n") {
		if first, _, ok := strings.Cut(line, ":"); ok && !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "-") {
			key, blocks[first] = first, ""
		}
		blocks[key] += line
	}
	return strings.Join(slices.Sorted(maps.Values(blocks)), "")
}

// Plan plans the cluster with the given keys.
func (b *Bench) Plan(keys ...string) step.Result {
	b.t.Helper()
	return steptest.Plan(b.t, step.New(cloud.Provision{Hosted: b.Hosted(keys...)}))
}

// Apply runs the provisioning, and agrees to everything.
func (b *Bench) Apply(keys ...string) step.Result {
	b.t.Helper()
	return steptest.Apply(b.t, step.New(cloud.Provision{Hosted: b.Hosted(keys...)}))
}

// Up requires that the cluster converges, that its nodes become Ready, and that a plan is then empty.
func (b *Bench) Up(keys ...string) {
	b.t.Helper()
	require.NoError(b.t, b.Apply(keys...).Err)
	hosted := b.Hosted(keys...)
	require.NoError(b.t, steptest.Apply(b.t, step.New(cloud.Nodes{Hosted: hosted, API: kube.New(hosted.RESTConfig)})).Err)
	planned := b.Plan(keys...)
	require.Equal(b.t, step.Unchanged, planned.Outcome, "a plan after the apply: %+v", planned)
}

// Destroy removes the cluster as the program does: by its record alone, without the configuration.
func (b *Bench) Destroy() step.Result {
	b.t.Helper()
	return steptest.Apply(b.t, b.removal())
}

func (b *Bench) removal() step.Step {
	hosted := b.Hosted()
	hosted.Config = &config.Cluster{Name: Name, Provider: b.Provider.Name, Cloud: config.Cloud{Project: hosted.Config.Project, Location: b.Location}}
	return step.New(&cloud.Removal{Hosted: hosted})
}

// Cluster calls f with the stand-in's cluster, and the Account locked.
func (b *Bench) Cluster(f func(*cloudsim.Cluster)) {
	b.t.Helper()
	b.Account.Do(func() {
		cluster := b.Account.Named(Name)
		require.NotNil(b.t, cluster, "the cloud has no cluster %s", Name)
		f(cluster)
	})
}

// API opens the provider directly.
func (b *Bench) API(ctx context.Context, keys ...string) (cloud.API, cloud.Spec) {
	b.t.Helper()
	hosted := b.Hosted(keys...)
	spec := cloud.SpecOf(hosted.Config)
	api, err := b.Provider.Connect(ctx, spec, hosted.Client)
	require.NoError(b.t, err)
	return api, spec
}

// Rest waits until no operation runs on the cluster.
func (b *Bench) Rest() {
	b.t.Helper()
	require.Eventually(b.t, func() (resting bool) {
		b.Account.Do(func() { resting = b.Account.Find((*cloudsim.Cluster).Busy) == nil })
		return resting
	}, time.Minute, 20*time.Millisecond)
}
