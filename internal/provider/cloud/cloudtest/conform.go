package cloudtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// Conform holds a provider to what every cloud must do. It returns the API server that it started, for further tests.
func Conform(t *testing.T, subject Subject) *kubetest.Server {
	server := kubetest.Start(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, *Bench)
	}{
		{"step contract", stepContract}, {"life cycle", lifeCycle}, {"adoption", adoption}, {"lost reply", lostReply},
		{"paging and rate limits", crowded}, {"credentials", credentials}, {"failed create", failedCreate},
		{"failed read", failedRead}, {"repeated tag", repeatedTag}, {"arm pool", armPool},
		{"a namesake", namesake}, {"a colleague's changes", colleague},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, NewBench(t, subject, server)) })
	}
	return server
}

const (
	twoPools = "pools: [{name: main, min_nodes: 2}, {name: db, type: L, min_nodes: 2, max_nodes: 4, labels: {role: db}, taints: [dedicated=db:NoSchedule]}]"
	onePool  = "pools: [{name: main, min_nodes: 2}]"
)

func named(name string) func(*cloudsim.Pool) bool {
	return func(p *cloudsim.Pool) bool { return p.Name == name || p.Labels[config.PoolLabel] == name }
}

func (b *Bench) requireEmpty() {
	b.t.Helper()
	b.Account.Do(func() {
		require.Empty(b.t, b.Account.Clusters())
		require.Empty(b.t, b.Account.Others)
	})
}

func stepContract(t *testing.T, b *Bench) {
	writes := func() string { return fmt.Sprint(b.Account.Tally().Writes) }
	steptest.Conform(t, steptest.Subject{Snapshot: writes,
		New:    func() step.Step { return step.New(cloud.Provision{Hosted: b.Hosted(twoPools)}) },
		Damage: func() { b.Cluster(func(c *cloudsim.Cluster) { c.Pools = slices.DeleteFunc(c.Pools, named("db")) }) },
	})
	require.Equal(t, 1, b.Account.Tally().Creates, "interrupted runs ordered the cluster again")
	b.Cluster(func(c *cloudsim.Cluster) { require.Len(t, c.Pools, 2) })
	require.NoError(t, b.Destroy().Err)
	b.requireEmpty()
}

func lifeCycle(t *testing.T, b *Bench) {
	keys := []string{twoPools, "tags: [team=web, temporary]", `kubernetes_version: "1.31"`}
	planned := b.Plan(keys...)
	require.NoError(t, planned.Err)
	api, spec := b.API(t.Context(), keys...)
	account, err := api.Account(t.Context())
	require.NoError(t, err)
	require.Len(t, planned.Changes, 3)
	require.Equal(t, step.Create, planned.Changes[0].Action)
	require.NotEmpty(t, planned.Changes[0].Confirm)
	require.Contains(t, planned.Changes[0].Detail, "in "+account+", at "+b.Location)
	require.Equal(t, "2 × "+b.Provider.Sizes.M, planned.Changes[1].Detail)
	require.Equal(t, "2 to 4 × "+spec.Pools[1].Type, planned.Changes[2].Detail)

	b.Up(keys...)
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Contains(t, c.Version, "1.31")
		main, db := c.Pool(named("main")), c.Pool(named("db"))
		require.Equal(t, []any{2, false, 2, true, 2, 4}, []any{main.Nodes, main.Autoscale, db.Nodes, db.Autoscale, db.Min, db.Max})
		require.Equal(t, "db", db.Labels["role"])
		require.Equal(t, []corev1.Taint{{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}}, db.Taints)
		db.Nodes = 3
		c.SyncNodes()
	})
	require.Equal(t, step.Unchanged, b.Plan(keys...).Outcome, "what an autoscaler does is no drift")
	running, offered, err := b.Hosted(keys...).Versions(t.Context())
	require.NoError(t, err)
	require.Equal(t, "1.31", cloud.Minor(running))
	_, err = cloud.PickVersion("1.32", offered)
	require.NoError(t, err, "the version that it goes to below is on offer")

	keys[0] = "pools: [{name: main, min_nodes: 3}, {name: db, type: L, min_nodes: 2, max_nodes: 5, labels: {tier: data}}, {name: spare, min_nodes: 1}]"
	keys[1] = "tags: [team=shop]"
	b.Up(keys...)
	b.Cluster(func(c *cloudsim.Cluster) {
		db := c.Pool(named("db"))
		require.Equal(t, []int{3, 3, 5, 1}, []int{c.Pool(named("main")).Nodes, db.Nodes, db.Max, c.Pool(named("spare")).Nodes})
		require.Equal(t, []string{"", "data"}, []string{db.Labels["role"], db.Labels["tier"]})
		require.Empty(t, db.Taints)
		tags := strings.Join(c.Tags, " ")
		require.Contains(t, tags, "shop")
		require.NotContains(t, tags, "temporary")
	})

	before := b.Account.Tally().Writes
	for change, refusal := range map[string]string{
		`kubernetes_version: "1.33"`:                   "skips a minor",
		"location: " + b.Elsewhere:                     "needs a new cluster",
		"pools: [{name: main, type: L, min_nodes: 3}]": "needs a new pool",
	} {
		require.ErrorContains(t, b.Apply(append(slices.Clone(keys), change)...).Err, refusal)
	}
	require.Equal(t, before, b.Account.Tally().Writes)

	keys[0], keys[2] = "pools: [{name: main, min_nodes: 2, max_nodes: 3}, {name: db, type: L, min_nodes: 1}]", `kubernetes_version: "1.32"`
	b.Up(keys...)
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Contains(t, c.Version, "1.32")
		require.Len(t, c.Pools, 2)
		main, db := c.Pool(named("main")), c.Pool(named("db"))
		require.Equal(t, []any{3, true, 1, false}, []any{main.Nodes, main.Autoscale, db.Nodes, db.Autoscale})
		require.NotContains(t, main.Version+db.Version, "1.31")
	})
	require.ErrorContains(t, b.Plan(keys[0], `kubernetes_version: "1.31"`).Err, "needs a new cluster")

	// Both the size and the bounds of an autoscaling pool have to move.
	keys[0] = "pools: [{name: main, min_nodes: 4, max_nodes: 5}, {name: db, type: L, min_nodes: 1}]"
	b.Up(keys...)
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Equal(t, []int{4, 5}, []int{c.Pool(named("main")).Min, c.Pool(named("main")).Max})
	})

	b.Account.Do(func() { b.Account.Sick = Name })
	require.ErrorContains(t, b.Apply("pools: [{name: next, min_nodes: 2}]", "ready_timeout: 1s").Err, "no pool is removed")
	b.Cluster(func(c *cloudsim.Cluster) { require.Len(t, c.Pools, 3) })

	require.NoError(t, b.Destroy().Err)
	b.requireEmpty()
	require.Equal(t, step.Unchanged, b.Destroy().Outcome)
}

