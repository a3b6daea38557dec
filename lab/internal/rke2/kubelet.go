package rke2

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

const containerdSocket = "/run/k3s/containerd/containerd.sock"

//go:embed containerd.toml
var containerdConfig string

// grant is what a server gives a node at each of its starts.
type grant struct {
	Cluster            clusterSettings
	ServerCA, ClientCA []byte
	Certificates       map[string]pki.Pair // by the name of their files
}

// accept stores a grant where the kubelet and kube-proxy look for it.
func (n *node) accept(g grant) error {
	n.cluster = g.Cluster
	err := errors.Join(write(n.path("agent/server-ca.crt"), g.ServerCA), write(n.path("agent/client-ca.crt"), g.ClientCA))
	for name, pair := range g.Certificates {
		err = errors.Join(err, pair.Write(n.path("agent", name)))
	}
	return errors.Join(err,
		writeKubeconfig(n.path("agent/kubelet.kubeconfig"), g.ServerCA, g.Certificates["client-kubelet"]),
		writeKubeconfig(n.path("agent/kubeproxy.kubeconfig"), g.ServerCA, g.Certificates["client-kube-proxy"]))
}

// writeKubeconfig points at loopback, where a server has its API and an agent its load balancer.
func writeKubeconfig(path string, ca []byte, user pki.Pair) error {
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"default": {Server: "https://127.0.0.1:6443", CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"default": {ClientCertificateData: user.Certificate, ClientKeyData: user.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"default": {Cluster: "default", AuthInfo: "default"}},
		CurrentContext: "default",
	})
	return errors.Join(err, write(path, content))
}

func connect(kubeconfig string) (*rest.Config, *corev1client.CoreV1Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	client, err := corev1client.NewForConfig(config)
	return config, client, err
}

func (n *node) startContainerd(ctx context.Context) error {
	if err := n.stage(ctx, "rancher/rke2-runtime"); err != nil {
		return err
	}
	var config bytes.Buffer
	path := n.path("agent/etc/containerd/config.toml")
	err := template.Must(template.New("").Parse(containerdConfig)).Execute(&config, struct {
		registries
		Root, Socket, Registry string
	}{n.registries, n.path("agent/containerd"), containerdSocket, cmp.Or(n.cluster.Registry, "docker.io")})
	if err := errors.Join(err, write(path, config.Bytes()), link(n.program("bin"), n.path("bin"))); err != nil {
		return err
	}
	return n.supervise(ctx, "containerd", n.path("agent/containerd/containerd.log"), "-c", path)
}

func (n *node) startKubelet(ctx context.Context) error {
	err := retry(ctx, "Waiting for containerd startup", func() error {
		socket, err := new(net.Dialer).DialContext(ctx, "unix", containerdSocket)
		if err != nil {
			return err
		}
		return socket.Close()
	})
	if err == nil && !exists("/dev/kmsg") {
		err = link(os.DevNull, "/dev/kmsg") // a machine cannot read the host's kernel log, and a kubelet must open one
	}
	if err != nil {
		return err
	}
	args := []string{
		"kubeconfig=" + n.path("agent/kubelet.kubeconfig"), "hostname-override=" + n.name, "provider-id=rke2://" + n.name,
		"node-ip=" + strings.Join(n.addresses, ","), "node-labels=" + strings.Join(n.NodeLabels, ","),
		"container-runtime-endpoint=unix://" + containerdSocket, "cluster-dns=" + n.cluster.Critical["cluster-dns"],
		"cluster-domain=" + n.cluster.Critical["cluster-domain"], "client-ca-file=" + n.path("agent/client-ca.crt"),
		"tls-cert-file=" + n.path("agent/serving-kubelet.crt"), "tls-private-key-file=" + n.path("agent/serving-kubelet.key"),
		"anonymous-auth=false", "authentication-token-webhook=true", "authorization-mode=Webhook", "read-only-port=0", "fail-swap-on=false",
		// The kernel and the disk are shared with the host.
		"feature-gates=KubeletInUserNamespace=true", "eviction-hard=", "image-gc-high-threshold=100", "housekeeping-interval=1m",
	}
	if len(n.NodeTaints) > 0 {
		args = append(args, "register-with-taints="+strings.Join(n.NodeTaints, ","))
	}
	if n.ProtectKernelDefaults {
		args = append(args, "protect-kernel-defaults=true")
	}
	return n.supervise(ctx, "kubelet", n.path("agent/logs/kubelet.log"), flags(args, n.KubeletArgs...)...)
}

func (n *node) startProxy(ctx context.Context) error {
	if n.cluster.NoProxy {
		return n.removePods(ctx, "kube-proxy")
	}
	return n.ensurePod(ctx, "kube-proxy", flags([]string{
		"kubeconfig=" + n.path("agent/kubeproxy.kubeconfig"), "hostname-override=" + n.name, "proxy-mode=iptables",
		"cluster-cidr=" + n.cluster.Critical["cluster-cidr"], "healthz-bind-address=127.0.0.1", "conntrack-max-per-core=0",
		"conntrack-tcp-timeout-established=0s", "conntrack-tcp-timeout-close-wait=0s",
	}, n.ProxyArgs...))
}

// describe waits for the kubelet to register the Node, and adds what RKE2 records on it.
func (n *node) describe(ctx context.Context, nodes corev1client.NodeInterface, more metav1.ObjectMeta) error {
	meta := metav1.ObjectMeta{
		Labels:      map[string]string{"node.kubernetes.io/instance-type": "rke2"},
		Annotations: map[string]string{"rke2.io/hostname": n.name, "rke2.io/internal-ip": strings.Join(n.addresses, ","), "rke2.io/node-args": n.redactedArgs()},
	}
	if len(n.NodeExternalIP) > 0 {
		meta.Annotations["rke2.io/external-ip"] = strings.Join(n.NodeExternalIP, ",")
	}
	for _, label := range n.NodeLabels.Split() {
		key, value, _ := strings.Cut(label, "=")
		meta.Labels[key] = value
	}
	maps.Copy(meta.Labels, more.Labels)
	maps.Copy(meta.Annotations, more.Annotations)
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta})
	if err != nil {
		return err
	}
	return retry(ctx, "Waiting for the node to register", func() error {
		_, err := nodes.Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func (n *node) redactedArgs() string {
	args := []string{n.role}
	for _, arg := range n.Given {
		name, value, _ := strings.Cut(arg, "=")
		if strings.HasSuffix(name, "token") || strings.HasSuffix(name, "-key") {
			value = "********"
		}
		args = append(args, name, value)
	}
	text, _ := json.Marshal(args) // strings always encode
	return string(text)
}
