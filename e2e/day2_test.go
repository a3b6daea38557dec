//go:build slow

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// versions are the cluster's keys for them. One that is empty is left to what the cluster has.
func (k engine) versions(kubernetes, certManager, rancher string) string {
	return fmt.Sprintf("provider: %s, kubernetes_version: %q, cert_manager: {version: %q}, rancher: {version: %q}", k.provider, kubernetes, certManager, rancher)
}

func (u user) configure(t *testing.T, versions string, nodes ...*lab.Machine) {
	var list []string
	for _, node := range nodes {
		list = append(list, node.Address)
	}
	u.write(t, "bootstrap.yaml", fmt.Sprintf("{version: 1, clusters: {mgmt: {nodes: [%s], ssh: {key_path: %s, proxy_jump: [%s]}, certificate: {dns_names: [r.example.test]}, %s}}}\n",
		strings.Join(list, ", "), u.lab.KeyPath, u.lab.Jump.Address, versions))
}

func says(text string) func(event) bool {
	return func(e event) bool { return strings.Contains(e.Message, text) }
}

func nodeVersions(t *testing.T, on *lab.Machine) string {
	return asUser(t, on, `kubectl get nodes -o 'jsonpath={range .items[*]}{.metadata.name}={.status.nodeInfo.kubeletVersion}{.spec.unschedulable} {end}'`)
}

func (k engine) requireMembers(t *testing.T, version string, nodes ...*lab.Machine) {
	t.Helper()
	var want []string
	for _, node := range nodes {
		want = append(want, node.Address+"="+version)
	}
	require.ElementsMatch(t, want, strings.Fields(nodeVersions(t, nodes[0])))
	require.Equal(t, len(nodes), strings.Count(nodes[0].MustRun(t, k.etcdctl+" member list"), "started"))
	require.Equal(t, fmt.Sprint(len(nodes)), asUser(t, nodes[0], "kubectl -n cattle-system get deployment rancher -o jsonpath={.status.readyReplicas}"))
}

func TestDayTwoOnRKE1(t *testing.T) { dayTwo(t, rke) }

func TestDayTwoOnRKE2(t *testing.T) { dayTwo(t, rke2) }

