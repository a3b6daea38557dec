package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// A versionsReport is one cluster of `versions --json`.
type versionsReport struct {
	Name, State string
	Due         bool
	Components  []struct {
		Component, Installed, Newest, Source string
		Advisories                           []struct{ ID string }
	}
	Path []struct{ Component, From, To string }
}

func (u user) versions(t *testing.T, code int, args ...string) []versionsReport {
	t.Helper()
	var document struct{ Clusters []versionsReport }
	require.NoError(t, json.Unmarshal([]byte(u.run(t, code, append([]string{"versions", "--json"}, args...)...).stdout), &document))
	return document.Clusters
}

func environmentsAt(version, more string) string {
	return strings.ReplaceAll(fmt.Sprintf(`# All follow one version.
defaults:
  provider: digitalocean
  providers:
    digitalocean: {kubernetes_version: '%s'}  # raised by upgrade
environments:
  stage: {promotion_order: 1, clusters: {a: {%s}}}
  prod: {promotion_order: 2, clusters: {a: {}, free: {kubernetes_version: latest}}}
  late: {promotion_order: 3, continuous_delivery: false, clusters: {a: {}}}
`, version, more), "\n", "\r\n")
}

func TestUpgradeInACloud(t *testing.T) {
	api, s := kubetest.Start(t), steps{t}
	u, account := atDigitalOcean(t, api)
	u.write(t, "bootstrap.yaml", environmentsAt("1.32", ""))
	running := func() string {
		var all []string
		account.Do(func() {
			for _, name := range []string{"stage-a", "prod-a", "late-a"} {
				all = append(all, account.Named(name).Version[:4])
			}
		})
		return strings.Join(all, " ")
	}
	requireUntouched := func(t *testing.T, file string, run func()) {
		u.write(t, "bootstrap.yaml", file)
		before := account.Tally().Writes
		run()
		require.Equal(t, before, account.Tally().Writes)
		require.Equal(t, file, u.read(t, "bootstrap.yaml"))
	}

	s.then("versions reads the cloud", func(t *testing.T) {
		require.Equal(t, "absent", u.versions(t, 0, "--only", "stage")[0].State)
		u.run(t, 0, "up", "--yes", "--only", "stage,prod,late")
		found := u.versions(t, 2, "--only", "stage")[0]
		require.Equal(t, "[{kubernetes 1.32.10-do.1 1.36 cloud []}]", fmt.Sprint(found.Components))
		require.Len(t, found.Path, 4)
		require.Equal(t, "unknown", u.with(account.Dialect.WrongEnv...).versions(t, 1, "--only", "stage")[0].State)
	})

	s.then("nothing changes without a yes, or with a version that others share", func(t *testing.T) {
		requireUntouched(t, environmentsAt("1.32", ""), func() {
			said := u.run(t, 1, "upgrade")
			require.Regexp(t, `(?s)stage-a.*hop 4.*1\.35 to 1\.36.*prod-a.*prod-free: no changes`, said.stdout)
			require.Contains(t, said.stderr, "--yes")
			require.Equal(t, 1, strings.Count(u.atTerminal(t, "n", 1, "upgrade"), "Make these changes?"))
			require.Contains(t, u.run(t, 1, "upgrade", "--yes", "--only", "stage").stderr, "which is not selected")
			require.Contains(t, u.run(t, 1, "upgrade", "--yes", "--rancher-version", "2.15").stderr, "no selected cluster has a Rancher")
			require.Contains(t, u.run(t, 1, "upgrade", "--yes", "--kubernetes-version", "").stderr, "is not a version")
		})
	})

	s.then("a pending change does not ride along, and holds up later environments", func(t *testing.T) {
		requireUntouched(t, environmentsAt("1.32", "min_nodes: 3"), func() {
			said := u.run(t, 1, "upgrade", "--yes", "--json")
			require.Contains(t, said.stdout, "would ride along")
			require.Equal(t, map[string]string{"stage-a": "failed", "prod-a": "blocked", "prod-free": "converged", "late-a": "held"}, states(t, said))
		})
	})

	s.then("an unhealthy cluster is not upgraded", func(t *testing.T) {
		node := strings.Fields(u.kubectl(t, "kube_config_stage-a.yml", "get", "nodes", "-o", "name"))[0]
		api.Kubectl(t, "cordon", node)
		requireUntouched(t, environmentsAt("1.32", ""), func() { require.Contains(t, u.run(t, 1, "upgrade", "--yes").stderr, "cordoned") })
		api.Kubectl(t, "uncordon", node)
	})

	toThirtyFour := []string{"upgrade", "--yes", "--kubernetes-version", "1.34", "--only", "stage,prod-a,late"}
	s.then("a kill after the edit leaves the file one hop ahead", func(t *testing.T) {
		account.Do(func() { account.Latency = 300 * time.Millisecond })
		u.killAt(t, func(e event) bool { return e.Type == "applying" && e.Step == "" }, func() {}, toThirtyFour...)
		account.Do(func() { account.Latency = 0 })
		require.Equal(t, environmentsAt("1.33", ""), u.read(t, "bootstrap.yaml"))
		require.Equal(t, "1.32 1.32 1.32", running())
	})

	s.then("a change made after a kill in the middle of a hop does not ride along either", func(t *testing.T) {
		account.Do(func() { account.OperationTime = 3 * time.Second })
		u.killAt(t, func(e event) bool { return e.Type == "applying" && e.Part == "cloud" }, func() {
			require.Eventually(t, func() (begun bool) {
				account.Do(func() { begun = account.Named("stage-a").State == cloudsim.Updating })
				return begun
			}, time.Minute, 10*time.Millisecond)
		}, toThirtyFour...)
		account.Do(func() { account.OperationTime = 0 })
		require.Eventually(t, func() bool { return running() == "1.33 1.32 1.32" }, time.Minute, 50*time.Millisecond)
		requireUntouched(t, environmentsAt("1.33", "min_nodes: 3"), func() {
			require.Contains(t, u.run(t, 1, toThirtyFour...).stderr, "was cut off, this has changed")
		})
	})

	s.then("the same command finishes, one environment after the other", func(t *testing.T) {
		u.write(t, "bootstrap.yaml", environmentsAt("1.33", ""))
		require.Regexp(t, `(?s)stage-a: healthy, with Kubernetes 1\.34.*prod-a: upgrading.*prod-a: healthy.*late-a: upgrading`, u.run(t, 0, toThirtyFour...).stderr)
		require.Equal(t, "1.34 1.34 1.34", running())
		require.Equal(t, environmentsAt("1.34", ""), u.read(t, "bootstrap.yaml"))
		require.NoFileExists(t, filepath.Join(u.dir, ".bootstrap/stage-a/upgrade.json"))
	})

	s.then("one question covers all hops, and a held environment follows when it is named", func(t *testing.T) {
		require.Equal(t, 1, strings.Count(u.atTerminal(t, "y", 0, "upgrade"), "Make these changes?"))
		require.Equal(t, "1.36 1.36 1.34", running())
		u.run(t, 0, "upgrade", "--yes", "--only", "late")
		require.Equal(t, "1.36 1.36 1.36", running())
		require.Equal(t, environmentsAt("1.36", ""), u.read(t, "bootstrap.yaml"))
		u.run(t, 0, "plan", "--only", "stage,prod,late")
		requireUntouched(t, environmentsAt("1.36", ""), func() { u.run(t, 0, "upgrade") })
	})
}

