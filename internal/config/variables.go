package config

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// variable is a setting that a flag, a tfvars file or a Terraform output can give: ranchhand's 25, and a few more.
type variable struct {
	name string
	kind variableKind
	// key is the cluster key that it sets. Without one, overlay.go or newrelic.go translates it.
	key   string
	usage string
}

type variableKind int

const (
	textVariable variableKind = iota
	listVariable
	secretVariable
)

// The variables that more than one file names.
const (
	varNodes      = "node_ips"
	varProvider   = "provider"
	varWorkingDir = "working_dir"
	varSSHConfig  = "ssh_config"
	varProxyHost  = "ssh_proxy_host"
	varImageTag   = "rancher_image_tag"
)

// FingerprintsVariable is for a site whose mirror serves every configuration, perhaps under Docker's own name.
const FingerprintsVariable = "BOOTSTRAP_DOCKER_KEY_FINGERPRINTS"

func variables() []variable {
	return []variable{
		{varNodes, listVariable, "nodes", "comma-separated `ADDRESSES` of the nodes, each as [user@]host[:port] or public:private"},
		{varProvider, textVariable, "", "`ENGINE` that builds Kubernetes on the nodes: rke2 or rke (default: the one that the cluster has or the other input needs, else rke2)"},
		{varWorkingDir, textVariable, "", "`FOLDER` for kubeconfigs and state (default: that of the file, else the current one)"},
		{"ssh_username", textVariable, "ssh.user", "`NAME` of the SSH user on the nodes (default: from ssh_config, else admin)"},
		{"ssh_key_path", textVariable, "ssh.key_path", "SSH private key `FILE`"},
		{varProxyHost, textVariable, "", "jump `HOST`, as [user@]host[:port]"},
		{"ssh_proxy_user", textVariable, "", "`NAME` of the SSH user on the jump host"},
		{varSSHConfig, textVariable, "ssh.config_file", "`FILE` to read in place of ~/.ssh/config"},
		{"ansible_ssh_timeout", textVariable, "ssh.timeout", "`SECONDS` allowed for one SSH connection attempt"},
		{"ansible_ssh_retries", textVariable, "", "wait for a booting node as long as this `NUMBER` of retries would take"},
		{"cert_dnsnames", listVariable, "certificate.dns_names", "DNS `NAMES` for the certificate (default " + defaultDNSName + ")"},
		{"cert_ipaddresses", listVariable, "certificate.ip_addresses", "IP `ADDRESSES` for the certificate"},
		{"admin_password", secretVariable, "rancher.admin_password", "Rancher's admin password, as a `REFERENCE` such as file::PATH (default: $" + passwordVariable + ", else generated)"},
		{"kubernetes_version", textVariable, "kubernetes_version", "`VERSION` of Kubernetes"},
		{"docker_source", textVariable, "docker.source", "`SOURCE` of Docker: docker-ce (default), distro or existing"},
		{"docker_version", textVariable, "docker.version", "`VERSION` of Docker CE (default: the newest that RKE accepts)"},
		{"docker_key_fingerprints", listVariable, "docker.key_fingerprints", "`FINGERPRINTS` of the keys with which a mirror signs Docker CE (default: $" + FingerprintsVariable + ", else Docker's)"},
		{"rke_version", textVariable, "tools.rke.version", "`VERSION` of rke on the nodes; also picks the engine rke, and the version of Kubernetes when none is given"},
		{"kubectl_version", textVariable, "tools.kubectl.version", "`VERSION` of kubectl on the nodes (default: that of Kubernetes)"},
		{"helm_version", textVariable, "tools.helm.version", "`VERSION` of helm on the nodes"},
		{"cert_manager_version", textVariable, "cert_manager.version", "`VERSION` of the cert-manager chart"},
		{"rancher_version", textVariable, "rancher.version", "`VERSION` of the Rancher chart"},
		{varImageTag, textVariable, "", "`TAG` of the Rancher image (default: the chart's)"},
		{"newrelic_license_key", secretVariable, "", "New Relic licence key, as a `REFERENCE` such as env::NAME; adds the newrelic add-on"},
		{"newrelic_namespace", textVariable, "", "Kubernetes `NAMESPACE` of New Relic"},
		{"newrelic_service_name", textVariable, "", "`NAME` of the New Relic chart in a private registry"},
		{"newrelic_service_version", textVariable, "", "`VERSION` of the New Relic chart"},
		{"helm_v3_registry_host", textVariable, "", "`HOST` of a private OCI registry with the New Relic chart"},
		{"helm_v3_namespace", textVariable, "", "`PATH` of the chart's folder in that registry"},
		{"helm_v3_registry_user", textVariable, "", "`NAME` of the user at that registry"},
		{"helm_v3_registry_password", secretVariable, "", "its base64-encoded password, as a `REFERENCE` such as env::NAME"},
	}
}