// The years after the install, on one cluster that moves across six machines.
func dayTwo(t *testing.T, k engine) {
	const addon = ", addons: [{id: note, use: manifest, with: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}]}}]"
	newest := k.versions(k.current.given, k.certManager[1], k.rancher[2])
	// current is the file from the fourth step on. careless is one that lacks its add-on and has another setting.
	current, careless := newest+k.storedSetting+addon, newest+k.otherSetting
	running := func(rancher, certManager string) string {
		return `(?s)rancher ` + rancher + `.*cert-manager ` + certManager
	}
	u := start(t, lab.Options{Nodes: 6})
	l, s := u.lab, steps{t}
	a, b, c, d, e, f := l.Nodes[0], l.Nodes[1], l.Nodes[2], l.Nodes[3], l.Nodes[4], l.Nodes[5]
	const readSecret = "kubectl get secret kept -o 'go-template={{base64decode .data.word}}'"
	requireNothingRodeAlong := func(t *testing.T, nodes ...*lab.Machine) {
		asUser(t, nodes[0], "kubectl get configmap note")
		for _, node := range nodes {
			require.NotContains(t, node.MustRun(t, "ps -ww -eo args"), otherArgument)
		}
	}

	s.then("01 an older cluster keeps its versions when the defaults are newer", func(t *testing.T) {
		u.configure(t, k.versions(k.old.given, k.certManager[0], k.rancher[0]), a, b, c)
		u.run(t, 0, "up")
		k.requireMembers(t, k.old.kubelet, a, b, c)
		asUser(t, a, "kubectl create secret generic kept --from-literal word=survivor")
		u.configure(t, k.versions("", "", ""), a, c, b)
		u.run(t, 0, "plan")
	})

	s.then("01 a version that was only asked for is not remembered", func(t *testing.T) {
		u.configure(t, k.versions("", "", k.rancher[1]), a, b, c)
		u.run(t, 0, "up", "--until", "checks")
		require.NotContains(t, u.read(t, ".bootstrap/mgmt/versions.json"), k.rancher[1])
		u.write(t, ".bootstrap/mgmt/versions.json", fmt.Sprintf(`{"kubernetes": %q, "rancher": %q}`, k.current.name, k.rancher[1]))
		u.configure(t, k.versions("", "", ""), a, b, c)
		u.run(t, 0, "plan")
	})

	s.then("01 a fresh clone says what is there, and destroys nothing", func(t *testing.T) {
		clone := newUser(t, l)
		clone.write(t, "bootstrap.yaml", u.read(t, "bootstrap.yaml"))
		for _, command := range [][]string{{"status"}, {"destroy", "--yes"}, {"backup"}} {
			require.Regexp(t, `(?s)a cluster of RKE2? is on `+a.Address+`.*bootstrap state pull`, clone.run(t, 1, command...).stderr)
		}
	})

	s.then("02 Rancher goes first, and a value set by hand is shown", func(t *testing.T) {
		u.configure(t, newest, a, b, c)
		require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "Upgrade Rancher first")
		require.Contains(t, u.run(t, 1, "certs", "rotate", "--yes").stderr, "upgrade in a run of its own")
		asUser(t, a, "helm -n cattle-system upgrade rancher rancher --repo https://releases.rancher.com/server-charts/stable --version "+k.rancher[0]+" --reuse-values --set auditLog.maxAge=9")
		u.configure(t, k.versions("", "", k.rancher[1]), a, b, c)
		require.Regexp(t, `(?s)auditLog\.maxAge: 9.*set by hand`, u.run(t, 2, "plan").stdout)
		u.requireBackup(t, u.run(t, 0, "up", "--yes"), "upgrade")
		require.Regexp(t, running(k.rancher[1], k.certManager[0]), u.healthyStatus(t))
	})

	s.then("03 Kubernetes is upgraded, though killed half way, and the API answers throughout", func(t *testing.T) {
		stale := u.elsewhere(t)
		u.configure(t, k.versions(k.current.given, "", ""), a, b, c)
		require.Contains(t, u.run(t, 2, "plan").stdout, k.old.name+" to "+k.current.name)
		failures := k.watchAPI(t, a, a, b, c)
		u.killAt(t, says(k.upgrading+b.Address), func() {}, "up", "--yes")
		require.Regexp(t, fmt.Sprintf(`=\Q%s\E.*=\Q%s\E.*=\Q%[2]s\E`, k.current.kubelet, k.old.kubelet), nodeVersions(t, a), "one node at a time")
		u.run(t, 0, "up")
		require.Empty(t, failures())
		k.requireMembers(t, k.current.kubelet, a, b, c)
		require.Contains(t, k.drains(t, u, a), c.Address)
		backups, err := filepath.Glob(filepath.Join(u.dir, ".bootstrap/mgmt/backups/*before-change*"))
		require.NoError(t, err)
		require.Len(t, backups, 1)
		require.Contains(t, u.run(t, 0, "backup", "verify", backups[0]).stdout, k.old.name)
		require.Contains(t, stale.run(t, 0, "up").stderr, "was behind the cluster", "a colleague's folder takes up the new version, and asks nothing")
		u.configure(t, k.versions(k.old.given, "", ""), a, b, c)
		require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "downgrade")
	})

	s.then("04 cert-manager is upgraded before Rancher", func(t *testing.T) {
		u.configure(t, newest, a, b, c)
		require.Regexp(t, `(?s)cert-manager: done.*rancher: update release`, u.run(t, 0, "up", "--yes").stderr)
		require.Regexp(t, running(k.rancher[2], k.certManager[1]), u.healthyStatus(t))
	})

	s.then("04 a new node is added, and only it is prepared", func(t *testing.T) {
		stale := u.elsewhere(t)
		u.configure(t, current, a, d, b, c)
		plan := u.run(t, 2, "plan").stdout
		require.Contains(t, plan, k.joining)
		require.Equal(t, 1, strings.Count(plan, "  "+k.firstPreparation+" on "))
		u.run(t, 0, "up", "--yes")
		k.requireMembers(t, k.current.kubelet, a, b, c, d)
		require.Contains(t, stale.run(t, 1, "up", "--yes").stderr, "("+d.Address+") is in the cluster and not in the configuration")
		require.Contains(t, stale.run(t, 1, "destroy", "--yes").stderr, d.Address+", which this folder's configuration has never listed")
		if k.storedSetting != "" {
			stale.configure(t, newest, a, d, b, c)
			require.Contains(t, stale.run(t, 2, "plan").stdout, "event-ttl", "an older file's reversal is in the plan")
		}
	})

	s.then("05 a node that only refuses the login is not taken for dead", func(t *testing.T) {
		const keys = "/home/" + lab.User + "/.ssh/authorized_keys"
		a.MustRun(t, "mv "+keys+" "+keys+".off")
		u.configure(t, current, b, c, d)
		require.Contains(t, u.run(t, 1, "node", "remove", a.Address, "--yes").stderr, a.Address+" is alive")
		require.Contains(t, u.run(t, 1, "destroy", "--yes").stderr, a.Address+" is alive")
		a.MustRun(t, "mv "+keys+".off "+keys)
		k.requireMembers(t, k.current.kubelet, a, b, c, d)
	})

	s.then("05 the first node dies and is removed, and nothing that would lose quorum is", func(t *testing.T) {
		stale := u.elsewhere(t)
		a.MustRun(t, "ip link set eth0 down; "+k.stopAll)
		u.configure(t, current, d, a, b, c)
		u.requireProblems(t, "node "+a.Address+" is down")
		u.configure(t, current, b, c, d)
		require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "bootstrap node remove "+a.Address)
		b.MustRun(t, k.pauseEtcd)
		require.Contains(t, u.run(t, 1, "node", "remove", c.Address, "--yes").stderr, "no quorum")
		b.MustRun(t, k.resumeEtcd)
		require.Eventually(t, func() bool { _, err := b.Run(k.etcdctl + " endpoint health"); return err == nil }, time.Minute, time.Second)
		require.Contains(t, u.run(t, 1, "node", "remove", a.Address).stderr, "3 members stay, 3 of them healthy")
		u.configure(t, careless, b, c, d)
		u.requireBackup(t, u.run(t, 0, "node", "remove", a.Address, "--yes"), "removal")
		k.requireMembers(t, k.current.kubelet, b, c, d)
		require.NotContains(t, u.read(t, "kube_config_mgmt.yml"), a.Address)
		require.Contains(t, u.read(t, "kube_config_mgmt.yml"), "name: mgmt-"+d.Address)
		requireNothingRodeAlong(t, b, c, d)
		u.configure(t, current, b, c, d)
		u.run(t, 0, "plan")
		stale.configure(t, current, b, c, d)
		require.NotContains(t, stale.healthyStatus(t), a.Address)
	})

	s.then("06 a member that is lost during the drain stops a removal", func(t *testing.T) {
		u.configure(t, current, c, d, e)
		said := u.runPast(t, 1, says("draining"), func() { d.MustRun(t, k.pauseEtcd) }, "node", "replace", b.Address, "--yes")
		d.MustRun(t, k.resumeEtcd)
		require.Contains(t, said, "no quorum")
		require.Eventually(t, func() bool { _, err := d.Run(k.etcdctl + " endpoint health"); return err == nil }, time.Minute, time.Second)
		require.Equal(t, 3, strings.Count(c.MustRun(t, k.etcdctl+" member list"), "started"))
	})

	s.then("06 a live node is replaced", func(t *testing.T) {
		u.configure(t, careless, c, d, e)
		u.killAt(t, says("taking it out of etcd"), func() {
			require.Eventually(t, func() bool {
				return strings.Count(c.MustRun(t, k.etcdctl+" member list || true"), "started") == 2
			}, time.Minute, 100*time.Millisecond)
		}, "node", "replace", b.Address, "--yes")
		u.run(t, 0, "node", "replace", b.Address, "--yes")
		k.requireMembers(t, k.current.kubelet, c, d, e)
		require.Empty(t, b.MustRun(t, k.remains))
		require.NotContains(t, b.MustRun(t, "cat /home/"+lab.User+"/.kube/config || true"), "client-key-data")
		requireNothingRodeAlong(t, c, d, e)
		u.configure(t, current, c, d, e)
	})

	s.then("07 a colleague pulls the state and has an empty plan", func(t *testing.T) {
		colleague := newUser(t, l)
		key := filepath.Join(colleague.dir, "key")
		require.NoError(t, l.Laptop(t.Context(), "ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", key).Run())
		for _, m := range []*lab.Machine{l.Jump, c, d, e} {
			m.MustRun(t, "echo '"+colleague.read(t, "key.pub")+"' >>/home/"+lab.User+"/.ssh/authorized_keys")
		}
		colleague.write(t, "bootstrap.yaml", strings.Replace(u.read(t, "bootstrap.yaml"), l.KeyPath, key, 1))
		require.Contains(t, colleague.run(t, 1, "plan").stderr, "bootstrap state pull")
		colleague.run(t, 0, "state", "pull")
		colleague.run(t, 0, "plan")
		require.Equal(t, u.output(t, "admin-password"), colleague.output(t, "admin-password"))
		require.Equal(t, u.output(t, "ca"), colleague.output(t, "ca"))
		require.Equal(t, 1, strings.Count(colleague.read(t, ".bootstrap/mgmt/authority.pem"), "BEGIN PRIVATE KEY"), "the root's key is not recovered")
		require.NotContains(t, colleague.read(t, ".bootstrap/mgmt/"+k.stateFile), os.TempDir())
		// From here on the cluster is run without the root's key.
		u.write(t, ".bootstrap/mgmt/authority.pem", colleague.read(t, ".bootstrap/mgmt/authority.pem"))
	})

	s.then("08 expired certificates are rotated", func(t *testing.T) {
		listed := func() (all struct {
			Certificates []struct {
				Name, Node string
				Expires    time.Time
			}
		}) {
			require.NoError(t, json.Unmarshal([]byte(u.run(t, 0, "certs", "--json").stdout), &all))
			return all
		}
		before, ca := listed(), c.MustRun(t, k.printCA)
		k.endCertificates(u, t, time.Now().AddDate(0, 0, 10), c, d, e)
		require.Contains(t, u.run(t, 2, "plan").stderr, "run `bootstrap certs rotate`")
		k.endCertificates(u, t, time.Now().Add(-time.Second), c, d, e)
		require.Regexp(t, `etcd +`+d.Address+` .*EXPIRED`, u.run(t, 0, "certs").stdout)
		require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "Run `bootstrap certs rotate`")
		colleague := newUser(t, l)
		colleague.write(t, "bootstrap.yaml", u.read(t, "bootstrap.yaml"))
		require.Contains(t, colleague.run(t, 0, "state", "pull").stderr, k.pullWithoutAPI, "the API is down")
		require.Contains(t, u.run(t, 1, "certs", "rotate").stderr, "the API is away for a short while")
		u.configure(t, careless, c, d, e)
		rotated := u.run(t, 0, "certs", "rotate", "--yes")
		requireRenewed := func() {
			for i, after := range listed().Certificates {
				require.True(t, after.Node == "" || after.Expires.After(before.Certificates[i].Expires), "%+v", after)
			}
		}
		u.requireBackup(t, rotated, "rotation")
		require.NotContains(t, rotated.stdout, "no changes")
		requireNothingRodeAlong(t, c, d, e)
		u.configure(t, current, c, d, e)
		requireRenewed()
		// The colleague's state is from before the rotation. Their run must not bring its certificates back.
		colleague.write(t, ".bootstrap/mgmt/authority.pem", u.read(t, ".bootstrap/mgmt/authority.pem")) // their pull had no API
		renewed := c.MustRun(t, k.startTimes)
		colleague.run(t, 0, "up", "--yes")
		require.Equal(t, renewed, c.MustRun(t, k.startTimes))
		requireRenewed()
		require.Equal(t, ca, c.MustRun(t, k.printCA))
		u.tunnel(t)
		out, err := l.Laptop(t.Context(), "kubectl", "--kubeconfig", filepath.Join(u.dir, "kube_config_mgmt.yml"), "--cache-dir", t.TempDir(), "--context", "mgmt-tunnel", "get", "secret", "kept").CombinedOutput()
		require.NoError(t, err, "%s", out)
	})

	s.then("09 cleaning up after a restore drill leaves the original alone", func(t *testing.T) {
		drill := newUser(t, l)
		drill.configure(t, newest, f)
		drill.write(t, "bootstrap.yaml", strings.Replace(drill.read(t, "bootstrap.yaml"), "mgmt", "drill", 1))
		u.run(t, 0, "backup", filepath.Join(drill.dir, "mgmt.age"))
		drill.killAt(t, func(e event) bool { return e.Step == "restore" }, func() {}, "restore", "mgmt.age", "--yes")
		f.MustRun(t, "mkdir -p "+k.transfer+" && touch "+k.transfer+"/etcd.db") // as after a kill a moment later
		drill.run(t, 0, "destroy", "--yes")
		f.MustRun(t, "test ! -e "+k.transfer)
		// Earlier releases left the original's state behind.
		drill.write(t, ".bootstrap/drill/"+k.stateFile, u.read(t, ".bootstrap/mgmt/"+k.stateFile))
		for _, command := range [][]string{{"destroy", "--yes"}, {"node", "remove", c.Address, "--yes"}, {"certs", "rotate", "--yes"}} {
			require.Contains(t, drill.run(t, 1, command...).stderr, "the configuration lists none of these")
		}
		require.Equal(t, "survivor", asUser(t, c, readSecret))
		k.requireMembers(t, k.current.kubelet, c, d, e)
	})

	s.then("09 it is backed up and destroyed", func(t *testing.T) {
		identity, err := age.GenerateX25519Identity()
		require.NoError(t, err)
		u.write(t, "age.key", identity.String())
		u.write(t, "before", u.output(t, "admin-password")+u.output(t, "ca"))
		u.run(t, 0, "backup", "mgmt.age", "--recipient", identity.Recipient().String())
		u.run(t, 0, "backup", "verify", "mgmt.age", "--identity", "age.key")
		sealed := u.read(t, "mgmt.age")
		u.write(t, "cut.age", sealed[:len(sealed)-100])
		require.Contains(t, u.run(t, 1, "restore", "cut.age", "--identity", "age.key", "--yes").stderr, "is damaged")
		require.Regexp(t, `(?s)Kubernetes on `+e.Address+`.*--yes`, u.run(t, 1, "destroy").stderr)
		require.Equal(t, "survivor", asUser(t, c, readSecret))

		u.configure(t, current, c, d, e)
		u.write(t, "kube_config_mgmt.yml", strings.Replace(u.read(t, "kube_config_mgmt.yml"), "users:\n", "users:\n- {name: mine, user: {token: mine}}\n", 1))
		stale := u.elsewhere(t)
		u.run(t, 0, "destroy", "--yes")
		require.Contains(t, stale.run(t, 1, "status").stderr, "is on none of the listed machines")
		require.NoDirExists(t, filepath.Join(u.dir, ".bootstrap/mgmt"))
		require.Contains(t, u.read(t, "kube_config_mgmt.yml"), "token: mine")
		require.NotContains(t, u.read(t, "kube_config_mgmt.yml"), "client-key-data")
		for _, node := range []*lab.Machine{c, d, e} {
			require.Empty(t, node.MustRun(t, k.remains))
			require.NotContains(t, node.MustRun(t, "cat /home/"+lab.User+"/.kube/config || true"), "client-key-data")
		}
	})

	s.then("10 it is restored on other addresses, though killed, after an up that made another CA, and without an add-on's files", func(t *testing.T) {
		u.configure(t, current, f, b, c)
		u.run(t, 0, "up", "--until", "certificate")
		readable := u.read(t, "bootstrap.yaml")
		u.write(t, "bootstrap.yaml", strings.Replace(readable, "[r.example.test]", "[r.example.test, new.example.test]", 1))
		require.Contains(t, u.run(t, 1, "restore", "mgmt.age", "--identity", "age.key", "--yes").stderr, "cannot sign for new.example.test")
		const lost = "{id: web, use: helm, with: {chart: ./lost}}, {id: db, use: helm, with: {chart: ./db, values: {password: env::UNSET}}}, "
		u.write(t, "bootstrap.yaml", strings.Replace(readable, "addons: [", "addons: ["+lost, 1))
		u.killAt(t, says("restoring etcd's data"), func() {}, "restore", "mgmt.age", "--identity", "age.key", "--yes")
		sound := u.elsewhere(t)
		sound.write(t, "bootstrap.yaml", readable)
		require.Contains(t, sound.run(t, 1, "up", "--yes").stderr, "a restore has begun")
		require.Regexp(t, `(?s)web is skipped.*db is skipped`, u.run(t, 0, "restore", "mgmt.age", "--identity", "age.key", "--yes").stderr)
		u.write(t, "bootstrap.yaml", readable)
		u.run(t, 0, "plan")
		require.Equal(t, "survivor", asUser(t, f, readSecret))
		k.requireMembers(t, k.current.kubelet, f, b, c)
		require.Equal(t, u.read(t, "before"), u.output(t, "admin-password")+u.output(t, "ca"))
		u.tunnel(t)
		u.browser(t, "r.example.test").requireLogin(t, u.output(t, "admin-password"))
	})

	s.then("11 a worker joins and no service restarts", func(t *testing.T) {
		before := f.MustRun(t, k.startTimes)
		granted := u.run(t, 0, "access", "grant", "leaver", "--role", "view").stdout
		require.Contains(t, granted, "server: https://"+f.Address+":6443")
		require.NotContains(t, granted, "client-key-data")
		u.run(t, 0, "backup", "three.age")
		u.run(t, 0, "access", "revoke", "leaver")
		u.write(t, "bootstrap.yaml", strings.Replace(u.read(t, "bootstrap.yaml"), c.Address+"]", c.Address+", {address: "+d.Address+", name: w1, roles: [worker]}]", 1))
		u.run(t, 0, "up", "--yes")
		require.Contains(t, nodeVersions(t, f), "w1="+k.current.kubelet)
		require.Equal(t, before, f.MustRun(t, k.startTimes))
		require.NotRegexp(t, `ca[-.]key`, d.MustRun(t, k.listKeys))
	})

	s.then("11 a restore over the cluster backs it up, and names the worker that it leaves out, which can then be wiped", func(t *testing.T) {
		u.configure(t, current, f, b, c)
		require.Regexp(t, `(?s)node w1.*bootstrap node reset w1`, u.run(t, 1, "restore", "three.age").stderr)
		restored := u.run(t, 0, "restore", "three.age", "--yes")
		u.requireBackup(t, restored, "restore")
		require.Contains(t, restored.stderr, "grant to leaver is revoked")
		require.NotContains(t, u.run(t, 0, "access", "list").stdout, "leaver")
		require.Contains(t, u.run(t, 1, "node", "reset", b.Address, "--yes").stderr, "belongs to this cluster")
		u.run(t, 0, "node", "reset", "w1", "--yes")
		require.Empty(t, d.MustRun(t, k.remains))
		k.requireMembers(t, k.current.kubelet, f, b, c)
		u.run(t, 0, "plan")
	})

	s.then("12 destroy tolerates a machine that is gone, and then keeps the keys aside", func(t *testing.T) {
		b.MustRun(t, "ip link set eth0 down; "+k.stopAll)
		require.Contains(t, u.run(t, 0, "destroy", "--yes").stderr, b.Address+" is left as it is")
		kept, err := filepath.Glob(filepath.Join(u.dir, ".bootstrap/mgmt.destroyed-*", k.stateFile))
		require.NoError(t, err)
		require.Len(t, kept, 1)
	})
}

