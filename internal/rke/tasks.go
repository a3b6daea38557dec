package rke

import (
	"context"
	"crypto/x509"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rancher/rke/pki"

	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/docker"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/ranchhand"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/images"
)

// wiring makes the tasks of one graph.
type wiring struct {
	*Engine
	cluster *engine.Cluster
	with    provider.Setup
}

// Kinds implements engine.Extender.
func (e *Engine) Kinds(c *engine.Cluster, with provider.Setup) map[string]provider.Kind {
	w := wiring{e, c, with}
	return map[string]provider.Kind{engine.PrepareStep: w.prepare, "docker": w.docker, Name: w.kubernetes, "ranchhand-keys": w.ranchhandKeys}
}

// Checks implements engine.Driver.
func (e *Engine) Checks(facts provider.Facts, _ provider.Setup) (check.Engine, error) {
	spec, plugin := e.dockerSpec(facts), ""
	err := e.Cluster.RKE.Get("network").Get("plugin").Decode(&plugin)
	var ca *x509.Certificate
	if stored, _ := e.peek(context.Background()); stored != nil { // Identity reports a damaged state
		ca = stored.DesiredState.CertificatesBundle[pki.CACertName].Certificate
	}
	return Checks(spec, plugin, ca), errors.Join(err, spec.Validate())
}

func (e *Engine) dockerSpec(facts provider.Facts) docker.Spec {
	return docker.Spec{Config: e.mirroredDocker(), Accepted: DockerVersions(e.Cluster.KubernetesVersion),
		IgnoreVersion: facts.IgnoreDockerVersion}
}

func (w wiring) facts() provider.Facts {
	facts, _ := w.cluster.Facts() // bad settings are refused before any task is made
	return facts
}

func (w wiring) prepare(_ context.Context, id string) ([]step.Task, error) {
	trust, err := w.registryCA(id)
	return append(w.Prepare(id), trust...), err
}

func (w wiring) dockerStep(node host.Node) docker.Step {
	return docker.Step{Node: node, Spec: w.dockerSpec(w.facts()), Proxy: w.with.Proxy, Downloads: w.with.Downloads, Bundle: w.with.Bundle}
}

func (w wiring) docker(_ context.Context, id string) ([]step.Task, error) {
	roll := w.cluster.NewRoll()
	tasks := w.OnNodes(id, "", func(node host.Node) step.Step {
		s := w.dockerStep(node)
		s.WhileDrained = func(ctx context.Context, upgrade func() error) error {
			return w.upgradeDocker(ctx, roll, node, upgrade)
		}
		return step.New(s)
	})
	tasks = roll.Guarding(step.InSerialGroup(id, step.Independently(tasks)))
	return append(tasks, w.LoadImages(id, w.with, func(node host.Node) images.Store { return docker.Images{Node: node} })...), nil
}

func (w wiring) upgradeDocker(ctx context.Context, roll *engine.Roll, node host.Node, upgrade func() error) error {
	if serving, err := engine.Serving(ctx, w.Engine); err != nil {
		return err
	} else if !serving {
		return upgrade()
	}
	return roll.Do(ctx, engine.Disruption{Node: node, Drain: true, Act: func(context.Context) error { return upgrade() },
		Back: func(ctx context.Context, drained *corev1.Node) error {
			if drained == nil {
				return nil
			}
			old := drained.Status.NodeInfo.ContainerRuntimeVersion
			return roll.AwaitNode(ctx, drained.Name, " on the new Docker", func(now corev1.Node) bool {
				return !strings.HasPrefix(old, "docker://") || now.Status.NodeInfo.ContainerRuntimeVersion != old
			})
		}})
}

func (w wiring) kubernetes(_ context.Context, id string) ([]step.Task, error) {
	kubernetes := &Kubernetes{Engine: w.Engine, Setup: w.with}
	build := step.Task{Key: step.Key{Step: id}, Step: step.New(kubernetes)}
	if w.with.Bundle == nil { // a pull could start before the image is loaded, and go to the internet
		build.Prefetch = w.Prefetch
	}
	var others []step.Task
	if facts := w.facts(); facts.HasIngress && facts.HasNetwork {
		kubernetes.IngressAwaitedElsewhere = true
		others = append(others, step.Task{Key: step.Key{Step: id, Part: provider.IngressControllerPart},
			Step: step.New(IngressController{API: w.with.API}), MaxPollInterval: 500 * time.Millisecond})
	}
	tasks := w.cluster.WithKubeconfigs(w.with, build, others...)
	if w.with.KeepSettings { // a follow-up does only what it has announced
		return tasks, nil
	}
	return append(tasks, step.Task{Key: step.Key{Step: id, Part: "uncordon"}, Needs: []step.Key{build.Key},
		Step: step.New(engine.Uncordon{API: w.with.API}), Independent: true}), nil
}

func (w wiring) ranchhandKeys(_ context.Context, id string) ([]step.Task, error) {
	if _, adopted, err := w.State.Read(state.AdoptedCertificate); !adopted {
		return nil, err
	}
	tasks := w.OnNodes(id, "", func(node host.Node) step.Step {
		return step.New(ranchhand.Keys{Node: node, State: w.State, Identity: w.Identity, IdentityOf: identityOf})
	})
	configMaps := ranchhand.ConfigMaps{API: w.with.API, State: w.State}
	return step.Independently(append(tasks, step.Task{Key: step.Key{Step: id, Part: "configmaps"}, Step: step.New(configMaps)})), nil
}

// KeptPackages implements engine.PackageKeeper. A Docker that the user has installed is not held, and its
// next version may be one that RKE cannot talk to.
func (*Engine) KeptPackages() []string {
	return []string{"docker-ce", "docker-ce-cli", "docker-ce-rootless-extras", "containerd.io", "docker-ee", "docker-ee-cli",
		"docker.io", "docker", "docker-cli", "containerd", "moby-engine", "moby-cli", "moby-containerd"}
}

// NodeCertificate implements engine.NodeCertificateKeeper.
func (*Engine) NodeCertificate() (certificate, key string) {
	return "/etc/kubernetes/ssl/kube-node.pem", "/etc/kubernetes/ssl/kube-node-key.pem"
}
