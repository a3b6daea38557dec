// Package rke2 builds Kubernetes with RKE2: from its tarball, under systemd, over SSH.
//
// One step (step.go) looks at every node (machine.go), compares it with the files that it should have
// (files.go, work.go), and starts or restarts the nodes in a safe order (rollout.go). The bundled
// charts get their values from manifests (chartplan.go), and change later, in Jobs (chartjobs.go). A cluster that
// something else has built is read by discover.go, and gets our files in takeover.go. docs/rke2.md
// names the sources against which each key, path and subcommand was checked.
package rke2

import (
	"context"
	"embed"
	"maps"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	etcDir  = "/etc/rancher/rke2"
	dataDir = "/var/lib/rancher/rke2"
	apiPort = "6443"
)

//go:embed scripts
var scripts embed.FS

type driver struct{ engine.Machines }

func (d driver) Check(context.Context) (provider.Facts, error) {
	s, err := readSettings(d.Cluster)
	if err != nil {
		return provider.Facts{}, err
	}
	return provider.Facts{
		PodCIDR: s.value(keyPods), ServiceCIDR: s.value(keyServices), ClusterDomain: s.value(keyDomain),
		HasIngress: s.hasIngress(), ServesOurCertificate: s.managesIngress(), IngressClass: s.ingress().class,
		SystemRegistry: s.text("system-default-registry"), HTTPPort: 80, HTTPSPort: 443, HasNetwork: s.runsPods(),
		Ingress: s.ingressWorkload(), Workloads: append(s.jobWorkloads(), s.dnsWorkload()),
	}, nil
}

// LocalAPIOn implements engine.LocalAPIMover.
func (d driver) LocalAPIOn(node host.Node) string {
	if s, err := readSettings(d.Cluster); err == nil && !isServer(node) { // Check reports the error
		return "127.0.0.1:" + s.agentAPIPort()
	}
	return engine.LocalAPI
}

func (d driver) Kubernetes(with provider.Setup) step.Step { return step.New(kubernetes{d, with}) }

func scriptText(name string) string {
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err) // the names are constants
	}
	return string(text)
}

// script joins common.sh, one more script, and calls of the functions that it defines.
func script(name string, calls ...string) string {
	return scriptText("common") + scriptText(name) + strings.Join(calls, "\n")
}

// rootCommand is a script for root, with $unit set to the node's unit.
func rootCommand(node host.Node, text string, env map[string]string) ssh.Command {
	all := map[string]string{"unit": unitOf(node)}
	maps.Copy(all, env)
	return ssh.Command{Script: text, Env: all, Root: true}
}

func run(ctx context.Context, node host.Node, text string, env map[string]string) (host.Lines, error) {
	return node.Query(ctx, rootCommand(node, text, env))
}

// runLocked is run for a script that must not overlap one that a killed run has left running.
func runLocked(ctx context.Context, node host.Node, text string, env map[string]string) (host.Lines, error) {
	command := rootCommand(node, text, env)
	command.LockName = host.EngineLockName
	return node.Query(ctx, command)
}

// runBatched is run for a script that changes nothing, and so can share a session with those of other steps.
func runBatched(ctx context.Context, node host.Node, text string, env map[string]string) (host.Lines, error) {
	return node.RunBatched(ctx, rootCommand(node, text, env))
}

func isServer(node host.Node) bool { return node.Has(config.RoleEtcd) }

func unitOf(node host.Node) string {
	if isServer(node) {
		return "rke2-server"
	}
	return "rke2-agent"
}
