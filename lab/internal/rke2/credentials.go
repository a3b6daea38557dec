package rke2

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"

	"k8s.io/client-go/util/keyutil"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// certificate is one of a node's own: what `certificate --service` calls it, its file and its CA's.
type certificate struct {
	service, file, authority string
	pki.Leaf
}

func client(name, group string) pki.Leaf { return pki.Leaf{Name: name, Group: group, Client: true} }

func loopback() []string { return []string{"localhost", "127.0.0.1", "::1"} }

func agentCertificates(a application) []certificate {
	return []certificate{
		{"kubelet", "client-kubelet", "client-ca", client("system:node:"+a.Name, "system:nodes")},
		{"kubelet", "serving-kubelet", "server-ca", pki.Leaf{Name: a.Name, Hosts: slices.Concat(loopback(), []string{a.Name}, a.Addresses)}},
		{"kube-proxy", "client-kube-proxy", "client-ca", client("system:kube-proxy", "")},
		{"rke2-controller", "client-rke2-controller", "client-ca", client("system:rke2-controller", "")},
	}
}

func serverCertificates(hosts []string) []certificate {
	return []certificate{
		{"admin", "client-admin", "client-ca", client("system:admin", "system:masters")},
		{"supervisor", "client-supervisor", "client-ca", client("system:rke2-supervisor", "system:masters")},
		{"api-server", "client-kube-apiserver", "client-ca", client("system:apiserver", "system:masters")},
		{"api-server", "serving-kube-apiserver", "server-ca", pki.Leaf{Name: "kube-apiserver", Hosts: hosts}},
		// With one identity for all its controllers, it starts seconds sooner.
		{"controller-manager", "client-controller", "client-ca", client("system:kube-controller-manager", "system:masters")},
		{"scheduler", "client-scheduler", "client-ca", client("system:kube-scheduler", "")},
		{"auth-proxy", "client-auth-proxy", "request-header-ca", client("system:auth-proxy", "")},
		{"etcd", "etcd/client", "etcd/server-ca", client("etcd-client", "")},
		{"etcd", "etcd/server-client", "etcd/server-ca", pki.Leaf{Name: "etcd-server", Hosts: hosts, Client: true}},
		{"etcd", "etcd/peer-server-client", "etcd/peer-ca", pki.Leaf{Name: "etcd-peer", Hosts: hosts, Client: true}},
	}
}

func (s *server) advertised() string {
	return cmp.Or(s.AdvertiseAddress, s.application().Addresses[0])
}

func (s *server) hosts() []string {
	service := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.ClusterDomain, s.cluster.APIAddress}
	return slices.Concat(loopback(), service, []string{s.name, s.advertised()}, s.application().Addresses, s.SANs.Split())
}

// writeCredentials renews the certificates that need it, and writes the token files and kubeconfigs.
func (s *server) writeCredentials() error {
	for _, c := range serverCertificates(s.hosts()) {
		if err := pki.Ensure(s.tls(c.file), s.tls(c.authority), c.Leaf); err != nil {
			return err
		}
	}
	own, err := s.grant(s.application())
	if err != nil {
		return err
	}
	failures := errors.Join(s.accept(own), s.writeSigners(), s.writeUsers(), s.writeTokens(), os.Chmod(s.path("server"), 0o700))
	for path, user := range map[string]string{
		s.Kubeconfig: "admin", s.kubeconfig("admin"): "admin", s.kubeconfig("supervisor"): "supervisor",
		s.kubeconfig("controller"): "controller", s.kubeconfig("scheduler"): "scheduler",
	} {
		pair, err := pki.Read(s.tls("client-" + user))
		failures = errors.Join(failures, err, writeKubeconfig(path, own.ServerCA, pair))
	}
	if mode, err := strconv.ParseUint(s.KubeconfigMode, 8, 32); err == nil {
		failures = errors.Join(failures, os.Chmod(s.Kubeconfig, os.FileMode(mode)))
	}
	return failures
}

func (s *server) kubeconfig(user string) string { return s.path("server/cred", user+".kubeconfig") }

// writeSigners copies out the first of each list, since Kubernetes signs with one CA and one key.
func (s *server) writeSigners() error {
	key, err := keyutil.PrivateKeyFromFile(s.path("server", serviceKeyFile))
	if err != nil {
		return err
	}
	current, err := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(err, write(s.tls("service.current.key"), current), pki.WriteSigner(s.tls("client-ca")), pki.WriteSigner(s.tls("server-ca")))
}
