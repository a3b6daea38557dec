//go:build slow

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// ranchhandCluster has the settings of ranchhand's cluster.yml. The last two values are its certificate and key.
const ranchhandCluster = `ssh_key_path: %s
kubernetes_version: v1.31.10-rancher1-1
ignore_docker_version: false
nodes: [{address: %s, user: admin, port: 22, role: [controlplane, worker, etcd]}]
services:
  etcd: {snapshot: true, creation: 6h, retention: 24h}
  kube-api:
    {always_pull_images: false, audit_log: {enabled: true}, event_rate_limit: {enabled: true},
     secrets_encryption_config: {enabled: true}, service_node_port_range: 30000-32767}
  kube-controller:
    extra_args: {profiling: "false", bind-address: 127.0.0.1, terminated-pod-gc-threshold: "1000", feature-gates: RotateKubeletServerCertificate=true}
  scheduler:
    extra_args: {profiling: "false", bind-address: 127.0.0.1}
  kubelet:
    fail_swap_on: false
    generate_serving_certificate: true
    extra_args:
      {anonymous-auth: "false", event-qps: "0", feature-gates: RotateKubeletServerCertificate=true, make-iptables-util-chains: "true",
       protect-kernel-defaults: "false", streaming-connection-idle-timeout: 1800s,
       tls-cipher-suites: "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_RSA_WITH_AES_256_GCM_SHA384,TLS_RSA_WITH_AES_128_GCM_SHA256"}
ingress: {provider: nginx, extra_args: {default-ssl-certificate: ingress-nginx/ingress-default-cert}}
addons: |
  apiVersion: v1
  kind: Namespace
  metadata: {name: cattle-system}
  ---
  apiVersion: v1
  kind: Secret
  metadata: {name: ingress-default-cert, namespace: ingress-nginx}
  type: kubernetes.io/tls
  data: {tls.crt: %s, tls.key: %s}
`

const terraformPassword = "Terraform+made*this1"

