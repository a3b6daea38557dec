package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func TestFileResolves(t *testing.T) {
	dir := t.TempDir()
	c := run{files: files{"infra/b.yaml": sample(t, "full.yaml")}, args: "-f infra/b.yaml", dir: dir}.load(t)
	summary, err := json.Marshal(c.Summary())
	require.NoError(t, err)
	require.JSONEq(t, `{"clusters": [
	  {"name": "mgmt", "environment": "", "provider": "rke", "location": "", "kubernetes_version": "v1.30.14",
	   "nodes": [
	    {"name": "10.0.1.5", "address": "10.0.1.5", "port": 22, "user": "rocky", "roles": ["etcd", "controlplane", "worker"]},
	    {"name": "node-2.example.test", "address": "NODE-2.example.test", "port": 2222, "user": "ubuntu", "roles": ["etcd", "controlplane", "worker"]},
	    {"name": "10.0.1.7", "address": "2001:db8::7", "port": 22, "user": "rocky", "roles": ["worker"]}],
	   "certificate": {"dns_names": ["*.example.com", "rancher.example.com"], "ip_addresses": ["203.0.113.7"]}},
	  {"name": "old", "environment": "", "provider": "existing", "location": "", "kubernetes_version": "", "nodes": [],
	   "certificate": {"dns_names": [], "ip_addresses": []}}]}`, string(summary))

	mgmt, old := c.Clusters[0], c.Clusters[1]
	require.Equal(t, filepath.Join(dir, "infra"), c.WorkingDir)
	require.Equal(t, config.SSH{
		User:      "rocky",
		KeyPath:   config.Path(filepath.Join(dir, "infra/keys/id_ed25519")),
		ProxyJump: []config.Hop{{Address: "bastion.example.com", User: "admin"}},
		Timeout:   config.Duration(45 * time.Second),
	}, mgmt.SSH)
	require.Equal(t, "https://rancher.example.com", mgmt.Rancher.URL)
	require.Equal(t, "http://proxy.example.com:3128", mgmt.Proxy.HTTP.Reveal())
	require.Equal(t, []string{"2.11.3", "v1.18.6", "27.5"}, []string{mgmt.Rancher.Version, mgmt.CertManager.Version, mgmt.Docker.Version})
	require.Equal(t, config.Tunnel{APIPort: 16444, RancherPort: 8444}, old.Tunnel)
	require.Nil(t, old.Rancher)
	require.Equal(t, []string{"metrics-server", "metrics-server", "infra/b.yaml:26:9"}, []string{mgmt.Addons[0].ID, mgmt.Addons[0].Use, mgmt.Addons[0].Position})
	require.Equal(t, []string{"web"}, mgmt.Addons[2].Needs)
	require.Equal(t, []string{"café 0123456789", "p%40ss-word", "p@ss-word"}, c.Secrets())
	require.Empty(t, c.Warnings)
}

func TestFlagsAloneGiveTheDefaultsOfRKE(t *testing.T) {
	dir := t.TempDir()
	loaded := run{args: "--provider rke --node-ips 10.0.0.1,10.0.0.2, --node-ips 10.0.0.3", dir: dir}.load(t)
	c := loaded.Clusters[0]
	require.Equal(t, dir, loaded.WorkingDir)
	require.Equal(t, []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}, addresses(c))
	require.Equal(t,
		[]string{"rancher-cluster", "v1.32.6", "v1.32.6-rancher1-1", "v1.32.6", "v3.19.0", "v1.8.6", "2.11.3", "v1.20.3", "docker-ce", "https://domino.rancher"},
		[]string{c.Name, c.KubernetesVersion, c.EngineVersion, c.Tools.Kubectl.Version, c.Tools.Helm.Version, c.Tools.RKE.Version,
			c.Rancher.Version, c.CertManager.Version, c.Docker.Source, c.Rancher.URL})
	require.Equal(t, config.SSH{}, c.SSH, "left for ssh_config")
	require.True(t, c.Rancher.AdminPassword.IsZero())
}

func TestSavedFormsGiveTheSameResult(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		}
	}
	forms := map[string]func(string) string{
		"CRLF":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":                func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"byte-order mark":   func(s string) string { return "\ufeff" + s },
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
		"no last line end":  strings.TrimSpace,
		"trailing spaces":   func(s string) string { return strings.ReplaceAll(s, "\n", "  \n") },
		"trailing tabs":     func(s string) string { return strings.ReplaceAll(s, "\n", "\t\n") },
		"lines of one tab":  func(s string) string { return strings.ReplaceAll(s, "\n", "\n\t\n") },
		"comment in Latin1": func(s string) string { return "# caf\xe9\n" + s },
	}
	inputs := map[string]run{
		"bootstrap.yaml": file(sample(t, "full.yaml")).with("--only mgmt"),
		"a.tfvars":       tfvars(sample(t, "ranchhand.tfvars")),
	}
	for name, input := range inputs {
		want := input.load(t)
		for form, save := range forms {
			t.Run(name+"/"+form, func(t *testing.T) {
				got := run{files: files{name: save(input.files[name])}, args: input.args}.load(t)
				require.Equal(t, want.Summary(), got.Summary())
				require.Equal(t, want.Secrets(), got.Secrets())
			})
		}
	}
}