// createByHand makes a cluster without our tag or labels.
func createByHand(t *testing.T, b *Bench) []cloud.Cluster {
	api, spec := b.API(t.Context(), "pools: [{name: theirs, min_nodes: 2, labels: {team: theirs}}]", "tags: [theirs]")
	eventually(t, func() error { return api.Create(t.Context(), "", spec.Pools) })
	b.Rest()
	found, err := api.Find(t.Context())
	require.NoError(t, err)
	if len(found[0].Pools) == 0 {
		eventually(t, func() error { return api.CreatePool(t.Context(), found[0], spec.Pools[0]) })
		b.Rest()
		found, err = api.Find(t.Context())
		require.NoError(t, err)
	}
	return found
}

func adoption(t *testing.T, b *Bench) {
	found := createByHand(t, b)
	before := b.Account.Tally().Writes

	require.ErrorContains(t, b.Destroy().Err, "did not create")
	planned := b.Plan()
	require.Len(t, planned.Changes, 1)
	require.Equal(t, step.Adopt, planned.Changes[0].Action)
	require.Contains(t, planned.Changes[0].Detail, "2 × "+b.Provider.Sizes.M)
	b.Up()
	require.Equal(t, before, b.Account.Tally().Writes, "adopting changed the cluster")

	b.Up(fmt.Sprintf("pools: [{name: %q, min_nodes: 3}, {name: ours}]", found[0].Pools[0].Name), "tags: [ours]")
	require.NoError(t, b.Destroy().Err)
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Len(t, c.Pools, 1, "destroy takes only the pool that bootstrap added")
		require.Equal(t, 3, c.Pools[0].Nodes)
		require.Equal(t, "theirs", c.Pools[0].Labels["team"])
		require.Contains(t, strings.Join(c.Tags, " "), "theirs")
	})
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	require.NoError(t, kube.Retry(t.Context(), time.Minute, try))
}

func lostReply(t *testing.T, b *Bench) {
	b.Account.Do(func() { b.Account.LoseCreates, b.Account.ListLag = 1, time.Second })
	hosted := b.Hosted(onePool)
	hosted.Grace = time.Minute
	require.NoError(t, steptest.Apply(t, step.New(cloud.Provision{Hosted: hosted})).Err)
	b.Account.Do(func() {
		require.Zero(t, b.Account.LoseCreates)
		require.Equal(t, 1, b.Account.Creates)
	})

	// Another folder finds the cluster, and may destroy it only after it has said that it is theirs.
	b.Dir = t.TempDir()
	require.Eventually(t, func() bool { return b.Plan(onePool).Changes[0].Action == step.Adopt }, time.Minute, 100*time.Millisecond)
	require.ErrorContains(t, b.Destroy().Err, "another state directory")
	require.NoError(t, b.Hosted().Pull(t.Context()))
	require.Equal(t, step.Unchanged, b.Plan(onePool).Outcome)
	require.NoError(t, b.Destroy().Err)
	b.requireEmpty()
}

