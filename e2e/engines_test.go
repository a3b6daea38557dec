//go:build slow

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

// An engine holds all that differs between RKE and RKE2 in the day-2 scenario.
type engine struct {
	provider, stateFile, transfer string
	// The versions, in the order of the upgrades.
	old, current release
	rancher      [3]string
	certManager  [2]string

	// storedSetting is one that the engine keeps in its state, and otherSetting gives the API servers otherArgument.
	storedSetting, otherSetting string

	// What bootstrap says. A node's address follows upgrading.
	upgrading, joining, firstPreparation, pullWithoutAPI string
	// drains lists, among other text, the nodes that were drained.
	drains func(*testing.T, user, *lab.Machine) string

	// Scripts for a node.
	etcdctl, pauseEtcd, resumeEtcd, stopAll, remains, printCA, startTimes, listKeys, printKeys string
	// curlLogin lets curl ask an API server for a Secret.
	curlLogin string
	// endCertificates signs Kubernetes' certificates again with another end date. Once that has passed, the services serve them.
	endCertificates func(u user, t *testing.T, end time.Time, nodes ...*lab.Machine)

	// rekeyMoments are messages at which a rekey is killed.
	rekeyMoments []string
}

// A release is a version of Kubernetes: as the file gives it, as the engine names it, and as the lab's kubelet reports it.
type release struct{ given, name, kubelet string }

const otherArgument = "request-timeout=77s"

const processes = "ps -eo comm | grep -E 'kube|etcd|coredns' || true"

var rke = engine{
	provider: "rke", stateFile: "cluster.rkestate", transfer: "/opt/rke/bootstrap-transfer",
	old: release{"1.31", "v1.31.10-rancher1-1", "v1.31.4"}, current: release{"1.32", "v1.32.6-rancher1-1", "v1.32.3"},
	rancher: [3]string{"2.10.3", "2.11.2", "2.11.3"}, certManager: [2]string{"v1.19.2", "v1.20.3"},
	storedSetting: ", rke: {services: {kube-api: {extra_args: {event-ttl: 2h}}}}",
	otherSetting:  ", rke: {services: {kube-api: {extra_args: {request-timeout: 77s}}}}",

	upgrading: "Processing controlplane host ", joining: "restarts every etcd member and API server", firstPreparation: "docker", pullWithoutAPI: "so the copy on",
	drains: func(t *testing.T, _ user, on *lab.Machine) string {
		return asUser(t, on, "kubectl get events -A --field-selector reason=NodeNotSchedulable")
	},

	etcdctl: "docker exec etcd etcdctl", pauseEtcd: "docker pause etcd", resumeEtcd: "docker unpause etcd",
	stopAll:    "docker ps -q | xargs -r docker rm -f",
	remains:    "docker ps -aq; ls /etc/kubernetes /var/lib/etcd/member 2>/dev/null; " + processes,
	printCA:    "cat /etc/kubernetes/ssl/kube-ca.pem",
	startTimes: "docker inspect --format '{{.State.StartedAt}}' etcd kube-apiserver kubelet",
	listKeys:   "docker ps; ls /etc/kubernetes/ssl",
	curlLogin:  "--cacert /etc/kubernetes/ssl/kube-ca.pem --cert /etc/kubernetes/ssl/kube-node.pem --key /etc/kubernetes/ssl/kube-node-key.pem",

	endCertificates: user.endRKECertificates,

	printKeys:    "cat /etc/kubernetes/ssl/* /etc/kubernetes/*.rkestate 2>/dev/null || true",
	rekeyMoments: []string{"restarting every service", "replacing the pods of", "without the old key", "restarting Rancher"},
}

const rke2TLS = "/var/lib/rancher/rke2/server/tls/"

var rke2 = engine{
	provider: "rke2", stateFile: "rke2.json", transfer: "/var/lib/rancher/rke2/bootstrap-transfer",
	old: release{"1.35.7", "v1.35.7+rke2r1", "v1.35.7+rke2r1"}, current: release{"1.36", "v1.36.6+rke2r1", "v1.36.6+rke2r1"},
	rancher: [3]string{"2.14.3", "2.15.2", "2.15.3"}, certManager: [2]string{"v1.21.1", "v1.21.3"},
	otherSetting: ", rke2: {kube-apiserver-arg: [" + otherArgument + "]}",

	upgrading: "draining ", joining: "etcd, controlplane, worker", firstPreparation: "tools", pullWithoutAPI: "only the listed nodes are known",
	drains: func(t *testing.T, u user, _ *lab.Machine) (lines string) {
		for line := range strings.Lines(u.logs(t, ".bootstrap/mgmt")) {
			if _, node, found := strings.Cut(line, "draining "); found {
				lines += node
			}
		}
		return lines
	},

	etcdctl: "$(ls /var/lib/rancher/rke2/data/*/pods/etcdctl | tail -n 1) --endpoints https://127.0.0.1:2379 --cacert " + rke2TLS + "etcd/server-ca.crt --cert " +
		rke2TLS + "etcd/client.crt --key " + rke2TLS + "etcd/client.key",
	pauseEtcd: "systemctl kill --signal STOP standin-etcd", resumeEtcd: "systemctl kill --signal CONT standin-etcd",
	stopAll:    "/usr/local/bin/rke2-killall.sh",
	remains:    "ls /etc/rancher/rke2 /var/lib/rancher/rke2 /usr/local/bin/rke2 2>/dev/null; ip route show root 10.42.0.0/16; " + processes,
	printCA:    "cat " + rke2TLS + "server-ca.crt",
	startTimes: "systemctl show --property InvocationID rke2-server standin-etcd standin-kube-apiserver",
	listKeys:   "find /var/lib/rancher/rke2 -maxdepth 3 -name '*.key'",
	curlLogin:  "--cacert " + rke2TLS + "server-ca.crt --cert " + rke2TLS + "client-admin.crt --key " + rke2TLS + "client-admin.key",

	endCertificates: user.endRKE2Certificates,

	printKeys:    "find /etc/rancher /var/lib/rancher/rke2/server /var/lib/rancher/rke2/agent/*.* -type f -size -100k ! -path '*/db/*' ! -path '*/tls-*' -exec cat {} + 2>/dev/null || true",
	rekeyMoments: []string{"with the new token", "with the new CAs", "replacing the pods of", "after the stage rotate"},
}

