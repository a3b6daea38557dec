package rke2

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/rke2/prereq"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/images"
)

func (d driver) Kinds(_ *engine.Cluster, with provider.Setup) map[string]provider.Kind {
	return map[string]provider.Kind{
		engine.PrepareStep: func(_ context.Context, id string) ([]step.Task, error) {
			return append(d.prepare(id, with), d.keepUsersTools(id)...), nil
		},
		"prune": func(_ context.Context, id string) ([]step.Task, error) { return d.pruneImages(id, with), nil },
	}
}

func (d driver) prepare(id string, with provider.Setup) []step.Task {
	tasks := d.Prepare(id)
	if with.Bundle != nil { // nothing can be installed, and the checks name what is missing
		return append(tasks, d.LoadImages(id, with, func(node host.Node) images.Store { return ImageFolder{Node: node} })...)
	}
	installs := d.OnNodes(id, "packages", func(node host.Node) step.Step {
		return step.New(prereq.Step{Node: node, Proxy: with.Proxy, Policy: prereq.Rancher(), Downloads: with.Downloads})
	})
	for i := range tasks {
		tasks[i].Needs = []step.Key{installs[i].Key} // one of them may hold the kernel's modules
	}
	return append(tasks, step.Independently(installs)...)
}

// pruneImages takes the archives that an upgrade has left off the nodes. Only `up` does that.
func (d driver) pruneImages(id string, with provider.Setup) []step.Task {
	if with.Bundle == nil || with.KeepSettings || with.Identity != nil {
		return nil
	}
	return step.Independently(d.OnNodes(id, "images", func(node host.Node) step.Step {
		wanted := func(ctx context.Context) (images.Wanted, error) { return with.Images(ctx, node) }
		return step.New(Superseded{Folder: ImageFolder{Node: node}, Wanted: wanted})
	}))
}

func (d driver) Checks(_ provider.Facts, with provider.Setup) (check.Engine, error) {
	values, err := d.Cluster.RKE2.Values()
	return Checks{Version: d.Cluster.EngineVersion, CNI: document(values).list(keyCNI),
		KubeletArgs: document(values).list(keyKubeletArgs), Offline: with.Bundle != nil}.Engine(), err
}

// NodeCertificate implements engine.NodeCertificateKeeper.
func (driver) NodeCertificate() (certificate, key string) {
	return dataDir + "/agent/client-kubelet.crt", dataDir + "/agent/client-kubelet.key"
}
