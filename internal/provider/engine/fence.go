package engine

import (
	"net/netip"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
)

// FenceStep has tasks only in a drill's copy.
const FenceStep = "drill-fence"

// Fence is the step for one node of a drill's copy.
func (c *Cluster) Fence(node host.Node, with provider.Setup) fence.Step {
	facts, _ := c.Facts() // the step checks reports bad settings
	drill := c.Cluster.Drill
	s := fence.Step{Node: node, Drill: drill.ID, Nodes: c.Nodes, Production: drill.Production,
		Services: c.Traits().Traces.Units, Proxy: with.Proxy, Offline: with.Bundle != nil}
	for text := range strings.SplitSeq(facts.PodCIDR+","+facts.ServiceCIDR, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			s.Ranges = append(s.Ranges, prefix)
		}
	}
	if facts.HasIngress {
		s.IngressPorts = []int{facts.HTTPPort, facts.HTTPSPort}
	}
	return s
}
