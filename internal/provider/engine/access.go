package engine

import (
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// WithKubeconfigs returns the task that builds Kubernetes, with the nodes' labels and taints, and after it the others,
// the kubeconfigs and the check of the endpoint.
// A plan observes all at once, since the engine's CA proves from the first request that the API is the right one.
func (c *Cluster) WithKubeconfigs(with provider.Setup, build step.Task, others ...step.Task) []step.Task {
	build.Step, build.MaxPollInterval = c.withLabelsAndTaints(build.Step, with), time.Second
	add := func(part, node string, s step.Step) {
		others = append(others, step.Task{Key: step.Key{Step: build.Key.Step, Part: part, Node: node}, Step: s})
	}
	local := c.LocalKubeconfig()
	if with.KeepSettings {
		local = c.KeptKubeconfig()
	}
	add(provider.KubeconfigPart, "", step.New(local))
	for i, node := range c.Nodes {
		if i == 0 || node.Has(config.RoleControlPlane) {
			add(provider.KubeconfigPart, node.Name, step.New(c.NodeKubeconfig(node)))
		}
	}
	if c.Cluster.Endpoint.Address != "" && !with.KeepSettings {
		add(provider.EndpointAddressPart, "", step.New(c.endpointCheck(with.Identity != nil)))
	}
	return step.Independently(step.InOrder([]step.Task{build}, others))
}
