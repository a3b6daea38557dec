//go:build slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// installTarball does what RKE2's install script does with its tarball, under a prefix.
const installTarball = `set -e; prefix=%s; mkdir -p $prefix /etc/rancher/rke2/config.yaml.d
curl -fsSL https://github.com/rancher/rke2/releases/download/v1.35.7%%2Brke2r1/rke2.linux-amd64.tar.gz | tar -xz -C $prefix
if [ $prefix != /usr/local ]; then
	sed -i "s|/usr/local|$prefix|" $prefix/lib/systemd/system/rke2-*.service
	mv $prefix/lib/systemd/system/rke2-*.service /etc/systemd/system/
fi
systemctl daemon-reload`

const (
	// handWritten is the first server's, which lets RKE2 generate the token.
	handWritten = `# Our first server. Ask before you change this.
write-kubeconfig-mode: "0644"
tls-san: api.example.test
kubelet-arg: max-pods=77
node-label: [site=north, rack=1]
etcd-s3-secret-key: ` + bucketKey + `
cluster-init: true   # from our k3s days
`
	// fromARole is a further server's. Its token is in a drop-in.
	fromARole = `server: https://%s:9345
data-dir: /var/lib/rancher/rke2
cni: ['canal']
tls-san:
  - api.example.test
  - second.example.test
node-name: second
cluster-cidr: "10.42.0.0/16"
ingress-controller: ingress-nginx
write-kubeconfig-mode: "0644"
kubelet-arg: ['max-pods=77']
etcd-s3-secret-key: ` + bucketKey + `
`
	ownIngressValues = `apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata: {name: rke2-ingress-nginx, namespace: kube-system}
spec:
  valuesContent: 'controller: {config: {use-forwarded-headers: "true"}}'
`
	bucketKey     = "the-key-of-our-bucket"
	firstPassword = "Chosen+by*hand1"
)

func putFile(t *testing.T, m *lab.Machine, path, text string) {
	m.MustRun(t, "mkdir -p "+filepath.Dir(path)+"; cat >"+path+" <<'FILE'\n"+text+"FILE\n")
}

// asRoot runs a script on a server with RKE2's own kubectl and kubeconfig.
func asRoot(t *testing.T, server *lab.Machine, script string) string {
	t.Helper()
	return strings.TrimSpace(server.MustRun(t, "set -e; export HOME=/root KUBECONFIG=/etc/rancher/rke2/rke2.yaml PATH=/var/lib/rancher/rke2/bin:/root/bin:$PATH\n"+script))
}

