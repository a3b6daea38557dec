package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/secretfile"
	"github.com/bootstrap-k8s/bootstrap/internal/kube/kubeconfig"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Kubeconfig is the step that keeps the administrator's entries in a kubeconfig file. It leaves the rest of the
// file alone, so that `kubectl config use-context` and the user's other clusters survive.
type Kubeconfig struct {
	engine *Engine
	file   kubeconfig.File
	// local is set for the file on this machine, which git could stage.
	local bool
	// nodeAPI is the server in the file on a node.
	nodeAPI string
	// keepsEndpoint goes by the file in whether there is an endpoint, since the configuration's may not be set up yet.
	keepsEndpoint bool
	from          vantage
}

// LocalKubeconfig has a context to the endpoint or else to a live control-plane node, one to each of those nodes,
// and one through the tunnel.
func (e *Engine) LocalKubeconfig() *Kubeconfig {
	return &Kubeconfig{engine: e, file: kubeconfig.Local(e.State.KubeconfigPath()), local: true, from: overSSH}
}

// KeptKubeconfig is LocalKubeconfig for a run that does not set up the configuration's endpoint.
func (e *Engine) KeptKubeconfig() *Kubeconfig {
	local := e.LocalKubeconfig()
	local.keepsEndpoint = true
	return local
}

// A LocalAPIMover is a Driver whose settings can move the API on a node away from LocalAPI.
type LocalAPIMover interface {
	LocalAPIOn(node host.Node) string
}

// NodeKubeconfig lets the SSH user of a node run kubectl and helm there.
func (e *Engine) NodeKubeconfig(node host.Node) *Kubeconfig {
	server := LocalAPI
	if mover, moves := e.Driver.(LocalAPIMover); moves {
		server = mover.LocalAPIOn(node)
	}
	return &Kubeconfig{engine: e, nodeAPI: server, file: kubeconfig.File{
		Path: "~/.kube/config",
		Read: func(ctx context.Context) ([]byte, error) {
			result, err := node.SSH.Run(ctx, ssh.Command{Script: `[ ! -e ~/.kube/config ] || cat ~/.kube/config`})
			return result.Stdout, err
		},
		Write: func(ctx context.Context, text []byte) error {
			home, err := node.SSH.Run(ctx, ssh.Command{Script: `printf %s ~`})
			if err != nil {
				return err
			}
			return node.SSH.Upload(ctx, ssh.Upload{Path: string(home.Stdout) + "/.kube/config", Mode: 0o600,
				Content: bytes.NewReader(text), Size: int64(len(text))})
		},
		Delete: func(ctx context.Context) error {
			// It is emptied first, since it may be a link.
			_, err := node.SSH.Run(ctx, ssh.Command{Script: `true >~/.kube/config; rm -f ~/.kube/config`})
			return err
		},
	}}
}

// KubeconfigFile is the file as it is, and with our entries in it.
type KubeconfigFile struct {
	exists        bool
	found, wanted *api.Config
	// ours names the contexts that it should have.
	ours []string
	// git is what it would do with the file, and stateInGit with the state directory.
	git, stateInGit secretfile.Exposure
}

// Observe reads the file.
func (k *Kubeconfig) Observe(ctx context.Context) (KubeconfigFile, error) {
	credentials, err := k.engine.Credentials(ctx)
	if err != nil {
		return KubeconfigFile{}, err
	}
	text, err := k.file.Read(ctx)
	if err != nil {
		return KubeconfigFile{}, err
	}
	found, err := clientcmd.Load(text)
	if err != nil {
		// The parser's message may quote a key.
		return KubeconfigFile{}, fail.Hint(fmt.Errorf("%s is not a kubeconfig", k.file.Path),
			"Move it away, and bootstrap writes a new one.")
	}
	destinations, err := k.destinations(ctx, found, credentials)
	if err != nil {
		return KubeconfigFile{}, err
	}
	wanted, name := found.DeepCopy(), k.engine.Cluster.Name
	for contextName := range nodeContextsIn(found, name) {
		if _, stays := destinations[contextName]; stays {
			continue
		}
		delete(wanted.Clusters, contextName)
		if joined := wanted.Contexts[contextName]; joined != nil && joined.Cluster == contextName && joined.AuthInfo == name {
			if delete(wanted.Contexts, contextName); wanted.CurrentContext == contextName {
				wanted.CurrentContext = ""
			}
		}
	}
	wanted.AuthInfos[name] = &api.AuthInfo{ClientCertificateData: credentials.CertData, ClientKeyData: credentials.KeyData}
	for contextName, to := range destinations {
		wanted.Clusters[contextName] = to.entry(credentials)
		if wanted.Contexts[contextName] == nil {
			wanted.Contexts[contextName] = &api.Context{Cluster: contextName, AuthInfo: name}
		}
	}
	if wanted.CurrentContext == "" {
		wanted.CurrentContext = name
	}
	file := KubeconfigFile{exists: len(text) > 0, found: found, wanted: wanted, ours: slices.Collect(maps.Keys(destinations))}
	if k.local {
		file.git = secretfile.ExposureOf(ctx, k.file.Path)
		file.stateInGit = secretfile.ExposureOf(ctx, k.engine.State.Root())
	}
	return file, nil
}