// requireBackup finds the path of a backup in what a command has said, and verifies the file.
func (u user) requireBackup(t *testing.T, said outcome, before string) {
	t.Helper()
	path := regexp.MustCompile(`\S*backups/\S+-before-` + before + `\S*\.age`).FindString(said.stderr)
	require.NotEmpty(t, path, said.stderr)
	u.run(t, 0, "backup", "verify", path)
}

// runPast runs a command to its end, and calls meanwhile at the first event that matches. It returns the events.
func (u user) runPast(t *testing.T, code int, matches func(event) bool, meanwhile func(), args ...string) string {
	t.Helper()
	cmd := u.command(t.Context(), append(args, "--json", "--verbose")...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var seen strings.Builder
	meanwhile = sync.OnceFunc(meanwhile)
	for lines := bufio.NewScanner(io.TeeReader(stdout, &seen)); lines.Scan(); {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) == nil && e.Phase == "apply" && matches(e) {
			meanwhile()
		}
	}
	_ = cmd.Wait()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), seen.String())
	return seen.String()
}

// watchAPI asks the API servers for a Secret until the returned function is called, and returns the rounds in which none answered.
func (k engine) watchAPI(t *testing.T, from *lab.Machine, servers ...*lab.Machine) func() []string {
	script := "false"
	for range 2 { // a request may be cut by the very restart that the next one survives
		for _, server := range servers {
			script += " || curl -fsS -m 5 -o /dev/null " + k.curlLogin + " https://" + server.Address + ":6443/api/v1/namespaces/default/secrets/kept"
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	var failures []string
	var rounds int
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; <-ticks {
			if out, err := from.Run(script); err != nil {
				failures = append(failures, time.Now().Format(time.TimeOnly)+" "+out)
			}
			rounds++
		}
	})
	return func() []string {
		stop()
		watcher.Wait()
		require.Greater(t, rounds, 10)
		return failures
	}
}
