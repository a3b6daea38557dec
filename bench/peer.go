package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/lab"
	playbooks "github.com/bootstrap-k8s/bootstrap/playbooks-equivalent"
)

const peerName = "peer"

//go:embed peer/*.sh
var peerScripts embed.FS

// peer is the scripts in the folder peer.
type peer struct{ portCheck bool }

func (peer) name() string { return peerName }

func (peer) rke(goal string) job {
	return job{command: []string{"bash", "rke.sh", goal}, onFirstNode: "rke"}
}

func (p peer) build(s *site, rancher bool) (job, error) {
	var j job
	switch {
	case s.engine.provider == rke2.provider:
		j = job{command: []string{"bash", "rke2.sh"}, onFirstNode: "helm"}
	case rancher:
		j = p.rke("rancher")
		j.isMark = func(line []byte) bool { return string(line) == "Kubernetes is ready" }
	default:
		j = p.rke("kubernetes")
	}
	return j, p.writeFolder(s)
}

// again is `rke up` alone, on the cluster that build made.
func (p peer) again() job { return p.rke("again") }

func (p peer) writeFolder(s *site) error {
	scripts, scriptsErr := fs.Sub(peerScripts, "peer")
	rkeSettings, rkeErr := playbooks.Files.ReadFile("rke.yaml")
	if err := errors.Join(scriptsErr, rkeErr); err != nil {
		return err
	}
	settings := fmt.Sprintf("nodes=(%s)\n", strings.Join(s.addresses(len(s.Nodes)), " "))
	for name, value := range map[string]string{
		"jump": s.Jump.Address, "user": lab.User, "key": s.KeyPath, "name": rancherName, "password": s.password,
		"kubernetes_version": s.engine.kubernetes, "cert_manager_version": s.engine.certManager, "rancher_version": s.engine.rancher,
		"docker_version": dockerVersion, "helm_version": helmVersion, "rke_version": rkeVersion, "rke2_version": rke2Version,
		"ingress_namespace": s.engine.ingressNamespace, "rke_flags": fmt.Sprint("--disable-port-check=", !p.portCheck),
	} {
		settings += fmt.Sprintf("%s=%q\n", name, value)
	}
	return errors.Join(
		os.CopyFS(s.home, scripts),
		os.WriteFile(filepath.Join(s.home, "rke.yaml"), rkeSettings, 0o600),
		os.WriteFile(filepath.Join(s.home, "settings"), []byte(settings), 0o600),
	)
}
