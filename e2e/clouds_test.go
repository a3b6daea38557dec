package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/ack"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/aks"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/digitalocean"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/eks"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/gke"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/linode"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/oracle"
	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim/scaleway"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// TestEveryCloudInOneFile runs the binary against clouds that are slow, rate-limit, list late, and lose the reply to a create.
func TestEveryCloudInOneFile(t *testing.T) {
	api := kubetest.Start(t)
	sim := cloudsim.Start(t, cloudsim.Options{Servers: []*kubetest.Server{api}})
	standIns := map[string]cloudsim.StandIn{"gke": gke.StandIn, "ack": ack.StandIn, "digitalocean": digitalocean.StandIn,
		"linode": linode.StandIn, "eks": eks.StandIn, "aks": aks.StandIn, "scaleway": scaleway.StandIn, "oracle": oracle.StandIn}
	keys := map[string]string{"ack": "location: cn-beijing", "eks": "eks: {subnets: [subnet-0a, subnet-0b]}",
		"oracle": "location: eu-frankfurt-1\n        oracle: {" + oracle.NetworkKeys + "}"}
	const tokenLife = 4 * time.Second
	accounts, file := map[string]*cloudsim.Account{}, "environments:\n  all:\n    clusters:\n"
	for _, name := range registry.Names(registry.Clouds()) {
		account := sim.Open(standIns[name])
		account.Do(func() {
			account.Latency, account.ThrottleEvery, account.LoseCreates, account.ListLag = 20*time.Millisecond, 11, 1, time.Second
		})
		accounts[name] = account
		file += fmt.Sprintf("      %[1]s:\n        provider: %[1]s\n        %s\n", name, keys[name]) +
			`        addons: [{id: web, use: helm, with: {chart: ./web, namespace: "${cluster.name}", values: {at: "${cluster.provider}"}}}]` + "\n"
	}
	u, s := newUser(t, nil).with(sim.Env()...), steps{t}
	u.write(t, "bootstrap.yaml", file)
	u.write(t, "web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")
	u.write(t, "web/templates/values.yaml", valuesChart)
	each := func(check func(name string, account *cloudsim.Account)) {
		for name, account := range accounts {
			check(name, account)
		}
	}

	s.then("check and plan change nothing", func(t *testing.T) {
		u.run(t, 0, "check")
		require.Equal(t, len(accounts), strings.Count(u.run(t, 2, "plan").stdout, "+ pool x86: 2 × "))
		each(func(name string, account *cloudsim.Account) { require.Zero(t, account.Tally().Writes, name) })
	})

	s.then("one up creates each once, with its add-on", func(t *testing.T) {
		u.run(t, 0, "up", "--yes")
		each(func(name string, account *cloudsim.Account) {
			require.Equal(t, 1, account.Tally().Creates, name)
			require.JSONEq(t, `{"at": "`+name+`"}`, api.Kubectl(t, "-n", "all-"+name, "get", "configmap", "web", "-o", "jsonpath={.data.values}"))
		})
		u.run(t, 0, "plan")
		require.Equal(t, 2*len(accounts), strings.Count(u.run(t, 0, "status").stdout, "  Ready,"))
	})

	s.then("the kubeconfigs outlive the tokens", func(t *testing.T) {
		each(func(_ string, account *cloudsim.Account) {
			account.Do(func() { account.ThrottleEvery, account.TokenLife = 0, tokenLife })
		})
		kubeconfigs, err := filepath.Glob(filepath.Join(u.dir, "kube_config_*"))
		require.NoError(t, err)
		for _, path := range kubeconfigs {
			require.NoError(t, os.Remove(path))
		}
		u.run(t, 0, "up")
		time.Sleep(tokenLife)
		each(func(name string, account *cloudsim.Account) {
			account.Do(func() { account.TokenLife = time.Hour })
			if name == "eks" || name == "oracle" { // their tokens are not issued, so the longer life would revive one that was written down
				require.NotContains(t, u.read(t, "kube_config_all-"+name+".yml"), "token")
			}
			require.Equal(t, 2, strings.Count(u.kubectl(t, "kube_config_all-"+name+".yml", "get", "nodes"), " Ready "), name)
		})
	})

	s.then("no secret is printed or logged", func(t *testing.T) {
		bundle := u.supportBundle(t)
		require.Empty(t, bundle.Errors())
		said := u.said.String() + bundle.Under("")
		require.NoError(t, filepath.WalkDir(filepath.Join(u.dir, ".bootstrap"), func(path string, _ fs.DirEntry, err error) error {
			text, _ := os.ReadFile(path) // a folder has none
			said += string(text)
			return err
		}))
		each(func(name string, account *cloudsim.Account) {
			require.NotEmpty(t, account.Dialect.Secrets, name)
			for _, secret := range account.Dialect.Secrets {
				require.NotContains(t, said, secret, name)
			}
			account.Do(func() { require.NotContains(t, said, account.Named("all-"+name).LastingToken(), name) })
		})
	})

	s.then("destroy leaves nothing", func(t *testing.T) {
		u.run(t, 0, "destroy", "--yes", "--only", "all")
		each(func(name string, account *cloudsim.Account) {
			account.Do(func() {
				require.Empty(t, account.Clusters(), name)
				require.Empty(t, account.Others, name)
			})
		})
	})
}
