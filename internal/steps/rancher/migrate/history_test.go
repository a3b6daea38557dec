package migrate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// etcd is what a backup of a cluster holds.
type etcd struct {
	objects              map[string][]byte
	installed            bool
	replicas, generation int
	// writes counts what Rancher's users have written.
	writes int
}

// A modelCluster is an API in memory, with a Rancher whose pod outlives its scaling down, and an operator that takes no time.
type modelCluster struct {
	etcd
	*history
	name        string
	built, down bool
	podEnds     time.Time
	backups     map[time.Time]etcd
}

func (c *modelCluster) runs() bool { return c.replicas > 0 || time.Now().Before(c.podEnds) }

func (c *modelCluster) scale(replicas int) {
	if replicas == 0 && c.replicas > 0 {
		c.podEnds = time.Now().Add(5 * time.Second)
	}
	if replicas != c.replicas {
		c.generation++
	}
	c.installed, c.replicas = true, replicas
	c.judge()
}

func (c *modelCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.down || !c.built {
		return nil, errors.New("the cluster is down")
	}
	// A kill comes before a request has arrived, or before its answer has.
	if c.tick(); request.Context().Err() != nil {
		return nil, request.Context().Err()
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	if text := c.answer(request); text == nil {
		reply.WriteHeader(http.StatusNotFound)
	} else {
		_, _ = reply.Write(text)
	}
	if c.tick(); request.Context().Err() != nil {
		return nil, request.Context().Err()
	}
	return reply.Result(), nil
}

func (c *modelCluster) answer(request *http.Request) []byte {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	switch at := request.URL.Path; {
	case at == "/apis/apps/v1":
		return []byte(`{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`)
	case at == "/apis/resources.cattle.io/v1":
		return []byte(`{"groupVersion": "resources.cattle.io/v1", "resources": [{"name": "backups", "kind": "Backup"}, {"name": "restores", "kind": "Restore"}]}`)
	case at == "/apis/management.cattle.io/v3/clusters":
		return []byte(`{"apiVersion": "management.cattle.io/v3", "kind": "ClusterList"}`)
	case path.Base(at) == "pods" && c.runs():
		return []byte(`{"items": [{"status": {"phase": "Running"}}]}`)
	case path.Base(at) == "pods":
		return []byte(`{}`)
	case path.Base(at) == "rancher" && c.installed:
		var patch struct{ Spec struct{ Replicas int } }
		if json.Unmarshal(body, &patch) == nil {
			c.scale(patch.Spec.Replicas)
		}
		return fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "rancher", "generation": %d},
			"spec": {"replicas": %d}, "status": {"observedGeneration": %[1]d, "availableReplicas": %[2]d}}`, c.generation, c.replicas)
	case request.Method == http.MethodGet:
		return c.objects[path.Base(path.Dir(at))+"/"+path.Base(at)]
	}
	if record := (&corev1.ConfigMap{}); request.URL.Path[:5] == "/api/" {
		_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, record)
		c.objects["configmaps/"+record.Name], _ = json.Marshal(record)
		return c.objects["configmaps/"+record.Name]
	}
	var object unstructured.Unstructured
	_ = object.UnmarshalJSON(body)
	if file, restores, _ := unstructured.NestedString(object.Object, "spec", "backupFilename"); restores {
		c.writes, _ = strconv.Atoi(file)
	}
	object.Object["status"] = map[string]any{"filename": strconv.Itoa(c.writes), "conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	body, _ = object.MarshalJSON()
	c.objects[path.Base(request.URL.Path)+"/"+object.GetName()] = body
	if object.GetKind() == "Backup" && c.runs() {
		c.faults = append(c.faults, "the backup was taken while Rancher could still write")
	}
	return body
}

func (c *modelCluster) record() string {
	var record corev1.ConfigMap
	_ = json.Unmarshal(c.objects["configmaps/bootstrap-migration"], &record)
	return record.Data["migration.json"]
}

func (c *modelCluster) api() *kube.Cluster {
	return kube.New(func(context.Context) (*rest.Config, error) {
		return &rest.Config{Host: "http://" + c.name + ".test", Transport: c}, nil
	})
}

// A history is two clusters, and the commands that people run on them one after the other, each from a folder of its own.
type history struct {
	old, next *modelCluster
	// left counts down to the kill.
	left   int
	kill   func()
	faults []string
}

func newHistory() *history {
	h := &history{}
	h.old = &modelCluster{history: h, name: "old", built: true, etcd: etcd{objects: map[string][]byte{}, installed: true, replicas: 1}}
	h.next = &modelCluster{history: h, name: "new", etcd: etcd{objects: map[string][]byte{}}}
	return h
}

func (h *history) tick() {
	if h.left--; h.left == 0 {
		h.kill()
	}
}

func (h *history) judge() {
	if h.old.runs() && h.next.runs() {
		h.faults = append(h.faults, "two Ranchers run")
	}
}

func (h *history) guard(c *modelCluster) migrate.Guard {
	other := map[bool]*modelCluster{true: h.next, false: h.old}[c == h.old]
	peer := migrate.Peer{Name: other.name, Twin: true, Open: func(context.Context) (*kube.Cluster, error) {
		if !other.built {
			return nil, nil
		}
		return other.api(), nil
	}}
	return migrate.Guard{Name: c.name, API: c.api(), Installed: c.installed, Peers: func() []migrate.Peer { return []migrate.Peer{peer} }}
}

func (h *history) up(ctx context.Context, c *modelCluster) error {
	c.built = true
	err := h.guard(c).Check(ctx)
	if err == nil {
		c.scale(1)
	}
	return err
}

// apply leaves out the lines that install the operator and handle its file. TestTheObjectsArrive has those.
func apply(ctx context.Context, operation string, lines migrate.Lines) error {
	for _, id := range []string{"operator", "key", "carry", "compare", "secrets", "local", "tidy-old", "tidy-new"} {
		delete(lines, id)
	}
	graph, err := playbook.Compose(operation, lines)
	if err != nil {
		panic(err)
	}
	return cmp.Or(step.Apply(ctx, graph, step.Agree).Err(), ctx.Err())
}

func (h *history) open(ctx context.Context) (m *migrate.Migration, err error) {
	m = &migrate.Migration{Old: &migrate.Side{Name: "old", API: h.old.api()}, New: &migrate.Side{Name: "new", API: h.next.api()},
		Ping: func(context.Context) error { return nil }}
	m.Record, err = migrate.ReadRecord(ctx, m.Old.API)
	return m, err
}

// migrate applies the groups of lines in the command's order.
func (h *history) migrate(ctx context.Context, confirm bool) error {
	m, err := h.open(ctx)
	if err != nil || m.Record.Phase == migrate.Aborting {
		return cmp.Or(err, errors.New("an abort has begun"))
	}
	if m.Record.Phase == migrate.Done {
		return apply(ctx, "migrate", m.Confirm())
	}
	if !m.Record.UnderWay() {
		m.Record = migrate.NewRecord("old", "new", "106.0.0")
	}
	if m.Record.Phase != migrate.HandedOver {
		if err := apply(ctx, "migrate", m.Begin()); err != nil {
			return err
		}
		h.next.built = true
	}
	if err := apply(ctx, "migrate", m.Transfer()); err != nil {
		return err
	}
	if err := h.up(m.Starting(ctx), h.next); err != nil || !confirm {
		return err
	}
	return apply(ctx, "migrate", m.Confirm())
}

func (h *history) abort(ctx context.Context) error {
	m, err := h.open(ctx)
	if err != nil || m.Record.ID == "" || m.Record.Phase == migrate.Done {
		return err
	}
	if err := m.LeaveOutNew(ctx, func(context.Context) (bool, error) { return h.next.built, nil }); err != nil {
		return err
	}
	return apply(ctx, "abort", m.Abort())
}

func TestNoHistoryRunsTwoRanchers(t *testing.T) {
	reached := map[migrate.Phase]int{}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			h := newHistory()
			either := func() *modelCluster {
				return map[bool]*modelCluster{true: h.old, false: h.next}[rapid.Bool().Draw(t, "old")]
			}
			for range rapid.IntRange(5, 40).Draw(t, "commands") {
				ctx, kill := context.WithCancel(context.Background())
				h.kill, h.left, h.old.down, h.next.down = kill, rapid.IntRange(-100, 200).Draw(t, "kill"), false, false
				if rapid.IntRange(0, 4).Draw(t, "outage") == 4 {
					either().down = true
				}
				h.do(ctx, t, either)
				t.Logf("old: %s runs: %t\nnew: %s runs: %t", h.old.record(), h.old.runs(), h.next.record(), h.next.runs())
				kill()
				require.Empty(t, h.faults)
				h.left, h.old.down, h.next.down = 0, false, false
				m, _ := h.open(context.Background())
				reached[m.Record.Phase]++
				time.Sleep(time.Duration(rapid.IntRange(2, 9).Draw(t, "pause")) * time.Second)
			}
			h.finish(t)
		})
	})
	require.Len(t, reached, 7, "every phase, and none")
}

func (h *history) do(ctx context.Context, t *rapid.T, either func() *modelCluster) {
	switch rapid.SampledFrom([]string{"migrate", "up", "abort", "backup", "restore", "write", "destroy", "confirm"}).Draw(t, "command") {
	case "migrate":
		_ = h.migrate(ctx, false)
	case "confirm":
		_ = h.migrate(ctx, true)
	case "abort":
		_ = h.abort(ctx)
	case "up":
		_ = h.up(ctx, either())
	case "write":
		if h.old.runs() {
			h.old.writes++
		}
	case "destroy":
		h.next.etcd, h.next.built, h.next.podEnds = etcd{objects: map[string][]byte{}}, false, time.Time{}
	case "backup":
		if c := either(); c.built {
			copied := c.etcd
			copied.objects = maps.Clone(c.objects)
			c.backups = map[time.Time]etcd{time.Now(): copied}
		}
	case "restore":
		c := either()
		for taken, held := range c.backups {
			if h.guard(c).CheckRestore(ctx, taken) == nil {
				c.etcd, c.built, c.podEnds = held, true, time.Time{}
				c.objects = maps.Clone(held.objects)
				h.judge()
			}
		}
	}
}

// finish shows that no history is a dead end: what has not been confirmed can be aborted, begun again and confirmed.
func (h *history) finish(t *rapid.T) {
	ctx := context.Background()
	if m, _ := h.open(ctx); m.Record.Phase == migrate.Done {
		require.Error(t, h.up(ctx, h.old))
		require.False(t, h.old.runs())
		return
	}
	require.NoError(t, h.abort(ctx))
	require.True(t, h.old.runs())
	h.next.etcd, h.next.built = etcd{objects: map[string][]byte{}}, false
	require.NoError(t, h.migrate(ctx, true))
	require.NoError(t, h.up(ctx, h.next))
	require.Equal(t, []any{false, true, h.old.writes}, []any{h.old.runs(), h.next.runs(), h.next.writes})
	require.Empty(t, h.faults)
}

// Random histories seldom come by these two.
func TestARebuiltNewClusterIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, ctx, taken := newHistory(), t.Context(), time.Now()
		require.NoError(t, h.migrate(ctx, false))
		m, err := h.open(ctx)
		require.NoError(t, err)
		moved := h.next.etcd
		h.next.etcd = etcd{objects: map[string][]byte{}}
		require.ErrorContains(t, apply(ctx, "migrate", m.Confirm()), "has no record of this migration")
		require.Contains(t, h.old.record(), migrate.HandedOver)

		h.next.etcd = moved
		require.NoError(t, h.migrate(ctx, true))
		h.next.etcd = etcd{objects: map[string][]byte{}}
		require.NoError(t, h.up(ctx, h.next))
		h.old.down = true
		require.ErrorContains(t, h.guard(h.old).CheckRestore(ctx, taken), "could start a second one")
	})
}