func TestTypedForms(t *testing.T) {
	tests := []struct {
		input     run
		key, want string
	}{
		{oneNode("kubernetes_version: 1.30"), "kubernetes_version", "v1.30.14"},
		{oneNode("kubernetes_version: 1.31.x"), "kubernetes_version", "v1.31.10"},
		{oneNode("kubernetes_version: v1.32.4-rancher1-1"), "tools.kubectl.version", "v1.32.4"},
		{oneNode("kubernetes_version: 1.31", "rancher: {version: 2.10}"), "rancher.version", "2.10.3"},
		{oneNode("kubernetes_version: 1.28", "rancher:"), "rancher.version", "2.10.3"},
		{oneNode("provider: rke", "rancher: true"), "rancher.version", "2.11.3"},
		{oneNode("rancher: false"), "rancher.version", "<nil>"},
		{oneNode("cert_manager: {version: 1.16.2}"), "cert_manager.version", "v1.16.2"},
		{oneNode("tools: {helm: 3.18.4}"), "tools.helm.version", "v3.18.4"},
		{oneNode("tools: {helm: {url: 'https://m.test/{version}/h.tgz'}}"), "tools.helm.checksum_url", "https://m.test/{version}/h.tgz.sha256sum"},
		{oneNode("tools: {rke: {url: 'https://m.test/{version}/rke-{arch}'}}"), "tools.rke.checksum_url", "https://m.test/{version}/sha256sum.txt"},
		{oneNode("docker: {version: v19.03.12}"), "docker.version", "19.03.12"},
		{oneNode(`ssh: {port: "022"}`), "ssh.port", "22"},
		{oneNode("ssh: {port: 2222.0}"), "ssh.port", "2222"},
		{oneNode("ssh: {user: no}"), "ssh.user", "no"},
		{oneNode("ssh: {timeout: 90}"), "ssh.timeout", "1m30s"},
		{oneNode("ssh: {proxy_jump: 'a@j1:2200,[::1]:22'}"), "ssh.proxy_jump.1.address", "::1"},
		{oneNode("certificate: {dns_names: [DNS:10.0.0.9, A.test., a.test], ip_addresses: b.test}"), "certificate", "{[a.test b.test] [10.0.0.9]    <nil> <nil> false false}"},
		{oneNode("certificate: {ip_addresses: 10.0.0.9}"), "certificate.dns_names", "[domino.rancher]"},
		{oneNode("certificate: {dns_names: [], ip_addresses: '2001:DB8:0::1'}", "rancher:"), "rancher.url", "https://[2001:db8::1]"},
		{oneNode("certificate: {cert_file: c, key_file: k}", "rancher:"), "rancher.url", ""},
		{oneNode("rancher: {url: keep}"), "rancher.url", "keep"},
		{oneNode("rancher: {url: keep}"), "certificate.dns_names", "[domino.rancher]"},
		{oneNode("rancher: {url: 'R.test:8443/'}"), "rancher.url", "https://r.test:8443"},
		{oneNode("rancher: {url: 'https://r.test'}"), "certificate.dns_names", "[r.test]"},
		{oneNode("rancher: {url: lb.test, tls_termination: balancer}", "certificate: {dns_names: a.test}"), "rancher.url", "https://lb.test"},
		{oneCluster("nodes: 10.0.0.1, 10.0.0.2"), "nodes.1.address", "10.0.0.2"},
		{oneCluster("nodes: {address: a.test, roles: 'Worker, control-plane, etcd'}"), "nodes.0.roles", "[etcd controlplane worker]"},
		{oneCluster("nodes: [203.0.113.1:10.0.0.1]"), "nodes.0.internal_address", "10.0.0.1"},
		{oneCluster("nodes: [&n {address: a.test, user: me}, {<<: *n, address: b.test}]"), "nodes.1.user", "me"},
		{oneCluster("kube_config: k", "rancher: {hostname: R.test, ingress_class: nginx}"), "certificate.dns_names", "[r.test]"},
		{oneCluster("kube_config: k", "kubernetes_version: v1.35.1-gke.100", "rancher: {hostname: r.test, ingress_class: gce}"), "rancher.version", "2.15.3"},
		{file("---\nclusters: {c: {nodes: a.test}}\n---\n"), "name", "c"},
		{file(`{"version": "1", "clusters": {"c": {"nodes": ["a.test"]}}}`), "name", "c"},
	}
	for _, test := range tests {
		t.Run(test.key+"="+test.want, func(t *testing.T) {
			got, ok := test.input.cluster(t).Lookup(test.key)
			require.True(t, ok)
			require.Equal(t, test.want, fmt.Sprint(got))
			require.NoError(t, checkSchema(t, test.input.files["bootstrap.yaml"]))
		})
	}
}