const awaitEtcd = "; until ss -Hltn sport 2380 | grep -q .; do sleep 0.2; done"

func signAgain(t *testing.T, leaf, ca *x509.Certificate, key any, end time.Time) string {
	leaf.NotAfter = end
	der, err := x509.CreateCertificate(rand.Reader, leaf, ca, leaf.PublicKey, key)
	require.NoError(t, err)
	return string(certs.Encode(&x509.Certificate{Raw: der}))
}

func (u user) endRKECertificates(t *testing.T, end time.Time, nodes ...*lab.Machine) {
	const file = ".bootstrap/mgmt/cluster.rkestate"
	stored, err := cluster.StringToFullState(t.Context(), u.read(t, file))
	require.NoError(t, err)
	bundle, script := stored.DesiredState.CertificatesBundle, ""
	ca := bundle[pki.CACertName]
	for name, entry := range bundle {
		if entry.CertificatePEM == "" || entry.Certificate.IsCA || entry.Certificate.CheckSignatureFrom(ca.Certificate) != nil {
			continue
		}
		entry.CertificatePEM = signAgain(t, entry.Certificate, ca.Certificate, ca.Key, end)
		bundle[name] = entry
		script += fmt.Sprintf("[ ! -e /etc/kubernetes/ssl/%[1]s.pem ] || echo '%[2]s' >/etc/kubernetes/ssl/%[1]s.pem\n", name, entry.CertificatePEM)
	}
	stored.CurrentState.CertificatesBundle = bundle
	text, err := json.MarshalIndent(struct {
		Revision int64 `json:"bootstrapRevision"`
		*cluster.FullState
	}{time.Now().UnixMilli(), stored}, "", "  ")
	require.NoError(t, err)
	// Time passes for every copy of the state.
	u.write(t, file, string(text))
	for _, node := range nodes {
		write := node.Command(t.Context(), "tee", "/etc/kubernetes/bootstrap.rkestate")
		write.Stdin = bytes.NewReader(text)
		require.NoError(t, write.Run())
	}
	asUser(t, nodes[0], "sudo cat /etc/kubernetes/bootstrap.rkestate | kubectl -n kube-system create secret generic full-cluster-state "+
		"--from-file full-cluster-state=/dev/stdin --dry-run=client -o yaml | kubectl replace -f -")
	if end.After(time.Now()) {
		return
	}
	for _, node := range nodes {
		node.MustRun(t, script+"docker restart --time 1 etcd kube-apiserver"+awaitEtcd)
	}
}

// endRKE2Certificates leaves rke2 itself running, since a start would renew them.
func (u user) endRKE2Certificates(t *testing.T, end time.Time, nodes ...*lab.Machine) {
	const file = ".bootstrap/mgmt/rke2.json"
	inJSON, inKubeconfig := strings.NewReplacer("\n", `\n`).Replace, func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, node := range nodes {
		script := ""
		for name, authority := range map[string]string{
			"client-admin": "client-ca", "client-kube-apiserver": "client-ca", "serving-kube-apiserver": "server-ca",
			"etcd/client": "etcd/server-ca", "etcd/server-client": "etcd/server-ca", "etcd/peer-server-client": "etcd/peer-ca",
		} {
			pair := []byte(node.MustRun(t, "cat "+rke2TLS+authority+".crt "+rke2TLS+authority+".key"))
			ca, err := tls.X509KeyPair(pair, pair)
			require.NoError(t, err)
			chain, err := certs.Parse([]byte(node.MustRun(t, "cat "+rke2TLS+name+".crt")))
			require.NoError(t, err)
			before := string(certs.Encode(chain...))
			after := signAgain(t, chain[0], ca.Leaf, ca.PrivateKey, end) + string(certs.Encode(ca.Leaf))
			script += fmt.Sprintf("printf %%s '%s' >%s.crt; sed -i 's|%s|%s|' /etc/rancher/rke2/rke2.yaml\n", after, rke2TLS+name, inKubeconfig(before), inKubeconfig(after))
			u.write(t, file, strings.ReplaceAll(u.read(t, file), inJSON(before), inJSON(after)))
		}
		if end.Before(time.Now()) {
			script += "systemctl restart standin-etcd standin-kube-apiserver" + awaitEtcd
		}
		node.MustRun(t, script)
	}
}
