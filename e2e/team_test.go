package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

// colleague is someone else with a fresh clone and a key of their own.
func (u user) colleague(t *testing.T) (_ user, recipient string) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	u.dir, u.home = t.TempDir(), t.TempDir()
	return u.with("BOOTSTRAP_IDENTITY=" + key.String()), key.Recipient().String()
}

// history has each run's command and outcome, the oldest first.
func (u user) history(t *testing.T) (lines []string) {
	var found struct{ Runs []history.Entry }
	require.NoError(t, json.Unmarshal([]byte(u.run(t, 0, "history", "--json").stdout), &found))
	for _, run := range found.Runs {
		lines = append(lines, run.Command+": "+string(run.Outcome))
	}
	return lines
}

func TestATeamSharesTheStateOfCloudClusters(t *testing.T) {
	server, s := s3test.Start(t), steps{t}
	u, account := atDigitalOcean(t, kubetest.Start(t))
	u = u.with(s3test.Env(s3test.Writer)...).with("AWS_MAX_ATTEMPTS=1")
	first, firstKey := u.colleague(t)
	second, secondKey := u.colleague(t)
	url, endpoint, recipients, clusters := s3test.Folder(), server.Endpoint, firstKey+", "+secondKey, "web: {provider: digitalocean}"
	commit := func(t *testing.T, to ...user) {
		for _, u := range to {
			u.write(t, "bootstrap.yaml", fmt.Sprintf("state: {url: %q, endpoint: %q, recipients: [%s]}\nclusters: {%s}\n", url, endpoint, recipients, clusters))
		}
	}

	s.then("adding the key moves a local state", func(t *testing.T) {
		first.write(t, "bootstrap.yaml", "clusters: {"+clusters+"}")
		first.run(t, 1, "up")
		first.run(t, 0, "up", "--yes")
		require.Equal(t, []string{"up: declined", "up --yes: succeeded"}, first.history(t))
		first.run(t, 0, "plan", "--out", "local.plan")
		commit(t, first, second)
		require.Contains(t, first.run(t, 1, "up", "--plan", "local.plan").stderr, "the key state has changed")
		require.Regexp(t, "(?s)"+url+"/clusters/web.age.*"+secondKey, first.run(t, 2, "plan").stdout)
		require.Contains(t, first.with("BOOTSTRAP_IDENTITY=").run(t, 1, "up").stderr, "you could not open")
		first.run(t, 0, "up")
		first.run(t, 0, "plan")
	})

	s.then("a fresh clone plans with the right to read", func(t *testing.T) {
		reader := second.with(s3test.Env(s3test.Reader)...)
		reader.run(t, 0, "plan")
		require.Contains(t, second.kubectl(t, "kube_config_web.yml", "get", "nodes"), " Ready ")
		require.Contains(t, reader.run(t, 1, "up").stderr, "s3:PutObject")
		require.Contains(t, second.with("BOOTSTRAP_IDENTITY=").run(t, 1, "plan").stderr, "--identity FILE")
	})

	s.then("neither an outage nor a missing key makes the state empty", func(t *testing.T) {
		clone := second
		clone.dir, endpoint = t.TempDir(), "http://127.0.0.1:9"
		commit(t, clone)
		endpoint = server.Endpoint
		for _, args := range [][]string{{"plan"}, {"up", "--yes"}, {"destroy", "--yes"}, {"status"}, {"history"}} {
			require.Contains(t, clone.run(t, 1, args...).stderr, "connection refused")
		}
		require.Contains(t, clone.run(t, 1, "up", "--json").stdout, "connection refused")
		clone.run(t, 0, "validate")
		second.write(t, "bootstrap.yaml", clone.read(t, "bootstrap.yaml"))
		require.Regexp(t, "(?s)going by this folder's copy.*nobody", second.run(t, 1, "access", "revoke", "nobody").stderr)
		second.write(t, "bootstrap.yaml", "clusters: {"+clusters+"}")
		require.Contains(t, second.run(t, 1, "up", "--yes").stderr, "is a working copy of")
	})

	s.then("the lock covers a cluster that does not exist yet", func(t *testing.T) {
		clusters += ", db: {provider: digitalocean}"
		commit(t, second)
		reached, resume := make(chan struct{}), make(chan struct{})
		var once sync.Once
		front := server.Behind(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "db.age") {
				once.Do(func() { close(reached); <-resume })
			}
			store.ServeHTTP(w, r)
		})
		front.Start()
		proceed := sync.OnceFunc(func() { close(resume) })
		defer proceed()
		endpoint = front.URL
		commit(t, first)
		endpoint = server.Endpoint
		creating := first.command(t.Context(), "up", "--yes")
		require.NoError(t, creating.Start())
		<-reached
		require.Equal(t, 1, account.Tally().Creates, "the owner is in the bucket before the cloud is asked")
		require.Contains(t, second.run(t, 1, "up", "--yes").stderr, "for `up --yes`")
		require.Contains(t, second.run(t, 1, "up", "--yes", "--lock-timeout", "1ms").stderr, "is locked by")

		waiting := second.command(t.Context(), "up", "--yes", "--lock-timeout", "5m")
		said := &transcript{}
		waiting.Stderr = writerFunc(func(p []byte) (int, error) {
			if strings.Contains(string(p), "waiting for up to") {
				proceed()
			}
			return said.Write(p)
		})
		require.NoError(t, waiting.Run(), said)
		require.NoError(t, creating.Wait())
		require.Equal(t, 2, account.Tally().Creates)
	})

	s.then("a killed run is in the history, and its folder goes on at once", func(t *testing.T) {
		clusters += ", cache: {provider: digitalocean}"
		commit(t, first, second)
		first.killAt(t, func(e event) bool { return e.Step == "kubernetes" }, func() {}, "up", "--yes", "--only", "cache")
		first.run(t, 0, "up", "--yes")
		require.Equal(t, 3, account.Tally().Creates)
		require.Equal(t, []string{"up: failed", "up: succeeded", "up --yes: succeeded", "up --lock-timeout --yes: succeeded",
			"up --json --only --verbose --yes: unfinished", "up --yes: succeeded"}, second.history(t))
	})

	s.then("a colleague destroys what another has created", func(t *testing.T) {
		second.run(t, 0, "destroy", "--yes", "--only", "db")
		clusters = "web: {provider: digitalocean}"
		commit(t, first, second)
		said := first.run(t, 1, "plan").stderr
		require.Contains(t, said, "cluster cache in nyc1 is no longer in the file")
		require.NotContains(t, said, "cluster db")
		first.run(t, 0, "state", "forget", "cache", "--yes")
		second.run(t, 0, "plan")
	})

	s.then("other recipients need a confirmation, and an old checkout does not undo them", func(t *testing.T) {
		third, thirdKey := u.colleague(t)
		old := first.elsewhere(t)
		old.run(t, 2, "plan", "--out", "old.plan")
		recipients = firstKey + ", " + thirdKey
		commit(t, first, second, third)
		require.Contains(t, first.run(t, 2, "plan").stdout, secondKey)
		require.Contains(t, second.run(t, 1, "up", "--yes").stderr, "you could not open")
		first.run(t, 1, "up")
		first.run(t, 2, "plan", "--out", "new.plan")
		first.run(t, 0, "up", "--plan", "new.plan")
		require.Contains(t, old.run(t, 1, "up", "--plan", "old.plan", "--yes").stderr, "has got other recipients")
		require.Contains(t, old.run(t, 1, "up").stderr, "changes who can open")
		require.Contains(t, second.run(t, 1, "plan").stderr, "cannot open")
		third.run(t, 0, "plan")
		third.run(t, 0, "destroy", "--yes")
		require.NoDirExists(t, filepath.Join(third.dir, ".bootstrap/web"))
	})
	require.NotContains(t, u.said.String(), "AGE-SECRET-KEY-1")
	logs, _ := filepath.Glob(filepath.Join(first.dir, ".bootstrap/*/logs/*"))
	require.NotEmpty(t, logs)
	for _, log := range logs {
		text, err := os.ReadFile(log)
		require.NoError(t, err)
		require.NotContains(t, string(text), "AGE-SECRET-KEY-1")
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