func TestPrecedence(t *testing.T) {
	dir := t.TempDir()
	c := run{
		dir: dir,
		files: files{
			"sub/b.yaml": "clusters: {c: {nodes: file.test, ssh: {user: file, port: 2200, key_path: k, proxy_jump: file@j.test}, docker: {source: distro}}}",
			"a.tfvars":   "node_ips = [\"vars.test\"]\nssh_username = \"vars\"\ndocker_source = \"existing\"\nssh_proxy_host = \"\"",
		},
		stdin: `{"node_ips": {"value": ["output.test"]}, "ssh_username": {"value": "output"}}`,
		args:  "-f sub/b.yaml --var-file a.tfvars --terraform-output - --ssh-username flag --ssh-key-path k --ssh-proxy-user flag",
	}.cluster(t)
	require.Equal(t, []string{"output.test"}, addresses(c))
	require.Equal(t, config.DockerExisting, c.Docker.Source)
	require.Equal(t, config.SSH{
		User: "flag", Port: 2200, KeyPath: config.Path(filepath.Join(dir, "k")), ProxyJump: []config.Hop{{Address: "j.test", User: "flag"}},
	}, c.SSH)
	require.Empty(t, oneNode("ssh: {proxy_jump: j.test}").with("--ssh-proxy-host=").cluster(t).SSH.ProxyJump)
}

func TestOnlyNeedsNoSecretOfOtherClusters(t *testing.T) {
	two := file("clusters:\n  a: {nodes: a.test, rancher: {admin_password: 'env::UNSET'}}\n  b: {nodes: b.test}\n")
	c := two.with("--only b --ssh-username me").cluster(t)
	require.Equal(t, []any{"b", "me", 16444}, []any{c.Name, c.SSH.User, c.Tunnel.APIPort})
}

func TestSSHConfigAppliesToEveryCluster(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, c := range file("clusters: {a: {nodes: a.test}, b: {nodes: b.test}}").with("--ssh-config ~/cfg").load(t).Clusters {
		require.Equal(t, config.Path("/home/me/cfg"), c.SSH.ConfigFile)
	}
}

func TestPipedFileUsesTheCurrentFolder(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	_, err = writer.WriteString("clusters: {c: {nodes: a.test}}")
	require.NoError(t, errors.Join(err, writer.Close()))
	dir := t.TempDir()
	require.Equal(t, dir, run{dir: dir, args: fmt.Sprintf("-f /dev/fd/%d", reader.Fd())}.load(t).WorkingDir)
}

func TestWarnings(t *testing.T) {
	const base = "--node-ips 10.0.0.1 --cert-dnsnames r.test "
	tests := map[string]run{
		"--admin-password: other users":                   {args: base + "--admin-password 123456789012"},
		"ssh_proxy_user has no effect":                    {args: base + "--ssh-proxy-user me"},
		"newrelic_namespace has no effect":                {args: base + "--newrelic-namespace nr"},
		"kubectl v1.26.7 is more than one minor":          {args: base + "--kubectl-version 1.26.7"},
		"the Rancher image stays at v2.11.2":              {args: base + "--rancher-version 2.11.3 --rancher-image-tag v2.11.2"},
		"cannot check that cert-manager v1.12.0":          {args: base + "--cert-manager-version 1.12.0"},
		"Rancher's URL is https://domino.rancher":         {args: "--node-ips 10.0.0.1"},
		"so not used: aws_region, eks_version":            tfvars("node_ips = \"a.test\"\ncert_dnsnames = \"r.test\"\naws_region = \"x\"\neks_version = 1"),
		"RANCHER_PASSWORD: not used for cluster rancher-": {args: base + "--admin-password env::A", env: vars{"A": "a", "RANCHER_PASSWORD": "b"}},
	}
	for want, input := range tests {
		t.Run(want, func(t *testing.T) {
			loaded := input.load(t)
			warnings := slices.Concat(loaded.Leaks, loaded.Warnings)
			require.Len(t, warnings, 1)
			require.Contains(t, warnings[0], want)
		})
	}
}

func TestThePasswordInEveryURLIsASecret(t *testing.T) {
	const url = `"https://me:hunter2@files.test/x"`
	for _, key := range []string{"rancher: {repository: %s}", "rancher: {images_url: %s}", "cert_manager: {repository: %s}", "docker: {repository: %s}",
		"tools: {helm: {url: %s}}", "tools: {helm: {checksum_url: %s}}", "proxy: {https: %s}"} {
		require.Contains(t, oneNode(strings.Replace(key, "%s", url, 1)).load(t).Secrets(), "hunter2", key)
	}
}
