package rke2

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const release = "v1.35.7+rke2r1"

var testToken = token{server: "the-servers-secret"}

func clusterWith(t require.TestingT, rke2 string) *config.Cluster {
	given, err := config.SettingsOf(rke2)
	require.NoError(t, err)
	return &config.Cluster{Provider: Name, EngineVersion: release, RKE2: given}
}

func blueprintOf(t require.TestingT, cluster *config.Cluster) blueprint {
	s, err := readSettings(cluster)
	require.NoError(t, err)
	return blueprint{settings: s, token: testToken}
}

// blankMachine is a server for s, one that is no worker for c, and an agent for a.
func blankMachine(number int, kind rune) *machine {
	return newMachine(host.Node{Node: config.Node{
		Name: fmt.Sprint("n", number), Address: fmt.Sprint("10.0.0.", number), InternalAddress: fmt.Sprint("10.0.0.", number), Roles: rolesOf(kind != 'a', kind == 'c'),
	}}, host.ParseLines("machine x86_64\nActiveState inactive"))
}

func encoded(text string) []string { return []string{base64.StdEncoding.EncodeToString([]byte(text))} }

var validCertificate = certificateEnding(time.Now().AddDate(1, 0, 0))

func certificateEnding(end time.Time) []string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(end.Unix()), NotAfter: end}
	der, _ := x509.CreateCertificate(nil, template, template, key.Public(), key)
	return encoded(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

// write makes a machine look as it does once its files are written.
func (o *observation) write(m *machine) {
	password := m.seen.Pairs("file").Get(passwordFile)
	files := o.files(m, o.machines.wayIn(m))
	m.seen["file"], m.seen["input"], m.seen["ours"] = nil, nil, nil
	if password != "" {
		m.seen["file"] = []string{passwordFile + " " + password}
	}
	for _, f := range files {
		m.seen["file"] = append(m.seen["file"], fmt.Sprintf("%s %s %o", f.path, digest(f.text), f.mode))
		if f.path != passwordFile {
			m.seen["ours"] = append(m.seen["ours"], f.path)
		}
		if slices.Contains(readAtStart, f.path) {
			m.seen["input"] = append(m.seen["input"], f.path+" "+f.inputDigest())
		}
		if f.path == inputsFile {
			m.seen["inputs-script"] = []string{""}
		}
		if f.path == chartsFile {
			m.seen["charts"] = encoded(f.text)
		}
		if f.path == namesFile {
			m.seen["api-names"] = encoded(f.text)
		}
		if f.path == joinFile {
			m.seen["input"] = append(m.seen["input"], f.path+" "+digest(f.text))
		}
		if f.path == configFile {
			m.seen["config"], m.config = encoded(f.text), parseDocument([]byte(f.text))
		}
	}
}

// publicFirst gives a machine a default route on another interface than that of its cluster address.
func publicFirst(m *machine) {
	number := strings.TrimPrefix(m.Name, "n")
	m.seen["address"], m.seen["default-interface"] = []string{"eth0 203.0.113." + number, "ens" + number + " " + m.InternalAddress}, []string{"eth0"}
}

// boot makes a machine look as it does once RKE2 has started with what is on its disk.
func boot(m *machine) {
	for key, value := range host.ParseLines("ActiveState active\nUnitFileState enabled\nInvocationID 1\nversion " + release) {
		m.seen[key] = value
	}
	m.seen["started"] = append([]string{"invocation 1"}, m.seen["input"]...)
	m.seen["kubelet"] = validCertificate
	if m.isServer() {
		m.seen["etcd-data"], m.seen["ca-hash"], m.seen["kube-apiserver"] = []string{""}, []string{"K10abc"}, m.seen["kubelet"]
		m.seen["kubeconfig"] = encoded(fmt.Sprintf(`{current-context: default, contexts: [{name: default, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {certificate-authority-data: Y2E=}}], users: [{name: u, user: {client-certificate-data: %[1]s, client-key-data: %[1]s}}]}`, encoded(m.Name)[0]))
	}
}

// running returns a settled cluster, with one machine for each letter of kinds. Servers come first.
func running(t require.TestingT, kinds, rke2 string) *observation {
	o := &observation{blueprint: blueprintOf(t, clusterWith(t, rke2)), stored: &record{}}
	for i, kind := range kinds {
		m := blankMachine(i+1, kind)
		o.machines = append(o.machines, m)
		o.write(m)
		boot(m)
		node := corev1.Node{}
		node.Name, node.Status.NodeInfo.KubeletVersion = m.Name, release
		o.nodes = append(o.nodes, node)
	}
	o.stored = o.settled()
	return o
}

func (o *observation) want(t require.TestingT, rke2 string) {
	o.blueprint = blueprintOf(t, clusterWith(t, rke2))
}

func (o *observation) diff() (step.Diff, error) {
	return kubernetes{driver: driver{engine.Machines{Cluster: o.cluster}}}.Diff(o)
}

func (o *observation) changes(t require.TestingT) []step.Change {
	diff, err := o.diff()
	require.NoError(t, err)
	return diff.Changes
}