func (u user) shell(t *testing.T, script string) (string, error) {
	t.Helper()
	cmd := u.lab.Laptop(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, append(cmd.Env, "HOME="+u.home, "SSH_AUTH_SOCK=", "TF_IN_AUTOMATION=1", "TF_CLI_ARGS=-no-color")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (u user) mustShell(t *testing.T, script string) string {
	t.Helper()
	out, err := u.shell(t, script)
	require.NoError(t, err, out)
	return out
}

// buildAsRanchhand does with the released rke and helm commands what ranchhand does, and leaves its files.
func (u user) buildAsRanchhand(t *testing.T) {
	l, node := u.lab, u.lab.Nodes[0]
	node.MustRun(t, `set -e; mkdir -p /etc/docker
		echo '{"live-restore": true, "log-driver": "json-file", "log-opts": {"max-size": "100m", "max-file": "3"}}' >/etc/docker/daemon.json
		apt-get update -qq; apt-get install -qq -y docker.io; usermod -g docker admin`)
	u.mustShell(t, `mkdir -p ansible.111 && cd ansible.111
		openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=old.example.test -addext subjectAltName=DNS:old.example.test -keyout dominodatalab.com.pem -out dominodatalab.com.crt`)
	encoded := func(name string) string {
		return base64.StdEncoding.EncodeToString([]byte(u.read(t, "ansible.111/"+name)))
	}
	u.write(t, "ansible.111/rancher-cluster.yml", fmt.Sprintf(ranchhandCluster, l.KeyPath, node.Address, encoded("dominodatalab.com.crt"), encoded("dominodatalab.com.pem")))
	// ranchhand runs rke on the first node. Its laptop reaches nothing but SSH either.
	for _, file := range []string{"ansible.111/rancher-cluster.yml", "ansible.111/dominodatalab.com.crt"} {
		asUser(t, node, "cat >"+filepath.Base(file)+" <<'FILE'\n"+strings.Replace(u.read(t, file), l.KeyPath, "/home/admin/.ssh/rke", 1)+"FILE")
	}
	asUser(t, node, `ssh-keygen -q -t ed25519 -N '' -f .ssh/rke; cat .ssh/rke.pub >>.ssh/authorized_keys
		mkdir -p ranchhand/tools .kube; cd ranchhand/tools; PATH=$PWD:$PATH
		curl -fsSLo rke https://github.com/rancher/rke/releases/download/v1.8.6/rke_linux-amd64
		curl -fsSLO https://dl.k8s.io/release/v1.31.10/bin/linux/amd64/kubectl; chmod +x rke kubectl
		curl -fsSL https://get.helm.sh/helm-v3.19.0-linux-amd64.tar.gz | tar -xz --strip-components 1; cd
		rke up --config rancher-cluster.yml --disable-port-check </dev/null >rke.log 2>&1 || { tail rke.log; exit 1; }
		cp kube_config_rancher-cluster.yml .kube/config
		kubectl -n ingress-nginx rollout status daemonset nginx-ingress-controller
		kubectl -n cattle-system create secret generic tls-ca --from-file cacerts.pem=dominodatalab.com.crt
		helm install cert-manager cert-manager --repo https://charts.jetstack.io --version v1.19.2 -n cert-manager --create-namespace --set installCRDs=true --no-hooks
		helm install rancher rancher --repo https://releases.rancher.com/server-charts/stable --version 2.11.3 -n cattle-system --wait \
			--set tls=external,privateCA=true,replicas=1,antiAffinity=required,auditLog.level=1,restrictAdmin=true,rancherImageTag=v2.11.3 --set 'bootstrapPassword=`+terraformPassword+`'
		kubectl -n cert-manager wait --for condition=Available --timeout 3m deployment --all`)
	node.MustRun(t, "ln -s /home/admin/ranchhand/tools/kubectl /home/admin/ranchhand/tools/helm /bin/")
	u.write(t, "ansible.111/rancher-cluster.rkestate", node.MustRun(t, "cat /home/admin/rancher-cluster.rkestate"))

	// A later run of Terraform left a newer folder, with a CA that never reached the node.
	var stale map[string]map[string]any
	require.NoError(t, json.Unmarshal([]byte(u.read(t, "ansible.111/rancher-cluster.rkestate")), &stale))
	bundle := stale["desiredState"]["certificatesBundle"].(map[string]any)
	bundle["kube-ca"] = bundle["kube-apiserver-requestheader-ca"]
	text, err := json.Marshal(stale)
	require.NoError(t, err)
	u.write(t, "ansible.222/rancher-cluster.rkestate", string(text))
	u.write(t, "ansible.222/rancher-cluster.yml", "services: {etcd: {retention: 1h}}\n")
	require.NoError(t, os.Chtimes(filepath.Join(u.dir, "ansible.222/rancher-cluster.rkestate"), time.Time{}, time.Now().Add(time.Hour)))
}

func TestTakingOverFromRanchhand(t *testing.T) {
	u := start(t, lab.Options{Nodes: 1})
	l, s := u.lab, steps{t}
	module, err := filepath.Abs("../terraform")
	require.NoError(t, err)
	terraform := func(more string) {
		u.write(t, "main.tf", fmt.Sprintf("module \"ranchhand\" {\nsource = %q\nbootstrap = %q\nnode_ips = [%q]\nssh_key_path = %q\nssh_proxy_host = %q\nssh_proxy_user = \"admin\"\n"+
			"cert_dnsnames = [\"old.example.test\"]\n%s\n}\noutput \"password\" {\nvalue = module.ranchhand.admin_password\nsensitive = true\n}\n",
			module, binary, l.Nodes[0].Address, l.KeyPath, l.Jump.Address, more))
	}
	const identities = "kubectl get namespace cattle-system -o jsonpath={.metadata.uid}; kubectl -n ingress-nginx get secret ingress-default-cert -o jsonpath={.metadata.uid}"

	s.then("1 the released tools build a cluster", u.buildAsRanchhand)

	s.then("2 adopt reads only, and its plan restarts nothing", func(t *testing.T) {
		before, written, other := running(t, l), files(t, l), newUser(t, l)
		require.Contains(t, other.run(t, 0, "adopt", u.dir, "--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address).stderr, "ansible.111")
		require.Equal(t, written, files(t, l))
		require.Equal(t, before, running(t, l))
		file := other.read(t, "bootstrap.yaml")
		t.Log(file)
		require.Regexp(t, `(?s)v1\.31\.10-rancher1-1.*v1\.19\.2.*2\.11\.3`, file)
		require.NotContains(t, file, terraformPassword)
		require.NotContains(t, file, "rke:", "ranchhand's settings are ours")
		plan := other.run(t, 2, "plan").stdout
		t.Log(plan)
		require.NotRegexp(t, `needs confirmation|release |\n  kubernetes\n|\n  ingress`, plan)
	})

	s.then("3 the Terraform module adopts by itself, and keeps the password", func(t *testing.T) {
		before := running(t, l)
		terraform("")
		require.NotContains(t, u.mustShell(t, "tofu init && tofu apply -auto-approve"), terraformPassword)
		require.Equal(t, before, running(t, l))
		require.Equal(t, terraformPassword, u.mustShell(t, "tofu output -raw password 2>/dev/null"))
		require.Contains(t, u.mustShell(t, "tofu apply -auto-approve"), "No changes")
		u.run(t, 0, "plan")
	})

	s.then("4 a changed input upgrades only when told to, and deletes none of ranchhand's objects", func(t *testing.T) {
		before := onFirstNode(t, l, identities)
		terraform(`kubernetes_version = "1.32"`)
		out, err := u.shell(t, "tofu apply -auto-approve")
		require.Error(t, err)
		require.Contains(t, out, "need confirmation")
		terraform("kubernetes_version = \"1.32\"\nyes = true")
		u.mustShell(t, "tofu apply -auto-approve")
		require.Equal(t, l.Nodes[0].Address+"=v1.32.3", nodeVersions(t, l.Nodes[0]))
		require.Equal(t, before, onFirstNode(t, l, identities))
		require.NotContains(t, onFirstNode(t, l, "kubectl -n kube-system get configmap rke-user-addon -o yaml"), "tls.key", "the key has left the add-on text")
		u.tunnel(t)
		u.browser(t, "old.example.test").requireLogin(t, terraformPassword)
	})

	s.then("5 the module has all of ranchhand's inputs", func(t *testing.T) {
		variables, err := os.ReadFile(filepath.Join(module, "variables.tf"))
		require.NoError(t, err)
		main, err := os.ReadFile(filepath.Join(module, "main.tf"))
		require.NoError(t, err)
		ranchhands, _, _ := strings.Cut(string(variables), "# Inputs that ranchhand does not have")
		names := regexp.MustCompile(`variable "(\w+)"`).FindAllStringSubmatch(ranchhands, -1)
		require.Len(t, names, 25)
		for _, name := range names {
			require.Contains(t, string(main), "var."+name[1])
		}
	})

	s.then("6 after destroy the steps build it again, and each conforms", func(t *testing.T) {
		u.run(t, 0, "destroy", "--yes")
		conformOn(t, l)
	})
}
