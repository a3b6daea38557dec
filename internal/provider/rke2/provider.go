package rke2

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// StateFile holds the token, the members and the administrator's certificate.
const StateFile state.File = "rke2.json"

// Provider returns the engine.
func Provider() engine.Provider {
	return engine.Provider{EngineRules: Rules(), New: func(machines engine.Machines) engine.Driver { return driver{machines} }}
}

var _ interface {
	engine.Extender
	engine.Publisher
	engine.PathChecker
	engine.DatabaseCopier
	engine.LocalAPIMover
	engine.Discoverer
	engine.Resumer
} = driver{}

func (d driver) Traits() engine.Traits {
	namespace, secret := metav1.NamespaceSystem, ingressSecret
	if leavesIngress(d.Cluster) { // the controller has no default certificate of ours, so Rancher's Ingress names its own
		namespace, secret = rancher.Namespace, rancher.IngressSecret
	}
	return engine.Traits{
		StateFile: StateFile, TransferFolder: path.Dir(snapshotFile),
		IngressNamespace: namespace, IngressSecret: secret,
		Traces: host.Traces{
			Units: []string{"rke2-server", "rke2-agent"},
			Logs:  []string{dataDir + "/agent/logs/kubelet.log", dataDir + "/agent/containerd/containerd.log"},
			Secrets: []string{
				dataDir + "/server/token", dataDir + "/server/agent-token", dataDir + "/server/cred/encryption-config.json",
				etcDir + "/config.yaml", etcDir + "/config.yaml.d/*", etcDir + "/registries.yaml", "/etc/rancher/node/password",
			},
			Crictl: []string{dataDir + "/bin/crictl", "--config", dataDir + "/agent/etc/crictl.yaml"},
		},
		LeavingEffect:     "etcd goes on with one member fewer",
		RenewalEffect:     "restarts one node at a time, so with a single server the API is away for a short while",
		RotateCA:          "rke2 certificate rotate-ca",
		UpgradedByRancher: true,
	}
}
