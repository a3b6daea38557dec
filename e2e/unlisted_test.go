package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestEntriesThatLeaveTheFile(t *testing.T) {
	u, account := atDigitalOcean(t, kubetest.Start(t))
	s := steps{t}
	listing := func(names ...string) string {
		text := "clusters:\n"
		for _, name := range names {
			text += "  " + name + ": {provider: digitalocean}\n"
		}
		return text
	}
	running := func() []string { return slices.Sorted(maps.Keys(locations(account))) }
	u.write(t, "bootstrap.yaml", listing("web", "db"))
	u.run(t, 0, "up", "--yes")

	s.then("up leaves the user's own kubeconfig entries", func(t *testing.T) {
		u.kubectl(t, "kube_config_db.yml", "config", "set-context", "mine", "--cluster=other", "--user=me")
		u.kubectl(t, "kube_config_db.yml", "config", "set-context", "db", "--namespace=shop")
		u.run(t, 0, "plan")
		u.kubectl(t, "kube_config_db.yml", "config", "delete-user", "db")
		u.run(t, 0, "up")
		require.Equal(t, "db\nmine\n", u.kubectl(t, "kube_config_db.yml", "config", "get-contexts", "-o", "name"))
		require.Contains(t, u.kubectl(t, "kube_config_db.yml", "get", "nodes"), " Ready ")
	})

	s.then("a rename makes no second cluster", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", listing("shop", "db"))
		for _, args := range [][]string{{"plan"}, {"up", "--yes"}, {"up", "--yes", "--only", "shop"}, {"destroy", "--yes", "--only", "web"}} {
			said := u.run(t, 1, args...).stderr
			require.Regexp(t, "cluster web in nyc1 is no longer in the file, but still runs in .* and is billed", said)
			require.Contains(t, said, "bootstrap destroy --unlisted web")
		}
		require.Equal(t, map[string]string{"shop": "failed", "db": "converged", "web": "unlisted"},
			states(t, u.run(t, 1, "up", "--yes", "--json")))
		require.Contains(t, u.run(t, 0, "up", "--only", "db").stderr, "warning: digitalocean cluster web")
		require.Equal(t, []string{"db", "web"}, running())
	})

	s.then("nor does moving the state along", func(t *testing.T) {
		web, shop := filepath.Join(u.dir, ".bootstrap/web"), filepath.Join(u.dir, ".bootstrap/shop")
		require.NoError(t, os.RemoveAll(shop))
		require.NoError(t, os.Rename(web, shop))
		require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "is the state of the cluster web")
		require.NoError(t, os.Rename(shop, web))
	})

	s.then("the cluster can be kept", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", listing("db")+"  web: {create: false}\n")
		u.run(t, 0, "plan")
		u.write(t, "bootstrap.yaml", listing("db")+"environments: {prod: {clusters: {shop: {provider: digitalocean, name: web, node_size: M}}}}\n")
		u.run(t, 0, "up", "--yes")
		require.Equal(t, 2, account.Tally().Creates)
	})

	s.then("another file may list it", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", listing("db"))
		u.write(t, "other.yaml", listing("web"))
		u.run(t, 1, "plan")
		u.run(t, 0, "up", "--yes", "-f", "other.yaml")
		u.run(t, 0, "plan")
		require.Contains(t, u.run(t, 1, "destroy", "--yes", "--unlisted", "web").stderr, "no unlisted cloud cluster")
		u.write(t, "other.yaml", listing())
		require.Contains(t, u.run(t, 1, "plan").stderr, "cluster web in nyc1")
		require.Contains(t, u.run(t, 1, "plan", "-f", "other.yaml").stderr, "cluster web in nyc1")
	})

	s.then("it can be forgotten, and taken back", func(t *testing.T) {
		require.Contains(t, u.run(t, 1, "state", "forget", "web").stderr, "--yes")
		u.run(t, 0, "state", "forget", "web", "--yes")
		u.run(t, 0, "plan")
		require.Equal(t, []string{"db", "web"}, running())

		u.write(t, "other.yaml", listing("web"))
		require.Contains(t, u.run(t, 1, "destroy", "--yes", "-f", "other.yaml").stderr, "state pull")
		require.Contains(t, u.run(t, 0, "status", "-f", "other.yaml").stdout, "Ready")
		u.run(t, 0, "state", "pull", "-f", "other.yaml")
		u.run(t, 0, "plan")
	})

	s.then("or destroyed, even if the file lists nothing", func(t *testing.T) {
		u.write(t, "other.yaml", listing())
		u.run(t, 1, "destroy", "--unlisted", "web", "-f", "other.yaml")
		u.run(t, 1, "destroy", "--yes", "--unlisted", "", "-f", "other.yaml")
		u.run(t, 0, "destroy", "--yes", "--unlisted", "web", "-f", "other.yaml")
		require.Equal(t, []string{"db"}, running())
		require.NoFileExists(t, filepath.Join(u.dir, "kube_config_web.yml"))
	})

	const training = "clusters: {training: {provider: digitalocean, count: 2, output_dir: out}}\n"
	s.then("one that a colleague has destroyed holds nothing up", func(t *testing.T) {
		u.elsewhere(t).run(t, 0, "destroy", "--yes")
		u.write(t, "bootstrap.yaml", training)
		require.Contains(t, u.run(t, 0, "up", "--yes").stderr, "db is gone from the file and from its cloud")
		u.run(t, 0, "destroy", "--yes", "--unlisted", "db")
		require.Equal(t, "mine\n", u.kubectl(t, "kube_config_db.yml", "config", "get-contexts", "-o", "name"))
		require.NotContains(t, u.read(t, "kube_config_db.yml"), "credential")
		require.NoDirExists(t, filepath.Join(u.dir, ".bootstrap/db"))
	})

	s.then("a lower count in a fresh clone names what is left over", func(t *testing.T) {
		clone := u.elsewhere(t)
		require.NoError(t, os.RemoveAll(filepath.Join(clone.dir, ".bootstrap")))
		clone.write(t, "bootstrap.yaml", strings.Replace(training, "2", "1", 1))
		require.Contains(t, clone.run(t, 1, "up", "--yes").stderr, "training-102 in nyc1 is beyond the fleet's count")
	})

	s.then("a fleet is named and destroyed as one", func(t *testing.T) {
		mainTF := u.read(t, "out/main.tf")
		for _, file := range []string{strings.Replace(training, "training", "class", 1), listing("training")} {
			u.write(t, "bootstrap.yaml", file)
			require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "fleet training (training-101 in nyc1, training-102 in nyc1)")
		}
		require.Equal(t, mainTF, u.read(t, "out/main.tf"))
		require.Equal(t, []string{"training-101", "training-102"}, running())

		u.run(t, 0, "destroy", "--yes", "--unlisted", "training")
		require.Empty(t, running())
		require.NoFileExists(t, filepath.Join(u.dir, "out/main.tf"))
		require.NoFileExists(t, filepath.Join(u.dir, "out/kubeconfig.101"))
		u.run(t, 2, "plan")
	})
}