// Diff shows the servers, and nothing of the credentials.
func (k *Kubeconfig) Diff(file KubeconfigFile) (step.Diff, error) {
	var diff step.Diff
	_, changed, err := file.text()
	switch {
	case !file.exists:
		diff.Add(step.Create, k.file.Path, "the administrator's kubeconfig")
	case changed:
		diff.Add(step.Update, k.file.Path, "the entries for %s are missing or out of date", k.engine.Cluster.Name)
		diff.Changes[0].Fields = file.movedContexts()
		if k.replacesUsers(file) {
			diff.Changes[0].Confirm = "replaces an entry of the same name that bootstrap did not write"
		}
	case file.git.Stageable:
		diff.Add(step.Update, k.file.Path, "hide it from git")
	}
	for _, warning := range []string{file.git.Warning, file.stateInGit.Warning} {
		if warning != "" {
			diff.Warnings = append(diff.Warnings, warning)
		}
	}
	return diff, err
}

// movedContexts leaves out the server of an entry that is not ours, whose URL could hold a password.
func (f KubeconfigFile) movedContexts() (fields []step.Field) {
	either := maps.Clone(f.found.Clusters)
	maps.Copy(either, f.wanted.Clusters)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		found := f.found.Clusters[name]
		field := step.Field{Path: "context " + name, From: serverOf(found), To: serverOf(f.wanted.Clusters[name])}
		if field.From != field.To {
			if found != nil && found.TLSServerName != APIServerName {
				field.From = "(another server)"
			}
			fields = append(fields, field)
		}
	}
	return fields
}

func (f KubeconfigFile) text() (wanted []byte, changed bool, err error) {
	found, err := clientcmd.Write(*f.found)
	if err != nil {
		return nil, false, err
	}
	wanted, err = clientcmd.Write(*f.wanted)
	return wanted, !bytes.Equal(found, wanted), err
}

// replacesUsers reports whether one of our names is taken by an entry that no bootstrap can have written.
func (k *Kubeconfig) replacesUsers(file KubeconfigFile) bool {
	for _, name := range file.ours {
		found, wanted := file.found.Clusters[name], file.wanted.Clusters[name]
		if found != nil && found.TLSServerName != wanted.TLSServerName &&
			!samePEM(found.CertificateAuthorityData, wanted.CertificateAuthorityData) {
			return true
		}
	}
	user := file.found.AuthInfos[k.engine.Cluster.Name]
	return user != nil && len(user.ClientCertificateData) == 0
}

// Apply writes the file.
func (k *Kubeconfig) Apply(ctx context.Context, file KubeconfigFile) error {
	text, changed, err := file.text()
	if err == nil && k.local && (changed || file.git.Stageable) {
		err = secretfile.Hide(ctx, k.file.Path)
	}
	if err != nil || !changed {
		return err
	}
	return k.file.Write(ctx, text)
}

// Forget takes our entries out of the file, and deletes it if nothing else is in it. It works without the state.
func (k *Kubeconfig) Forget(ctx context.Context) error {
	credentials, _ := k.engine.Credentials(ctx)
	return k.file.Forget(ctx, func(file *api.Config) (ours kubeconfig.Entries) {
		name, ca := k.engine.Cluster.Name, credentials.CAData
		if len(ca) == 0 {
			ca = k.authorityIn(file)
		}
		// pick takes a user, and the clusters and contexts that go with it.
		pick := func(userName string, entries ...string) {
			for _, entry := range entries {
				if cluster := file.Clusters[entry]; cluster != nil && samePEM(cluster.CertificateAuthorityData, ca) {
					ours.Clusters = append(ours.Clusters, entry)
				}
				joined := file.Contexts[entry]
				if joined != nil && joined.AuthInfo == userName && slices.Contains(ours.Clusters, joined.Cluster) {
					ours.Contexts = append(ours.Contexts, entry)
				}
			}
			// The administrator's certificate may be from before a rotation.
			user := cmp.Or(file.AuthInfos[userName], &api.AuthInfo{}).ClientCertificateData
			if samePEM(user, credentials.CertData) || slices.Contains(ours.Clusters, entries[0]) && isAdministrator(user) {
				ours.Users = append(ours.Users, userName)
			}
		}
		pick(name, slices.AppendSeq([]string{name, TunnelContext(name)}, maps.Keys(nodeContextsIn(file, name)))...)
		if !k.local && file.AuthInfos[ranchhandUser] != nil {
			pick(ranchhandUser, ranchhandCluster)
		}
		return ours
	})
}

// The names under which ranchhand left the same administrator on the first node of a cluster that was adopted.
const ranchhandCluster, ranchhandUser = "local", "kube-admin-local"

// authorityIn returns the CA of the cluster's entry, if that is as Observe writes it for an endpoint or one of these nodes.
func (k *Kubeconfig) authorityIn(file *api.Config) []byte {
	name := k.engine.Cluster.Name
	servers := []string{k.nodeAPI}
	for _, node := range k.engine.Nodes {
		servers = append(servers, apiOn(node))
	}
	for contextName := range nodeContextsIn(file, name) {
		servers = append(servers, serverOf(file.Clusters[contextName]))
	}
	entry := file.Clusters[name]
	if entry != nil && entry.TLSServerName == APIServerName && (originOf(entry).Endpoint || slices.Contains(servers, serverOf(entry))) {
		return entry.CertificateAuthorityData
	}
	return nil
}

func samePEM(a, b []byte) bool {
	return len(a) > 0 && bytes.Equal(bytes.TrimSpace(a), bytes.TrimSpace(b))
}

func isAdministrator(certificate []byte) bool {
	parsed := ParseCertificate(certificate)
	return parsed != nil && slices.Contains(parsed.Subject.Organization, "system:masters")
}
