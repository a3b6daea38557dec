//go:build slow

package e2e

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
	"github.com/bootstrap-k8s/bootstrap/lab/ranchersim/agenttest"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

const rekeyFile = `clusters:
  mgmt:
    provider: %s
    nodes: [%s, %s, %s, {address: %s, roles: [worker]}]
    ssh: {key_path: %s, proxy_jump: [%s]}
    certificate: {dns_names: [old.example.test]}
    rancher: {values: {replicas: 1}}
    tools: {age: {checksum_url: %q}}
    backups: {every: 1m, url: %q, endpoint: %q, ca_file: store.pem, recipients: [%s],
      access_key_id: writer, secret_access_key: "env::STORE_SECRET"}
  edge: {kube_config: {path: edge.kubeconfig}, import_to: mgmt}
`

const legacyToken = `kubectl create serviceaccount robot; kubectl create clusterrolebinding robot --clusterrole cluster-admin --serviceaccount default:robot
kubectl create secret generic marker --from-literal text=kept
echo '{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}' | sed '1i ---' | kubectl create -f -
kubectl wait secret robot --for 'jsonpath={.data.token}'`

func TestRekeyOnRKE1(t *testing.T) { rekeys(t, rke, refusesRKEState) }
func TestRekeyOnRKE2(t *testing.T) { rekeys(t, rke2, refusesRKE2State) }

