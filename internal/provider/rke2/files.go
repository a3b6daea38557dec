package rke2

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	configFile     = etcDir + "/config.yaml"
	registriesFile = etcDir + "/registries.yaml"
	registryCAFile = etcDir + "/registry-ca.pem"
	admissionFile  = etcDir + "/pod-security.yaml"
	proxyFile      = etcDir + "/proxy.env"
	inputsFile     = etcDir + "/bootstrap-inputs.sh"
	passwordFile   = "/etc/rancher/node/password"
	manifestsDir   = dataDir + "/server/manifests"
	ingressFile    = manifestsDir + "/bootstrap-ingress.yaml"
	chartsFile     = manifestsDir + "/bootstrap-charts.yaml"
	sysctlFile     = "/etc/sysctl.d/60-rke2-cis.conf"
	networkFile    = "/etc/NetworkManager/conf.d/rke2-canal.conf"

	// header tells a file that may be removed from one that the user has put in the same place.
	header = "# Written by bootstrap, which undoes changes to this file.\n"
	// identityComment follows the header in config.yaml, where the tokens do not tell the cluster's identity.
	identityComment = "# Adopted cluster "

	dropIn = "[Service]\nEnvironmentFile=-" + proxyFile + "\nExecStartPre=-/bin/sh -c 'sh " + inputsFile + " start >/run/bootstrap-rke2.started'\n"

	unmanagedDevices = "[keyfile]\nunmanaged-devices=interface-name:flannel*;interface-name:cali*;interface-name:tunl*;" +
		"interface-name:vxlan.calico;interface-name:vxlan-v6.calico;interface-name:wireguard.cali;interface-name:wg-v6.cali\n"

	// serverTaint keeps all but RKE2's critical add-ons off a server that is no worker.
	serverTaint = "CriticalAddonsOnly=true:NoExecute"
)

// readAtStart are the files of ours that inputs.sh lists.
var readAtStart = []string{configFile, registriesFile, registryCAFile, admissionFile, proxyFile}

func dropInFile(node host.Node) string {
	return "/etc/systemd/system/" + unitOf(node) + ".service.d/bootstrap.conf"
}

func managedFiles(node host.Node) []string {
	return slices.Concat(readAtStart, []string{inputsFile, dropInFile(node), passwordFile, ingressFile, chartsFile,
		sysctlFile, networkFile, namesFile, joinFile})
}

type file struct {
	path, text string
	mode       fs.FileMode
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// inputDigest is what inputs.sh prints for the file.
func (f file) inputDigest() string {
	var kept strings.Builder
	for line := range strings.Lines(f.text) {
		if joining := strings.HasPrefix(line, keyServer+":") || strings.HasPrefix(line, keyToken+":"); !joining || f.path != configFile {
			kept.WriteString(line)
		}
	}
	return digest(kept.String())
}

// yamlText takes only data that came from YAML or from this package, which cannot fail.
func yamlText(data any) string {
	text, _ := yaml.Marshal(data)
	return string(text)
}

func configText(config document, t token) string {
	if t.isAdopted() {
		return header + identityComment + t.identity() + "\n" + yamlText(config)
	}
	return header + yamlText(config)
}

// A blueprint is all that decides the files on a cluster's nodes.
type blueprint struct {
	*settings
	token token
	// passwords are the record's.
	passwords map[string]string
	// sans are further names for the API's certificate, and kept is their record.
	sans   []string
	kept   *provider.KeptNames
	proxy  config.Proxy
	charts chartPlan
}

// A way is how a node joins. The zero one founds the cluster.
type way struct {
	server string
	// caHash lets the node verify the server before it sends its token.
	caHash string
}

func (b blueprint) config(m *machine, via way) document {
	d := document{"node-name": m.Name, "node-ip": m.InternalAddress}
	if m.usesSELinux() {
		d[keySELinux] = true
	}
	for key, value := range b.document {
		if m.isServer() || forAgents(key) {
			d[key] = value
		}
	}
	if m.isServer() {
		if sans := b.tlsSANs(); len(sans) > 0 {
			d[keySANs] = sans
		}
		if taints := b.list(keyTaints); !m.Has(config.RoleWorker) && !slices.Contains(taints, serverTaint) {
			d[keyTaints] = append(taints, serverTaint)
		}
		timers := engine.EtcdTimers(b.cluster.Endpoint, func(flag string) bool { return strings.Contains(b.text(keyEtcdArgs), flag) })
		for _, flag := range slices.Sorted(maps.Keys(timers)) {
			d[keyEtcdArgs] = append(d.list(keyEtcdArgs), flag+"="+timers[flag])
		}
		if b.writesAdmission() {
			d[keyAdmission] = admissionFile
		}
	}
	if via.server != "" {
		d[keyServer] = via.server
	}
	return d.withTokens(m, b.token, via.caHash)
}

// withTokens sets the tokens in a node's config.yaml. caHash counts only for a node that joins, and may be "".
func (d document) withTokens(m *machine, t token, caHash string) document {
	// An agent's token does not open the CAs' keys, as a server's does.
	user, password := "node", t.forAgents()
	if m.isServer() {
		user, password, d[keyAgentToken] = "server", t.server, t.forAgents()
	}
	if d[keyToken] = password; d.text(keyServer) != "" && caHash != "" {
		d[keyToken] = caHash + "::" + user + ":" + password
	}
	return d
}

// files returns what a node should have.
func (b blueprint) files(m *machine, via way) []file {
	var files []file
	add := func(wanted bool, path string, mode fs.FileMode, text string) {
		if wanted {
			files = append(files, file{path, header + text, mode})
		}
	}
	registry, proxy := b.cluster.Registry, host.ProxyEnvFile(b.proxy)
	files = append(files, file{configFile, configText(b.config(m, via), b.token), 0o600})
	add(true, inputsFile, 0o644, scriptText("inputs"))
	add(true, dropInFile(m.Node), 0o644, dropIn)
	add(registry.Mirror != "" || registry.Username != "", registriesFile, 0o600, registriesText(registry))
	add(b.registryCA != nil, registryCAFile, 0o644, string(b.registryCA))
	add(proxy != "", proxyFile, 0o600, proxy)
	if m.isServer() {
		add(b.managesIngress() && b.manifest != "", ingressFile, 0o600, b.manifest)
		add(b.writesAdmission(), admissionFile, 0o600, b.admission())
	}
	add(b.cis(), sysctlFile, 0o644, sysctlText())
	add(m.seen.Has("network-manager"), networkFile, 0o644, unmanagedDevices)
	files = slices.Concat(files, b.chartFiles(m), b.namesFiles(m), joinFiles(m))
	if !m.seen.Pairs("file").Has(passwordFile) {
		// The cluster remembers it by the node's name, so a random one would lock out a machine that is rebuilt.
		files = append(files, file{passwordFile, cmp.Or(b.passwords[m.Name], b.token.forNode(m.Name)) + "\n", 0o600})
	}
	return files
}

func (b blueprint) chartFiles(m *machine) []file {
	if !m.isServer() || b.charts.text == "" {
		return nil
	}
	return []file{{chartsFile, b.charts.text, 0o600}}
}