func crowded(t *testing.T, b *Bench) {
	b.Account.Do(func() { b.Account.ThrottleEvery, b.Account.Latency = 7, 10*time.Millisecond })
	b.Up(onePool)
	// The names hold ours, for the clouds whose filter matches a part of a name.
	names := []string{"x" + Name}
	for i := range b.Crowd {
		names = append(names, fmt.Sprintf("%s-%d", Name, i))
	}
	b.Cluster(func(c *cloudsim.Cluster) { b.Account.Crowd(c, names) })
	require.Equal(t, step.Unchanged, b.Plan(onePool).Outcome)
	require.NoError(t, b.Destroy().Err)
	b.Account.Do(func() {
		require.Nil(t, b.Account.Named(Name))
		require.Len(t, b.Account.Clusters(), len(names))
		require.Equal(t, 1, b.Account.Creates)
		require.Positive(t, b.Account.Throttled)
	})
}

func credentials(t *testing.T, b *Bench) {
	b.Up(onePool)
	const life = 3 * time.Second
	b.Account.Do(func() { b.Account.TokenLife = life })
	hosted := b.Hosted(onePool)
	api := kube.New(hosted.RESTConfig)
	first, err := api.Identity(t.Context())
	require.NoError(t, err)
	access, err := hosted.Access(t.Context())
	require.NoError(t, err)
	kubeconfig, err := hosted.Kubeconfig(t.Context(), "bootstrap")
	require.NoError(t, err)
	again, err := b.Hosted(onePool).Kubeconfig(t.Context(), "bootstrap")
	require.NoError(t, err)
	require.Equal(t, string(kubeconfig), string(again), "each run would write the kubeconfig anew")

	if !access.Expires.IsZero() {
		require.NotContains(t, string(kubeconfig), "token:")
		time.Sleep(life)
		second, err := api.Identity(t.Context())
		require.NoError(t, err, "the token was not renewed")
		require.Equal(t, first, second)
	}

	b.setenv(b.Account.Dialect.WrongEnv)
	err = b.Plan().Err
	require.Error(t, err)
	require.False(t, fail.IsTransient(err), "%v", err)
	require.NotEmpty(t, fail.HintOf(err), "%v", err)
	for _, secret := range b.Account.Dialect.Secrets {
		require.NotContains(t, err.Error(), secret)
	}
}

func failedCreate(t *testing.T, b *Bench) {
	b.Account.Do(func() { b.Account.Failing = Name })
	hosted := b.Hosted(onePool)
	graph, err := step.NewGraph([]step.Task{
		{Key: step.Key{Step: "cloud"}, Step: step.New(cloud.Provision{Hosted: hosted}), Timeout: 5 * time.Second},
		{Key: step.Key{Step: "nodes"}, Step: step.New(cloud.Nodes{Hosted: hosted, API: kube.New(hosted.RESTConfig)}), Timeout: 2 * time.Second, Needs: []step.Key{{Step: "cloud"}}},
	})
	require.NoError(t, err)
	err = step.Apply(t.Context(), graph, step.Agree).Err()
	require.Error(t, err)
	require.NotEmpty(t, fail.HintOf(err), "%v", err)
	require.Equal(t, 1, b.Account.Tally().Creates)
	require.NoError(t, b.Destroy().Err)
	b.requireEmpty()
}

// failedRead holds CreatePool to cloud.NotSent. Without it, a pool that was never ordered is waited for.
func failedRead(t *testing.T, b *Bench) {
	b.Up(onePool)
	hosted, next, failing := b.Hosted(twoPools), b.Sim.Transport(), false
	hosted.Client = &http.Client{Transport: Transport(func(request *http.Request) (*http.Response, error) {
		// AWS's IAM is read by POST.
		if failing && (request.Method == http.MethodGet || strings.HasPrefix(request.URL.Host, "iam.")) {
			return nil, io.ErrUnexpectedEOF
		}
		return next.RoundTrip(request)
	})}
	provision := cloud.Provision{Hosted: hosted}
	seen, err := provision.Observe(t.Context())
	require.NoError(t, err)
	failing = true
	sent := provision.Apply(t.Context(), seen) == nil // some clouds need no read first
	record, err := cloud.ReadRecord(hosted.State)
	require.NoError(t, err)
	require.Equal(t, sent, record.Order.Subject == "pool db")
}

func repeatedTag(t *testing.T, b *Bench) {
	require.Len(t, b.Hosted("tags: [team=web, team=web]").Config.Tags, 1)
}

func armPool(t *testing.T, b *Bench) {
	if b.Provider.ArmSizes == (config.Sizes{}) {
		_, err := Load(t, b.Provider, Name, b.Keys+"\nlocation: "+b.Location+"\narm_pool: true")
		require.ErrorContains(t, err, "arm")
		return
	}
	b.Up("arm_pool: true")
	b.Cluster(func(c *cloudsim.Cluster) {
		require.Len(t, c.Pools, 2)
		want, have := cmp.Or(b.ArmType, b.Provider.ArmSizes.M), c.Pool(named("arm")).Type
		require.True(t, strings.EqualFold(strings.ReplaceAll(want, "-", "_"), strings.ReplaceAll(have, "-", "_")), have)
	})
}
