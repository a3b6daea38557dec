package rke2

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const supervisorPort = "9345"

// A machine is a node as it was found. Its InternalAddress is the cluster address, and its Name the one that it joined under.
type machine struct {
	host.Node
	seen host.Lines
	// config is empty without a config.yaml.
	config document
	// etcdFault is why a server's member is not healthy.
	etcdFault error
	// downPod names a static pod that does not answer. Only Observe looks for that, and for the snapshots' folder.
	downPod          string
	lacksSnapshotDir bool
}

func newMachine(node host.Node, seen host.Lines) *machine {
	m := &machine{Node: node, seen: seen}
	m.config = parseDocument(m.decoded("config"))
	return m
}

// inspectAll looks at every listed node at once. The record may be nil.
func (d driver) inspectAll(ctx context.Context, r *record) (machines, error) {
	return parallel.Each(ctx, d.Nodes, func(ctx context.Context, node host.Node) (m *machine, err error) {
		if node.InternalAddress, err = host.ClusterAddress(ctx, node); err != nil {
			return nil, err
		}
		if known := r.member(node.InternalAddress); known != nil {
			node.Name = known.Name
		}
		if m, err = inspect(ctx, node); err == nil {
			m.expectFloating(d.Cluster.Endpoint.FloatingIP)
		}
		return m, err
	})
}

// inspect runs one script, and asks a server's etcd at the same time.
func inspect(ctx context.Context, node host.Node) (*machine, error) {
	health := parallel.Start(ctx, func() error {
		if !isServer(node) {
			return nil
		}
		return etcdHealth(ctx, node)
	})
	text := host.SystemScript + script("identity") + scriptText("unit") + scriptText("pods") + scriptText("times") + scriptText("observe")
	seen, err := runBatched(ctx, node, text, map[string]string{
		"files": strings.Join(managedFiles(node), " "), "sysctls": strings.Join(slices.Sorted(maps.Keys(cisSysctls)), " "),
	})
	if err != nil {
		return nil, fmt.Errorf("looking at %s: %w", node.Name, err)
	}
	m := newMachine(node, seen)
	m.etcdFault = <-health
	return m, nil
}

func (m *machine) decoded(key string) []byte {
	text, _ := base64.StdEncoding.DecodeString(m.seen.Get(key)) // what is cut short fails to parse
	return text
}

// shown returns the files that observe.sh has printed with their paths.
func (m *machine) shown(key string) (files []file) {
	for _, line := range m.seen[key] {
		content, path, _ := strings.Cut(line, " ")
		text, _ := base64.StdEncoding.DecodeString(content)
		files = append(files, file{path: path, text: string(text)})
	}
	return files
}

func (m *machine) usesSELinux() bool {
	return m.seen.Has("selinux-policy") && m.seen.Get("selinux") != "Disabled"
}

// identity is empty for a machine that no RKE2 has been set up on.
func (m *machine) identity() string {
	switch agents := m.agentsToken(); {
	case m.adoptedIdentity() != "":
		return m.adoptedIdentity()
	case m.caIdentity() != "":
		return m.caIdentity()
	case agents != "":
		return identityOf(agents)
	case m.seen.Has("config"), m.seen.Has("used"):
		return "unknown"
	}
	return ""
}

// adoptedIdentity is the one in a config.yaml that bootstrap has written for an adopted cluster, or "".
func (m *machine) adoptedIdentity() string {
	rest, found := strings.CutPrefix(string(m.decoded("config")), header+identityComment)
	if identity, _, _ := strings.Cut(rest, "\n"); found {
		return identity
	}
	return ""
}

// caIdentity is that of a node which something else has set up, or "".
func (m *machine) caIdentity() string {
	ours := strings.Contains(string(m.decoded("config")), header) || m.hasInputsScript() && generatedToken().MatchString(m.agentsToken())
	if ours {
		return ""
	}
	if chain, _ := certs.Parse(m.decoded("server-ca")); len(chain) > 0 {
		return digest(string(chain[0].Raw))
	}
	return ""
}

func (m *machine) hasInputsScript() bool { return m.seen.Has("inputs-script") }

func (m *machine) password() string { return strings.TrimSpace(string(m.decoded("password"))) }

func (m *machine) agentsToken() string {
	return cmp.Or(m.config.password(keyAgentToken), m.config.password(keyToken))
}

// token is zero unless the node is a server whose two tokens go together.
func (m *machine) token() token {
	t, agents := token{server: m.config.password(keyToken)}, m.config.password(keyAgentToken)
	switch identity := m.adoptedIdentity(); {
	case identity != "" && agents != "":
		return token{t.server, agents, identity}
	case t.forAgents() == agents:
		return t
	}
	return token{}
}

func (m *machine) isServer() bool { return isServer(m.Node) }

// active means that RKE2 has told systemd that it is ready. On a server, the API is then up and etcd has a vote.
func (m *machine) active() bool { return m.seen.Get("ActiveState") == "active" }

func (m *machine) starting() bool { return m.seen.Get("ActiveState") == "activating" }

func (m *machine) hasEtcdData() bool { return m.isServer() && m.seen.Has("etcd-data") }

// hasRun is true for a server with data, and for an agent that a cluster has let in.
func (m *machine) hasRun() bool {
	return m.hasEtcdData() || !m.isServer() && (m.seen.Has("kubelet") || m.active())
}

func (m *machine) healthy() bool { return m.active() && m.etcdFault == nil }

func (m *machine) version() string { return m.seen.Get("version") }

func (m *machine) url() string {
	return "https://" + net.JoinHostPort(m.InternalAddress, supervisorPort)
}

// certificate returns the one that a rotation or, on an agent, any start replaces, or nil.
func (m *machine) certificate() (name string, cert *x509.Certificate) {
	name = "kubelet"
	if m.isServer() {
		name = "kube-apiserver"
	}
	if chain, _ := certs.Parse(m.decoded(name)); len(chain) > 0 {
		cert = chain[0]
	}
	return name + " on " + m.Name, cert
}

func (m *machine) serial() string {
	if _, cert := m.certificate(); cert != nil {
		return cert.SerialNumber.Text(16)
	}
	return ""
}

// admin returns a server's own administrator, or nothing.
func (m *machine) admin() credentials {
	file, err := clientcmd.Load(m.decoded("kubeconfig"))
	if err != nil {
		return credentials{}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return credentials{}
	}
	user := file.AuthInfos[current.AuthInfo]
	return credentials{string(file.Clusters[current.Cluster].CertificateAuthorityData), string(user.ClientCertificateData), string(user.ClientKeyData)}
}

// in returns the machine's Node, or nil.
func (m *machine) in(nodes []corev1.Node) *corev1.Node {
	if i := slices.IndexFunc(nodes, m.is); i >= 0 {
		return &nodes[i]
	}
	return nil
}

// is goes by the name alone, which config.yaml sets.
func (m *machine) is(node corev1.Node) bool { return node.Name == m.Name }

func (m *machine) expired() bool {
	_, cert := m.certificate()
	return cert != nil && time.Now().After(cert.NotAfter)
}

func (m *machine) refresh(ctx context.Context) error {
	now, err := inspect(ctx, m.Node)
	if err == nil {
		*m = *now
	}
	return err
}