func TestVersionsOfAnExistingCluster(t *testing.T) {
	api, repository, u := kubetest.Start(t), startChartRepository(t), newUser(t, nil)
	cluster := startFront(t, api)
	cluster.version.Store("v1.35.1")
	repository.publish(t, "rancher", "1.36", "2.14.3", "2.14.8")
	repository.publish(t, "rancher", "1.37", "2.15.4", "2.15.5-rc1")
	helm(t, "install", "rancher", filepath.Join(repository.dir, "rancher-2.14.3.tgz"),
		"--kubeconfig", api.Kubeconfig, "--namespace", "cattle-system", "--create-namespace")
	u.write(t, "own.pem", ownCertificate(t, "r.example.test"))
	configure := func(server, repository string) {
		u.write(t, "kubeconfig", fmt.Sprintf(`{current-context: c, clusters: [{name: c, cluster: {server: %q}}],
  contexts: [{name: c, context: {cluster: c, user: c}}], users: [{name: c, user: {}}]}`, server))
		u.write(t, "bootstrap.yaml", fmt.Sprintf(`{clusters: {mgmt: {kube_config: {path: kubeconfig},
  certificate: {cert_file: own.pem, key_file: own.pem, ca_file: own.pem},
  rancher: {hostname: r.example.test, ingress_class: nginx, repository: %q}}}}`, repository))
	}

	configure(cluster.url, repository.url)
	found := u.versions(t, 2)[0]
	require.Equal(t, "[{rancher 2.14.3 2.15.4}]", fmt.Sprint(found.Path), "2.14.8 needs a subscription")
	require.Equal(t, "{kubernetes v1.35.1   []}", fmt.Sprint(found.Components[0]))
	require.Equal(t, "CVE-2026-88804", found.Components[1].Advisories[0].ID)

	configure(cluster.url, repository.url+"/gone")
	offline := u.run(t, 2, "versions")
	require.Regexp(t, `(?s)Rancher +2\.14\.3 +2\.15\.3 \*.*marked \* are from the catalogue of 20\d\d-\d\d-\d\d, which is \d+ days old`, offline.stdout)
	require.Contains(t, offline.stderr, "the newest patch of rancher is not known")
	t.Log(offline.stdout)

	configure(repository.url, repository.url) // no API answers there
	require.Equal(t, "unknown", u.versions(t, 1)[0].State)
}

func TestUpgradeOfVersionsThatTheFileLeavesOut(t *testing.T) {
	api, repository := kubetest.Start(t), startChartRepository(t)
	u, _ := atDigitalOcean(t, api)
	repository.publish(t, "cert-manager", "1.40", "v1.19.2", "v1.20.9", "v1.21.3")
	file := fmt.Sprintf("{clusters: {edge: {provider: digitalocean, cert_manager: {repository: %q}, addons: [cert-manager]}}}", repository.url)
	u.write(t, "bootstrap.yaml", file)
	u.run(t, 0, "up", "--yes", "--kubernetes-version", "1.32", "--cert-manager-version", "1.19.2")

	// cert-manager 1.21 needs Kubernetes 1.33, and no more than that.
	require.Regexp(t, `(?s)v1\.19\.2 to v1\.20\.9.*to 1\.33.*v1\.20\.9 to v1\.21\.3`,
		u.run(t, 0, "upgrade", "--yes", "--cert-manager-version", "1.21").stdout)
	require.Equal(t, "[{kubernetes 1.33.6-do.0 1.36 cloud []} {cert_manager v1.21.3 v1.21.3 publisher []}]", fmt.Sprint(u.versions(t, 2)[0].Components))
	require.Equal(t, file, u.read(t, "bootstrap.yaml"))
	u.run(t, 0, "plan")
}