// A cluster of two servers and an agent, each set up in another of the usual ways, with Rancher as its chart installs it by default.
func TestAdoptingRKE2(t *testing.T) {
	u := start(t, lab.Options{Nodes: 4})
	l, s := u.lab, steps{t}
	first, second, agent, spare := l.Nodes[0], l.Nodes[1], l.Nodes[2], l.Nodes[3]
	members := []*lab.Machine{first, second, agent}
	adopt := func(nodes string) []string {
		return []string{"adopt", "--node-ips", nodes, "--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address}
	}
	onEach := func(t *testing.T, script string) (all []string) {
		for _, m := range members {
			all = append(all, m.MustRun(t, script))
		}
		return all
	}
	// started lists everything that a restart, a drain or a Helm revision would change.
	started := func(t *testing.T) []string {
		return append(onEach(t, `systemctl show --property InvocationID,ExecMainStartTimestampMonotonic rke2-server rke2-agent 'standin-*' | sort`),
			asRoot(t, first, `kubectl get secrets -A -l owner=helm -o name; kubectl -n kube-system get helmchartconfigs -o custom-columns=:.metadata.name,:.spec
				kubectl -n cattle-system get secret tls-rancher-ingress -o 'jsonpath={.data.tls\.crt}'
				kubectl get pods -A --field-selector status.phase=Running -o custom-columns=:.metadata.name,:.metadata.uid,:.metadata.deletionTimestamp`))
	}
	// effective is what RKE2 has made of its settings: the components' flags, the API's names, and the passwords that it accepts.
	effective := func(t *testing.T) []string {
		return onEach(t, `ps -ww -eo args | grep -E '^[^ ]*/(kubelet|kube-apiserver|kube-controller-manager|kube-scheduler|kube-proxy) ' | tr ' ,=' '\n\n\n' | sort
			cd /var/lib/rancher/rke2/server 2>/dev/null && [ -d tls ] || exit 0
			cat cred/passwd token; stat -c %a /etc/rancher/rke2/rke2.yaml; sha256sum tls/serving-kube-apiserver.crt`)
	}
	edit := func(t *testing.T, old, text string) {
		file := u.read(t, "bootstrap.yaml")
		require.Contains(t, file, old)
		u.write(t, "bootstrap.yaml", strings.Replace(file, old, text, 1))
	}
	token := func(t *testing.T) string { return asRoot(t, first, "sed 's/.*://' /var/lib/rancher/rke2/server/token") }

	s.then("1 the cluster is built by hand", func(t *testing.T) {
		first.MustRun(t, fmt.Sprintf(installTarball, "/usr/local"))
		putFile(t, first, "/etc/rancher/rke2/config.yaml", handWritten)
		putFile(t, first, "/var/lib/rancher/rke2/server/manifests/rke2-ingress-nginx-config.yaml", ownIngressValues)
		first.MustRun(t, "systemctl enable --now rke2-server")
		long := asRoot(t, first, "cat /var/lib/rancher/rke2/server/node-token")

		second.MustRun(t, fmt.Sprintf(installTarball, "/usr/local")+"; systemctl mask rke2-agent")
		putFile(t, second, "/etc/rancher/rke2/config.yaml", fmt.Sprintf(fromARole, first.Address))
		putFile(t, second, "/etc/rancher/rke2/config.yaml.d/10-site.yaml", "token: "+long+"\nnode-label+: site=north\n")
		putFile(t, second, "/etc/rancher/rke2/registries.yaml", "mirrors: {}\n")
		second.MustRun(t, "systemctl enable --now --no-block rke2-server")

		agent.MustRun(t, fmt.Sprintf(installTarball, "/opt/rke2"))
		putFile(t, agent, "/etc/default/rke2-agent", "RKE2_URL=https://"+first.Address+":9345\nRKE2_TOKEN="+long+"\n")
		putFile(t, agent, "/etc/rancher/rke2/config.yaml.d/agent.yml", "kubelet-arg: [max-pods=77, event-qps=7]\r\nnode-label: site=north\r\ncni: canal\r\n")
		agent.MustRun(t, "systemctl enable --now rke2-agent")
		second.MustRun(t, "systemctl start rke2-server")

		asRoot(t, first, `mkdir -p /root/bin; curl -fsSL https://get.helm.sh/helm-v3.19.0-linux-amd64.tar.gz | tar -xz --strip-components 1 -C /root/bin
			kubectl wait --for create --timeout 3m node second; kubectl wait --for condition=Ready --timeout 3m node --all
			kubectl -n kube-system wait --for create --timeout 3m daemonset rke2-ingress-nginx-controller
			kubectl -n kube-system rollout status --timeout 3m daemonset rke2-ingress-nginx-controller
			helm install cert-manager cert-manager --repo https://charts.jetstack.io --version v1.21.3 -n cert-manager --create-namespace --set crds.enabled=true --no-hooks --wait
			# With --wait, Helm would record its success just when Rancher's new webhook blocks every Secret.
			for try in 1 2 3 4 5; do
				helm upgrade --install rancher rancher --repo https://releases.rancher.com/server-charts/stable --version 2.15.3 -n cattle-system --create-namespace \
					--set hostname=r.example.test,replicas=1 --set 'bootstrapPassword=`+firstPassword+`' && break
				sleep 5 # for cert-manager's webhook
			done
			kubectl -n cattle-system wait --for create --timeout 3m certificate/tls-rancher-ingress
			kubectl -n cattle-system wait --for create --timeout 3m deployment/rancher-webhook
			kubectl -n cattle-system wait --for condition=Ready --timeout 6m certificate tls-rancher-ingress
			kubectl -n cattle-system rollout status --timeout 3m deployment rancher-webhook
			helm -n cattle-system status rancher | grep 'STATUS: deployed'`)
	})

	s.Run("2 what cannot be carried over is refused, and nothing is written", func(t *testing.T) {
		other := newUser(t, l)
		refused := func(nodes string) string {
			said := other.run(t, 1, adopt(nodes)...).stderr
			t.Log(said)
			assert.NoFileExists(t, filepath.Join(other.dir, "bootstrap.yaml"))
			assert.NoFileExists(t, filepath.Join(other.dir, ".bootstrap/rancher-cluster/rke2.json"))
			return said
		}
		assert.Contains(t, refused(agent.Address), "Add a server")
		assert.Contains(t, refused(first.Address+","+spare.Address), "neither rke2-server nor rke2-agent is running on "+spare.Address)
		// Putting the edit back is not enough here, since nothing shows that the secret in that file is still the same.
		second.MustRun(t, "sed -i s/max-pods=77/max-pods=78/ /etc/rancher/rke2/config.yaml")
		defer second.MustRun(t, "sed -i s/max-pods=78/max-pods=77/ /etc/rancher/rke2/config.yaml; systemctl restart rke2-server")
		assert.Regexp(t, `RKE2 on second has not read a change to .*, in kubelet-arg`, refused(first.Address))
	})

	var before, settings []string
	s.then("3 adopt finds all members from one, and only reads", func(t *testing.T) {
		_ = os.Remove(filepath.Join(u.dir, "bootstrap.yaml")) // from an earlier run in a lab that was kept
		agent.MustRun(t, "echo '# a comment, long after the start' >>/etc/rancher/rke2/config.yaml.d/agent.yml")
		asRoot(t, first, "kubectl wait --for condition=Ready --timeout 3m node --all; kubectl wait -A --for condition=Available --timeout 3m deployment --all")
		before, settings = started(t), effective(t)
		written := files(t, l)
		t.Log(u.run(t, 0, adopt(first.Address)...).stderr)
		assert.Equal(t, written, files(t, l))
		file := u.read(t, "bootstrap.yaml")
		t.Log(file)
		assert.Regexp(t, `(?s)name: second.*v1\.35\.7\+rke2r1.*issuer:.*v1\.21\.3.*2\.15\.3.*ingress-nginx.*max-pods=77.*site=north`, file)
		assert.NotRegexp(t, "rack=1|event-qps|second.example.test|"+bucketKey+"|"+regexp.QuoteMeta(firstPassword)+"|"+token(t), file)

		// A run that is killed before its last write leaves the state without the file.
		require.NoError(t, os.Remove(filepath.Join(u.dir, "bootstrap.yaml")))
		u.run(t, 0, adopt(second.Address+","+agent.Address)...)
		assert.Equal(t, file, u.read(t, "bootstrap.yaml"))

		plan := u.run(t, 2, "plan").stdout
		t.Log(plan)
		assert.NotRegexp(t, `needs confirmation|restart|release `, plan)
	})

	s.Run("3 until the first up, a backup works and a removal waits", func(t *testing.T) {
		u.run(t, 0, "backup", "early.age")
		assert.Contains(t, u.run(t, 1, "node", "remove", agent.Address, "--yes").stderr, "Run `bootstrap up` first")
	})

	s.then("4 the first up restarts nothing and asks nothing, though it is killed half way", func(t *testing.T) {
		second.MustRun(t, holdReload)
		u.upUntil(t, func(e event) bool { return e.Step == "kubernetes" }, func() {
			require.Eventually(t, func() bool { _, err := second.Run("test -e /run/held"); return err == nil }, 3*time.Minute, 200*time.Millisecond)
		})
		second.MustRun(t, "rm /usr/local/sbin/systemctl")
		t.Log(u.run(t, 0, "up").stdout)
		assert.Equal(t, before, started(t))
		assert.Contains(t, u.run(t, 0, "plan").stdout, "no changes")
		const originals = "/etc/rancher/rke2/before-bootstrap/etc/rancher/rke2/"
		assert.Equal(t, handWritten, first.MustRun(t, "cat "+originals+"config.yaml"))
		assert.Contains(t, second.MustRun(t, "cat "+originals+"config.yaml.d/10-site.yaml"), "node-label+")
		assert.Contains(t, newUser(t, l).run(t, 1, adopt(first.Address)...).stderr, "manages this cluster already")
		requireNoSecret(t, []string{token(t), bucketKey}, map[string]string{"the output": u.said.String(), "the logs": u.logs(t, ".bootstrap/rancher-cluster")})
	})

	s.Run("5 Rancher takes the old password, behind the old CA", func(t *testing.T) {
		t.Log(u.healthyStatus(t))
		u.tunnel(t)
		ca := asRoot(t, first, `kubectl -n cattle-system get secret tls-rancher -o 'jsonpath={.data.tls\.crt}' | base64 -d`)
		u.browserAt(t, "r.example.test", "127.0.0.1:8443", ca).requireLogin(t, firstPassword)
	})

	s.Run("6 a restart comes up with the same settings, and so does a second", func(t *testing.T) {
		for range 2 { // RKE2 refuses a changed agents' token only at the second start
			first.MustRun(t, "timeout 180 systemctl restart rke2-server")
			second.MustRun(t, "timeout 180 systemctl restart rke2-server")
		}
		agent.MustRun(t, "timeout 180 systemctl restart rke2-agent")
		assert.Equal(t, settings, effective(t))
		restarted := onEach(t, "systemctl show --property InvocationID rke2-server rke2-agent")
		u.run(t, 0, "up")
		assert.Equal(t, restarted, onEach(t, "systemctl show --property InvocationID rke2-server rke2-agent"))
	})

	s.Run("7 a colleague pulls the state, and a backup is taken", func(t *testing.T) {
		colleague := u.elsewhere(t)
		require.NoError(t, os.RemoveAll(filepath.Join(colleague.dir, ".bootstrap")))
		colleague.run(t, 0, "state", "pull")
		assert.JSONEq(t, u.read(t, ".bootstrap/rancher-cluster/rke2.json"), colleague.read(t, ".bootstrap/rancher-cluster/rke2.json"))
		colleague.run(t, 0, "plan")
		u.run(t, 0, "backup", "adopted.age")
		u.run(t, 0, "backup", "verify", "adopted.age")
	})

	s.Run("8 a changed setting reaches every node, beside its own", func(t *testing.T) {
		edit(t, "max-pods=77", "max-pods=88")
		require.Contains(t, u.run(t, 1, "up").stderr, "--yes")
		u.run(t, 0, "up", "--yes")
		assert.Regexp(t, `--max-pods=88.*--event-qps=7|--event-qps=7.*--max-pods=88`, agent.MustRun(t, "ps -ww -eo args"))
	})

	s.Run("9 a server joins, and the one that the others had joined through is removed", func(t *testing.T) {
		edit(t, "    nodes:\n", "    nodes:\n      - "+spare.Address+"\n")
		u.run(t, 0, "up", "--yes")
		u.run(t, 0, "node", "remove", first.Address, "--yes")
		u.write(t, "bootstrap.yaml", regexp.MustCompile(`      - address: `+regexp.QuoteMeta(first.Address)+`\n(        .*\n)*`).ReplaceAllString(u.read(t, "bootstrap.yaml"), ""))
		first, members = spare, []*lab.Machine{spare, second, agent}
		u.run(t, 0, "up", "--yes")
		assert.Equal(t, 3, strings.Count(asRoot(t, second, "kubectl get nodes"), " Ready "))
	})

	s.Run("10 it is upgraded", func(t *testing.T) {
		edit(t, "v1.35.7+rke2r1", "v1.36.6+rke2r1")
		u.run(t, 0, "up", "--yes")
		assert.Equal(t, 3, strings.Count(asRoot(t, second, "kubectl get nodes"), "v1.36.6+rke2r1"))
		agent.MustRun(t, "/opt/rke2/bin/rke2 --version | grep v1.36.6")
	})

	s.Run("11 a rekey gives the agents a token of their own", func(t *testing.T) {
		old := token(t)
		u.run(t, 0, "rekey", "--yes")
		assert.NotContains(t, asRoot(t, second, "cat /var/lib/rancher/rke2/server/cred/passwd"), old)
		assert.NotContains(t, agent.MustRun(t, "cat /etc/rancher/rke2/config.yaml"), token(t))
		u.run(t, 0, "plan")
	})

	s.Run("12 the backup from before the first up restores, under the token that RKE2 had generated", func(t *testing.T) {
		edit(t, "v1.36.6+rke2r1", "v1.35.7+rke2r1")
		u.run(t, 0, "restore", "early.age", "--yes")
		generated := asRoot(t, second, "sed -n 's/^token: .*://p' /etc/rancher/rke2/before-bootstrap/etc/rancher/rke2/config.yaml.d/10-site.yaml")
		assert.Equal(t, 2, strings.Count(asRoot(t, second, "cat /var/lib/rancher/rke2/server/cred/passwd"), generated+","))
		assert.Equal(t, 3, strings.Count(asRoot(t, second, "kubectl get nodes"), " Ready "))
	})

	s.Run("13 the ingress is handed over, and Rancher moves to a generated certificate", func(t *testing.T) {
		first.MustRun(t, "rm -f /var/lib/rancher/rke2/server/manifests/rke2-ingress-nginx-config.yaml")
		adopted := regexp.MustCompile(`(?m)^ *(unmanaged:\n.*|issuer: .*|tls: null|ingress: null)\n`)
		u.write(t, "bootstrap.yaml", adopted.ReplaceAllString(u.read(t, "bootstrap.yaml"), ""))
		require.Contains(t, u.run(t, 1, "up").stderr, "restarts the ingress controller")
		u.run(t, 0, "up", "--yes")
		u.run(t, 0, "plan")
		u.tunnel(t)
		u.browser(t, "r.example.test").requireLogin(t, firstPassword)
	})
}
