package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Kubeconfig is the step that keeps the administrator's entries in a kubeconfig file. It leaves the rest of the
// file alone, so that `kubectl config use-context` and the user's other clusters survive.
type Kubeconfig struct {
	engine *Engine
	path   string
	// servers maps each context to its host and port.
	servers map[string]string
	read    func(context.Context) ([]byte, error)
	write   func(context.Context, []byte) error
}

// TunnelContext names the context that works through `bootstrap tunnel`.
func TunnelContext(cluster string) string { return cluster + "-tunnel" }

// LaptopKubeconfig has one context straight to the first control-plane node, and one through the tunnel.
func (e *Engine) LaptopKubeconfig() *Kubeconfig {
	path := e.State.KubeconfigPath()
	return &Kubeconfig{
		engine: e, path: path,
		servers: map[string]string{
			e.Cluster.Name:                net.JoinHostPort(e.WithRole(config.RoleControlPlane)[0].SSH.Endpoint().Host, "6443"),
			TunnelContext(e.Cluster.Name): net.JoinHostPort("127.0.0.1", strconv.Itoa(e.Cluster.Tunnel.APIPort)),
		},
		read: func(context.Context) ([]byte, error) {
			text, err := os.ReadFile(path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return text, err
		},
		write: func(_ context.Context, text []byte) error { return state.WriteFile(path, text) },
	}
}

// NodeKubeconfig lets the login user of a node run kubectl and helm there.
func (e *Engine) NodeKubeconfig(node host.Node) *Kubeconfig {
	return &Kubeconfig{
		engine: e, path: "~/.kube/config", servers: map[string]string{e.Cluster.Name: LocalAPI},
		read: func(ctx context.Context) ([]byte, error) {
			result, err := node.SSH.Run(ctx, ssh.Command{Script: `[ ! -e ~/.kube/config ] || cat ~/.kube/config`})
			return result.Stdout, err
		},
		write: func(ctx context.Context, text []byte) error {
			home, err := node.SSH.Run(ctx, ssh.Command{Script: `printf %s ~`})
			if err != nil {
				return err
			}
			return node.SSH.Upload(ctx, ssh.Upload{Path: string(home.Stdout) + "/.kube/config", Mode: 0o600,
				Content: bytes.NewReader(text), Size: int64(len(text))})
		},
	}
}

// KubeconfigFile is the file as it is, and with our entries in it.
type KubeconfigFile struct {
	exists        bool
	found, wanted *api.Config
}

// Observe reads the file.
func (k *Kubeconfig) Observe(ctx context.Context) (KubeconfigFile, error) {
	credentials, err := k.engine.Credentials(ctx)
	if err != nil {
		return KubeconfigFile{}, err
	}
	text, err := k.read(ctx)
	if err != nil {
		return KubeconfigFile{}, err
	}
	found, err := clientcmd.Load(text)
	if err != nil {
		// The parser's message may quote a key.
		return KubeconfigFile{}, fail.Hint(fmt.Errorf("%s is not a kubeconfig", k.path), "Move it away, and bootstrap writes a new one.")
	}
	wanted, name := found.DeepCopy(), k.engine.Cluster.Name
	wanted.AuthInfos[name] = &api.AuthInfo{ClientCertificateData: credentials.CertData, ClientKeyData: credentials.KeyData}
	for contextName, server := range k.servers {
		wanted.Clusters[contextName] = &api.Cluster{
			Server: "https://" + server, TLSServerName: credentials.ServerName, CertificateAuthorityData: credentials.CAData,
		}
		if wanted.Contexts[contextName] == nil {
			wanted.Contexts[contextName] = &api.Context{Cluster: contextName, AuthInfo: name}
		}
	}
	if wanted.CurrentContext == "" {
		wanted.CurrentContext = name
	}
	return KubeconfigFile{exists: len(text) > 0, found: found, wanted: wanted}, nil
}

// Diff shows no content, which is a credential.
func (k *Kubeconfig) Diff(file KubeconfigFile) (step.Diff, error) {
	var diff step.Diff
	found, err := clientcmd.Write(*file.found)
	if err != nil {
		return diff, err
	}
	wanted, err := clientcmd.Write(*file.wanted)
	switch {
	case !file.exists:
		diff.Add(step.Create, k.path, "the administrator's kubeconfig")
	case !bytes.Equal(found, wanted):
		diff.Add(step.Update, k.path, "the entries for %s are missing or out of date", k.engine.Cluster.Name)
	}
	return diff, err
}

// Apply writes the file.
func (k *Kubeconfig) Apply(ctx context.Context, file KubeconfigFile) error {
	text, err := clientcmd.Write(*file.wanted)
	if err != nil {
		return err
	}
	return k.write(ctx, text)
}

// Forget takes the administrator's key out of the file, if it is there.
func (k *Kubeconfig) Forget(ctx context.Context) error {
	file, err := k.Observe(ctx)
	if name := k.engine.Cluster.Name; err == nil && file.found.AuthInfos[name] != nil {
		delete(file.found.AuthInfos, name)
		return k.Apply(ctx, KubeconfigFile{wanted: file.found})
	}
	return err
}
