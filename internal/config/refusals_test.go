package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// expectOneProblem wants exactly one, so that a mistake brings no false problems with it.
func expectOneProblem(t *testing.T, tests map[string]run) {
	t.Helper()
	for want, input := range tests {
		t.Run(want, func(t *testing.T) {
			problems := input.problems(t)
			require.Len(t, problems, 1)
			require.Contains(t, problems[0], want)
		})
	}
}

func TestAKeyThatLacksOneIndentIsNotTakenForACluster(t *testing.T) {
	for _, stray := range []string{"endpoint: {address: k.example.com}", "ssh: {user: ubuntu}", "certificate: {dns_names: [r.example.com]}"} {
		problems := file("clusters:\n  rancher: {nodes: a.test}\n  " + stray + "\n").problems(t)
		require.Len(t, problems, 1, stray)
		require.Contains(t, problems[0], "is a key of a cluster, but it stands where a cluster's name does")
	}
}

func TestAWrongIndentIsFoundOnItsOwnLine(t *testing.T) {
	const before = "# a comment\nclusters:\n  mgmt:\n    nodes:\n      - a.test\n    ssh: {user: admin,\n      port: 22}\n"
	for _, faulty := range []string{"   rancher: true", " rancher: true", "    - b.test"} {
		for _, after := range []string{"", "\n", "\n    provider: rke\n\n"} {
			problems := file(before + faulty + after).problems(t)
			require.Len(t, problems, 1)
			require.Regexp(t, `^bootstrap.yaml:8: not valid YAML`, problems[0], "%q", faulty+after)
		}
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	require.Equal(t, []string{
		`bootstrap.yaml:4:5: duplicate key "nodes", first on line 3 | Keep one of them, or join the two.`,
		`bootstrap.yaml:5:5: unknown key "sshKeyPath" | Did you mean key_path, indented under ssh?`,
		`bootstrap.yaml:6:17: port: "abc": not a whole number | Correct the value.`,
		`bootstrap.yaml:7:31: env::UNSET: the environment variable is not set | Export UNSET, or remove the reference.`,
		`bootstrap.yaml:8:25: kubernetes_version: the images of Kubernetes v1.32.7 need a paid RKE Extended Life subscription | Use v1.32.6, the newest public 1.32.`,
	}, oneCluster(
		"nodes: a.test",
		"nodes: b.test",
		"sshKeyPath: k",
		"ssh: {port: abc}",
		"rancher: {admin_password: env::UNSET}",
		"kubernetes_version: 1.32.7",
	).problems(t))
}

func TestRefusesFiles(t *testing.T) {
	expectOneProblem(t, map[string]run{
		"no nodes are given":                                   {},
		"nope.yaml: no such file":                              {args: "-f nope.yaml --node-ips a.test"},
		"is a directory":                                       {args: "-f ."},
		"expected keys with values, found nothing":             file("# empty\n"),
		"no clusters":                                          file("version: 1\n"),
		"clusters: expected keys":                              file("clusters: [a]\n"),
		"Install a newer bootstrap":                            file("version: 2\nfleets: {}\n"),
		`"1.30" is not a version of this file`:                 file("version: 1.30\nclusters: {c: {nodes: a.test}}"),
		"bootstrap.yaml:3:1: a tab or a no-break":              file("clusters:\n  c:\n\tnodes: a.test\n"),
		"bootstrap.yaml:2:1: a tab or a no-break":              file("clusters:\n\u00a0\u00a0c:\n\u00a0\u00a0\u00a0\u00a0nodes: a.test\n"),
		"bootstrap.yaml:1:9: a tab or a no-break":              file("version:\u00a01\nclusters: {}\n"),
		"bootstrap.yaml:1: not valid YAML":                     file("```yaml\n"),
		"a second YAML document":                               file("version: 1\n---\nclusters: {}\n"),
		"not valid YAML":                                       oneNode("ssh: {user: a"),
		"bootstrap.yaml:3:31: not UTF-8":                       oneNode("rancher: {admin_password: caf\xe9}"),
		"bootstrap.yaml: not UTF-8":                            file("c\x00l\x00"),
		`"../x" cannot be the name of a cluster`:               file("clusters: {../x: {nodes: a.test}}"),
		"cluster c: expected keys":                             file("clusters:\n  c:\n"),
		"Docker cannot name images at this mirror":             oneNode("provider: rke", "registry: {mirror: m}"),
		"Did you mean existing?":                               oneCluster("provider: exsting"),
		"Did you mean admin_password, indented under rancher?": oneNode("admin_password: x"),
		"Did you mean dns_names?":                              oneNode("certificate: {dnsNames: a.test}"),
		"The valid keys here are api_port":                     oneNode("tunnel: {zzz: 1}"),
		"ssh: expected keys with values":                       oneNode("ssh: user:me"),
		"only a secret can be a reference":                     oneNode("ssh: {user: 'env::USER'}"),
		"3:10: expected keys with values":                      oneNode("rke: calico"),
		"neither id nor use":                                   oneNode("addons: [{with: {}}]"),
		"Did you mean mgmt?":                                   file("clusters: {mgmt: {nodes: a.test}}").with("--only mgnt"),
		"but there are several: a, b":                          file("clusters: {a: {nodes: a.test}, b: {nodes: b.test}}").with("--ssh-username me"),
		"--rancher-version: the cluster has no":                oneNode().with("--rancher-version 2.11.3"),
	})
}

func TestRefusesNodes(t *testing.T) {
	expectOneProblem(t, map[string]run{
		"--node-ips: the list of nodes is empty": oneNode().with("--node-ips="),
		"cluster c: the list of nodes is empty":  oneCluster("rancher:"),
		"A.test is listed twice":                 oneCluster("nodes: [a.test, 'A.test:22']"),
		"two nodes have the cluster address":     oneCluster("nodes: [a.test:1, a.test:2]"),
		"two nodes have the name n":              oneCluster("nodes: [{address: a.test, name: n}, {address: b.test, name: N}]"),
		`"web_01" cannot be the name`:            oneCluster("nodes: [{address: web, name: Web_01}]"),
		"RKE needs IPv4":                         oneCluster("nodes: '[::1]:2222'"),
		`"::2" is not an IPv4 address`:           oneCluster("nodes: {address: a.test, internal_address: '::2'}"),
		"without leading zeros":                  oneCluster("nodes: 010.0.0.1"),
		"no address":                             oneCluster("nodes: [{name: n}]"),
		"expected keys with values, found a li":  oneCluster("nodes: [[a.test]]"),
		"contradicts":                            oneCluster("nodes: {address: 'a.test:22', port: 23}"),
		"70000 is not a port":                    oneNode("ssh: {port: 70000}"),
		`"-oX" is not a user name`:               oneNode("ssh: {user: -oX}"),
		"Choose from etcd, controlplane, worker": oneCluster("nodes: {address: a.test, roles: all}"),
		"no node has the role etcd":              oneCluster("nodes: {address: a.test, roles: [worker, controlplane]}"),
		"the list of roles is empty":             oneCluster("nodes: {address: a.test, roles: []}"),
		"also a node of cluster a":               file("clusters: {a: {nodes: n.test}, b: {nodes: n.test}}"),
		"local port 16444":                       file("clusters: {a: {nodes: a.test, tunnel: {api_port: 16444}}, b: {nodes: b.test}}"),
		"nodes does not apply":                   oneNode("kube_config: k"),
		"kubectl context is never used":          oneCluster("provider: existing"),
		"exclude each other":                     oneCluster("kube_config: {path: k, token: t}"),
		"neither a path nor a host with a token": oneCluster("kube_config: {host: k.test}"),
	})
}

func TestRefusesVersions(t *testing.T) {
	flags := func(args string) run { return run{args: "--provider rke --node-ips a.test " + args} }
	expectOneProblem(t, map[string]run{
		"Rancher 2.7.5 needs Kubernetes 1.23 to 1.26, not v1.27.16 | These fit each other: Kubernetes v1.27.16, Rancher 2.9.3, cert-manager v1.16.5.": flags(
			"--rancher-version v2.7.5 --kubernetes-version 1.27"),
		"Rancher 2.8.2 needs Kubernetes 1.25 to 1.27": flags("--rancher-version 2.8.2 --kubernetes-version 1.28"),
		"Rancher 2.12.3 does not run on RKE":          flags("--rancher-version 2.12"),
		"does not know Rancher 2.16.0":                flags("--rancher-version 2.16.0"),
		"cert-manager v1.21.1 needs Kubernetes 1.33":  flags("--cert-manager-version 1.21.1"),
		"Kubernetes v1.32.6, Rancher 2.11.3":          flags("--kubernetes-version 1.22"),
		"RKE does not know Kubernetes 1.33":           flags("--kubernetes-version 1.33"),
		"RKE does not know Kubernetes v1.32.1 ":       flags("--kubernetes-version 1.32.1"),
		"v1.32.6+rke2r1":                              flags("--kubernetes-version v1.32.6+rke2r1"),
		`"latest" is not a version`:                   flags("--helm-version latest"),
		"3.14 has no patch number":                    flags("--helm-version 3.14"),
		`RKE does not accept Docker "29.0"`:           flags("--docker-version 29.0"),
		"does not apply to the Docker source distro":  flags("--docker-version 28.1 --docker-source distro"),
		"cannot tell which Kubernetes RKE v0.2.8":     flags("--rke-version 0.2.8"),
		"unknown placeholder":                         oneNode("tools: {helm: {url: 'https://m.test/{os}'}}"),
	})
}

func TestRefusesRancherAndCertificates(t *testing.T) {
	expectOneProblem(t, map[string]run{
		"RANCHER_PASSWORD: the admin password has 74 bytes": {args: "--node-ips a.test", env: vars{"RANCHER_PASSWORD": strings.Repeat("é", 37)}},

		"holds a line break":                  oneNode("rancher:", "  admin_password: |", "    abc"),
		"admin_password: has no value":        oneNode("rancher:", "  admin_password: #abc"),
		"Move it to rancher.admin_password":   oneNode("rancher: {values: {bootstrapPassword: x}}"),
		"needs hostname and ingress_class":    oneCluster("kube_config: k", "rancher: {hostname: r.test}"),
		"cannot be the host of an Ingress":    oneNode("rancher: {hostname: 10.0.0.1}"),
		"url: not a valid URL":                oneNode("rancher: {url: 'http://r.test'}"),
		"not the URL of a server alone":       oneNode("rancher: {url: r.test/dashboard}"),
		"does not cover a.b.example.test":     oneNode("rancher: {url: a.b.example.test}", "certificate: {dns_names: '*.example.test'}"),
		"URL cannot be a wildcard":            oneNode("rancher:", "certificate: {dns_names: '*.example.test'}"),
		"the certificate has no names":        oneNode("rancher:", "certificate: {dns_names: []}"),
		"takes no scheme":                     oneNode("certificate: {dns_names: 'https://r.test'}"),
		"has a port":                          oneNode("certificate: {dns_names: 'r.test:443'}"),
		"needs cert_file and key_file":        oneNode("certificate: {cert_file: c}"),
		"no file of sensitive inputs was giv": oneNode("rancher: {admin_password: 'sensitive::k'}"),
		"env::UNSET":                          oneNode("rancher: {values: {a: [{b: 'env::UNSET'}]}}"),
	})
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	const secret = "hunter2"
	password := func(text string) run { return oneNode("rancher:", "  admin_password: "+text) }
	for _, input := range []run{
		password("*" + secret), password("!" + secret), password("&" + secret), password("@" + secret), password("[" + secret + "]"),
		password(strings.Repeat(secret, 11)),
		oneNode("proxy: {http: 'http://me:" + secret + "%zz@proxy'}"),
		oneCluster("nodes: me:" + secret + "@a.test"),
		tfvars("admin_password = " + secret), tfvars(`admin_password = "${` + secret + `}"`), tfvars(`admin_password = "\` + secret + `"`),
		tfvars("node_ips = \"a.test\"\nnewrelic_license_key = \"k\"\nhelm_v3_registry_password = \"" + secret + "!\""),
	} {
		require.NotContains(t, strings.Join(input.problems(t), "\n"), secret)
	}
}

func TestAKeyInTheWrongPlaceIsSentToItsOwn(t *testing.T) {
	for hint, input := range map[string]run{
		"Indent it under that cluster": file("clusters: {a: {nodes: [10.0.0.1]}}\nendpoint: {floating_ip: 10.0.0.9}"),
		"at the top of the file":       oneNode("state: {url: s3://b/x}"),
		"Did you mean location?":       oneNode("region: north"),
		"Did you mean project?":        oneNode("compartment: c"),
		"Choose from rke":              oneNode("provider: oke"),
	} {
		require.Contains(t, input.problems(t)[0], hint)
	}
}