// rekeys has someone leave with a copy of the folder, a grant and a token.
func rekeys(t *testing.T, k engine, refusesOldState func(*testing.T, user, []*lab.Machine)) {
	all := start(t, lab.Options{Nodes: 4}).with(s3test.Env("nobody")...).with("STORE_SECRET=" + s3test.Secret)
	l, s, nodes, u := all.lab, steps{t}, all.lab.Nodes, all
	u.input = []string{"--only", "mgmt"}
	endpoint, ca := s3test.Start(t).InLab(t, l)
	_, recipient := all.colleague(t)
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return l.DialBesideNodes(ctx, network, strings.Replace(address, oldName, nodes[0].Address, 1))
	}
	edge := kubetest.Start(t)
	agenttest.Start(t, edge, dial)
	u.write(t, "edge.kubeconfig", kubeconfigOnLaptop(t, l, edge))
	u.write(t, "store.pem", ca)
	u.write(t, "bootstrap.yaml", fmt.Sprintf(rekeyFile, k.provider, nodes[0].Address, nodes[1].Address, nodes[2].Address, nodes[3].Address,
		l.KeyPath, l.Jump.Address, s3test.AgeChecksums, s3test.Folder(), endpoint, recipient))

	// opens asks every API server, and does not care whose certificate it shows.
	opens := func(t *testing.T, config rest.Config) (answers []bool) {
		config.Dial, config.CAData, config.Insecure = dial, nil, true
		for _, node := range nodes[:3] {
			config.Host = "https://" + node.Address + ":6443"
			_, err := kubernetes.NewForConfigOrDie(&config).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
			if err != nil {
				require.Regexp(t, "Unauthorized|credentials", err.Error())
			}
			answers = append(answers, err == nil)
		}
		return slices.Compact(answers)
	}
	configIn := func(t *testing.T, text string) rest.Config {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(text))
		require.NoError(t, err)
		return *config
	}
	robot := func(t *testing.T) rest.Config {
		return rest.Config{BearerToken: onFirstNode(t, l, "kubectl get secret robot -o 'jsonpath={.data.token}' | base64 -d")}
	}
	secretsKeys := func(t *testing.T) []string {
		stored := nodes[0].MustRun(t, k.etcdctl+" get --prefix /registry/secrets/ | grep -ao 'k8s:enc:aescbc:v1:[A-Za-z0-9-]*' | sort -u")
		return strings.Fields(stored)
	}
	pods := func(t *testing.T) []string {
		return strings.Fields(onFirstNode(t, l, "kubectl get pods -n cert-manager --field-selector status.phase=Running -o name; kubectl get pods -n cattle-system -l app=rancher -o name"))
	}
	yes, no := []bool{true}, []bool{false}
	var leaver user
	var credentials map[string]rest.Config
	var oldKeys, oldPods []string
	var password, root, oldCA string

	s.then("someone has all that there is", func(t *testing.T) {
		l.Point(t, oldName, nodes[0].Address)
		require.Contains(t, u.run(t, 1, "rekey", "--yes").stderr, "there is no cluster yet")
		all.run(t, 0, "up", "--yes")
		onFirstNode(t, l, legacyToken)
		u.run(t, 0, "backup", "old.age")
		credentials = map[string]rest.Config{
			"the administrator": configIn(t, u.output(t, "kubeconfig")),
			"a grant":           configIn(t, u.run(t, 0, "access", "grant", "alice", "--role", "admin").stdout),
			"a Secret's token":  robot(t),
			"a bound token":     {BearerToken: onFirstNode(t, l, "kubectl create token robot --duration 2h")},
		}
		for name, config := range credentials {
			require.Equal(t, yes, opens(t, config), name)
		}
		leaver, oldKeys, oldPods = u.elsewhere(s.T), secretsKeys(t), pods(t)
		password, root, oldCA = u.output(t, "admin-password"), u.output(t, "ca"), nodes[0].MustRun(t, k.printCA)
	})

	s.then("it asks first, and refuses a cluster that is not well", func(t *testing.T) {
		require.Regexp(t, "(?s)stops working.*--yes", u.run(t, 1, "rekey").stderr)
		nodes[1].MustRun(t, k.pauseEtcd)
		t.Cleanup(func() { nodes[1].MustRun(t, k.resumeEtcd) })
		require.Contains(t, u.run(t, 1, "rekey", "--yes").stderr, "Nothing was changed")
		require.NoFileExists(t, filepath.Join(u.dir, ".bootstrap/mgmt/rekey.json"))
	})

	s.then("it goes on after each kill, and nothing else runs meanwhile", func(t *testing.T) {
		for _, moment := range k.rekeyMoments {
			u.killAt(t, says(moment), func() {}, "rekey", "--yes")
			require.Contains(t, u.run(t, 1, "up", "--yes").stderr, "a rekey has begun", moment)
		}
		for _, command := range []string{"status", "plan", "backup"} {
			require.Contains(t, leaver.elsewhere(t).run(t, 1, command).stderr, "begun in another folder", command)
		}
		require.Equal(t, yes, opens(t, configIn(t, u.output(t, "kubeconfig"))))
		said := u.run(t, 0, "rekey", "--yes").stderr
		require.Contains(t, said, "not replaced: SSH keys")
		require.Contains(t, u.said.String(), "the grant to alice is revoked")
	})

	t.Run("the old keys open nothing", func(t *testing.T) {
		for name, config := range credentials {
			require.Equal(t, no, opens(t, config), name)
		}
		require.Equal(t, yes, opens(t, configIn(t, u.output(t, "kubeconfig"))))
		require.Equal(t, yes, opens(t, robot(t)))
		require.Len(t, secretsKeys(t), 1)
		require.NotContains(t, oldKeys, secretsKeys(t)[0])

		// No line of a key or a token in the old state is on a node, in the new state or in a ConfigMap.
		old := leaver.read(t, ".bootstrap/mgmt/"+k.stateFile)
		var secrets []string
		for _, match := range regexp.MustCompile(keyLine.String()+`|"token": "(\w+)|secret: ([^\\]+)`).FindAllStringSubmatch(old, -1) {
			secrets = append(secrets, match[1]+match[2]+match[3])
		}
		secrets = append(secrets, strings.Split(oldCA, "\n")[3])
		places := map[string]string{"the state": u.read(t, ".bootstrap/mgmt/"+k.stateFile), "ConfigMaps": onFirstNode(t, l, "kubectl get configmaps -A -o yaml")}
		for _, node := range nodes {
			places[node.Address] = node.MustRun(t, k.printKeys)
		}
		requireNoSecret(t, secrets, places)
		refusesOldState(t, leaver, nodes)

		u.run(t, 0, "backup", "new.age")
		require.Contains(t, u.run(t, 1, "backup", "verify", "new.age", "--identity", filepath.Join(leaver.dir, ".bootstrap/mgmt/backup-key")).stderr, "not encrypted for")
	})

	t.Run("workloads run, and Rancher has a new root and password", func(t *testing.T) {
		require.Equal(t, base64.StdEncoding.EncodeToString([]byte("kept")), onFirstNode(t, l, "kubectl get secret marker -o 'jsonpath={.data.text}'"))
		for _, pod := range pods(t) {
			require.NotContains(t, oldPods, pod)
		}
		require.Error(t, ping(t.Context(), dial, []byte(root)))
		u.tunnel(t)
		b := u.browser(t, oldName)
		status, _ := b.login(t, password)
		require.Equal(t, http.StatusUnauthorized, status)
		b.requireLogin(t, u.output(t, "admin-password"))
		all.run(t, 0, "plan") // so the imported cluster is connected, and the servers' backups have the new keys
		requireNoSecret(t, []string{password, u.output(t, "admin-password")}, map[string]string{"logs": u.logs(t, ".bootstrap/mgmt"), "output": u.said.String()})
	})

	t.Run("a colleague who still has SSH catches up", func(t *testing.T) {
		require.Contains(t, leaver.run(t, 1, "plan").stderr, "state pull")
		leaver.run(t, 0, "state", "pull")
		leaver.run(t, 0, "plan")
		leaver.write(t, "old-key", leaver.read(t, ".bootstrap/mgmt/backup-key"))
		leaver.run(t, 0, "backup", "theirs.age")
		require.Contains(t, leaver.run(t, 1, "backup", "verify", "theirs.age", "--identity", "old-key").stderr, "not encrypted for")
		require.Equal(t, u.output(t, "admin-password"), leaver.output(t, "admin-password"))
	})

	s.then("an old backup still restores", func(t *testing.T) {
		require.Contains(t, u.run(t, 1, "restore", "old.age").stderr, "from before a rekey")
		u.run(t, 0, "restore", "old.age", "--yes")
		require.Equal(t, yes, opens(t, credentials["the administrator"]))
		require.Equal(t, []string{password, root}, []string{u.output(t, "admin-password"), u.output(t, "ca")})
		u.run(t, 0, "plan")
	})
}