// given holds the variables that are set: a scalar each, or a list for a listVariable.
type given map[string]*tree.Node

func (g given) text(name string) string { return trimmed(g[name]) }

// readVariables gathers the variables. Flags win over Terraform output, and that over tfvars.
func (l *loader) readVariables() {
	for _, name := range l.in.VarFiles {
		if root := l.parseFile(name, formatOf(name, formatHCL)); root != nil {
			l.readVarFile(root)
		}
	}
	l.readTerraformOutput()
	for _, v := range variables() {
		if values := l.in.Variables[v.name]; len(values) > 0 {
			l.set(v, l.flagValue(v, values))
		}
	}
}

func (l *loader) flagValue(v variable, values []string) *tree.Node {
	at := l.flagPosition(flagName(v.name))
	n := tree.Text(at, values[len(values)-1])
	switch {
	case v.kind == listVariable:
		n.Text = strings.Join(values, ",")
	case v.kind == secretVariable && n.Text != "":
		if n.Final = false; !isReference(n) {
			l.leaks = append(l.leaks, at.String()+": other users of this machine can read a command line; pass env::NAME or file::PATH")
			l.warnOfOneColon(n)
		}
	}
	return n
}

// set follows ranchhand: empty text means "not set", but an empty list is a list.
func (l *loader) set(v variable, n *tree.Node) {
	switch {
	case v.name == varNodes:
		l.given[v.name] = l.nodeList(n)
	case n.IsNull():
	case v.kind == listVariable:
		l.given[v.name] = asList(n)
	case n.Kind != tree.Scalar:
		l.Add(n.At.Errorf("Give one value, in quotes.", "%s: expected %s, found %s", v.name, tree.Scalar, n.Kind))
	case v.name == varProvider && n.Text != "" && !l.namesEngine(n):
		hint := "Give " + l.process.Providers.anyEngine() + ". Other providers are named in " + DefaultFile + "."
		l.Add(n.At.Errorf(hint, "%+q is no engine", n.Text))
	case n.Text != "" || v.name == varProxyHost && n.At.Line == 0: // an empty flag takes the file's jump host away
		text := *n
		text.Bare = false // every variable is text, also a key of digits alone
		l.given[v.name] = &text
	}
}

func (l *loader) namesEngine(n *tree.Node) bool {
	return l.process.Providers.engine(strings.ToLower(trimmed(n))) != nil
}

func asList(n *tree.Node) *tree.Node {
	switch {
	case n.IsNull():
		return &tree.Node{Kind: tree.List}
	case n.Kind == tree.List:
		return n
	case n.Kind == tree.Scalar:
		return &tree.Node{At: n.At, Kind: tree.List, Items: splitScalar(n)}
	}
	return &tree.Node{At: n.At, Kind: tree.List, Items: []*tree.Node{n}}
}

// readVarFile warns about a foreign variable, as Terraform does, but refuses one that looks like a typo.
func (l *loader) readVarFile(root *tree.Node) {
	if root.Kind != tree.Map {
		l.Add(root.At.Errorf("Pass a list of nodes with --terraform-output.", "expected variables, found %s", root.Kind))
	}
	known := variables()
	if n := root.Get(varProvider); n == nil || !l.namesEngine(n) { // other modules have a variable of that name
		known = slices.DeleteFunc(known, func(v variable) bool { return v.name == varProvider })
	}
	var foreign []string
	for _, field := range root.Fields {
		if len(foreign) > maxListItems {
			l.Add(field.At.Errorf("Check that this is the right file.", "more than the limit of %d variables", maxListItems))
			return
		}
		if i := slices.IndexFunc(known, func(v variable) bool { return v.name == field.Key }); i >= 0 {
			l.set(known[i], field.Value)
		} else if i := slices.IndexFunc(known, func(v variable) bool { return isTypo(field.Key, v.name) }); i >= 0 {
			l.Add(field.At.Errorf("Did you mean "+known[i].name+"?", "unknown variable %+q", field.Key))
		} else if field.Key != "//" { // a comment in Terraform's JSON
			foreign = append(foreign, field.Key)
		}
	}
	if len(foreign) > 0 {
		l.warn(tree.Position{Source: root.At.Source}, "not ranchhand's variables, so not used: %s", strings.Join(foreign, ", "))
	}
}

// isTypo allows one slip in a short name and two in a long one, so that aks_version is not rke_version.
func isTypo(typed, name string) bool {
	const longName = 12
	slips := 1
	if len(name) >= longName {
		slips = 2
	}
	return len(typed) < 2*len(name) && levenshtein.Distance(squash(typed), squash(name), nil) <= slips
}