// refusesRKEState has the old node certificate knock at etcd, with which the old state could read and write everything.
func refusesRKEState(t *testing.T, leaver user, nodes []*lab.Machine) {
	stored, err := cluster.StringToFullState(t.Context(), leaver.read(t, ".bootstrap/mgmt/cluster.rkestate"))
	require.NoError(t, err)
	old := stored.DesiredState.CertificatesBundle[pki.KubeNodeCertName]
	nodes[0].MustRun(t, "printf %s '"+old.CertificatePEM+old.KeyPEM+"' >/tmp/old.pem")
	for _, node := range nodes[:3] {
		ask := "curl -sk -o /dev/null -w %{http_code} https://" + node.Address + ":2379/health "
		require.Equal(t, "200", nodes[0].MustRun(t, ask+rke.curlLogin))
		require.Equal(t, "000", nodes[0].MustRun(t, ask+"--cert /tmp/old.pem || true"))
	}
}

// refusesRKE2State tries the old tokens at each supervisor.
func refusesRKE2State(t *testing.T, leaver user, nodes []*lab.Machine) {
	old := regexp.MustCompile(`"token": "(\w+)`).FindStringSubmatch(leaver.read(t, ".bootstrap/mgmt/rke2.json"))[1]
	mac := hmac.New(sha256.New, []byte(old))
	mac.Write([]byte("agent"))
	now := nodes[0].MustRun(t, "sed 's/.*::server://' /var/lib/rancher/rke2/server/token")
	for _, node := range nodes[:3] {
		ask := func(login, path string) string {
			return nodes[3].MustRun(t, "curl -sk -o /dev/null -w %{http_code} -d {} -u "+login+" https://"+node.Address+":9345/v1-rke2/"+path)
		}
		require.Equal(t, "200", ask("server:"+strings.TrimSpace(now), "server-bootstrap"))
		require.NotContains(t, node.MustRun(t, "cat /var/lib/rancher/rke2/server/cred/encryption-config.json"), `"aescbckey"`)
		require.Equal(t, "401", ask("server:"+old, "server-bootstrap"))
		require.Equal(t, "401", ask(fmt.Sprintf("node:%x", mac.Sum(nil)), "apiservers"))
	}
}
