// Package check finds every problem on every node in one pass, and changes nothing.
//
// It gathers facts (gather.go, probe.go), then judges them without I/O (machine.go, class.go, network.go,
// firewall.go, ports.go, ranges.go, cluster.go). An Engine (engine.go) adds to both.
package check

import (
	"context"
	"math"
	"net/netip"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
)

// Step checks a cluster's nodes. As a step it never has changes: it passes, warns or refuses.
type Step struct {
	Nodes                []host.Node
	PodCIDR, ServiceCIDR string
	// IngressPorts are what the ingress binds on each worker. Nil means 80 and 443.
	IngressPorts []int
	// Identity is what our nodes hold, or nil when there is no state.
	Identity []byte
	Engine   Engine
	// InDrill says that the cluster is a drill's copy. No other may have a fenced machine.
	InDrill bool
	// Together, if set, adds findings for which it may ask the nodes more.
	Together func(context.Context, []*Facts) []Finding
}

// Observe implements step.Kind, and is all of `bootstrap check`. A node that cannot be reached is a
// finding; the only error is that ctx ended.
func (s Step) Observe(ctx context.Context) (Report, error) {
	nodes := make([]*Facts, len(s.Nodes))
	var group parallel.Group
	for i, node := range s.Nodes {
		group.Go(func() { nodes[i] = s.Engine.gather(ctx, node) })
	}
	group.Wait(ctx)
	var more []Finding
	if s.Together != nil {
		group.Go(func() { more = s.Together(ctx, nodes) })
	}
	ports := probeAll(ctx, nodes, s.flows())
	group.Wait(ctx)
	if ctx.Err() != nil {
		return Report{}, context.Cause(ctx)
	}
	report := s.Judge(nodes, ports)
	report.Findings = append(report.Findings, more...)
	return report, nil
}

// Diff implements step.Kind.
func (Step) Diff(report Report) (step.Diff, error) {
	return step.Diff{Warnings: report.Warnings()}, report.Err()
}

// Apply implements step.Kind. It is never called.
func (Step) Apply(context.Context, Report) error { return nil }

// Judge turns the facts and the probes into findings, without I/O.
func (s Step) Judge(nodes []*Facts, ports []Probe) Report {
	report := Report{Findings: []Finding{}, Ports: ports}
	addresses := clusterAddresses(nodes)
	for _, f := range nodes {
		v := &Verdict{node: f.Node.Name}
		class := s.judgeNode(v, f, addresses)
		report.Nodes = append(report.Nodes, describe(f, class))
		report.Findings = append(report.Findings, v.findings...)
	}
	report.Findings = append(report.Findings, judgeCluster(nodes)...)
	report.Findings = append(report.Findings, judgeProbes(ports)...)
	return report
}

func (s Step) judgeNode(v *Verdict, f *Facts, addresses map[netip.Addr]string) Class {
	v.Refuse("ssh", f.sshErr)
	v.Refuse("sudo", f.sudoErr)
	v.Refuse("forwarding", f.forwardingErr)
	v.Refuse("address", f.addressErr)
	if f.Seen == nil {
		return Unknown
	}
	if fence.Marked(f.Seen) && !s.InDrill {
		v.Add("drill", Error, fence.Release, "it belongs to the fenced copy that a drill has built")
	}
	class := s.judgeClass(v, f)
	s.judgeSystem(v, f)
	judgeSize(v, f, class)
	judgeClock(v, f.clockOffset)
	s.judgeKernel(v, f)
	if s.Engine.Judge != nil {
		s.Engine.Judge(v, f, class)
	}
	s.judgeAddress(v, f, class)
	s.judgeFirewall(v, f, class)
	s.judgeListeners(v, f, class)
	s.judgeRanges(v, f, class, addresses)
	s.judgeServiceRoute(v, f, class)
	return class
}

// ErrorUnlessOurs is for a fault that a member has lived with, perhaps by means that we cannot see.
func ErrorUnlessOurs(class Class) Severity {
	if class == Ours {
		return Warning
	}
	return Error
}

func describe(f *Facts, class Class) NodeReport {
	report := NodeReport{Name: f.Node.Name, Class: class}
	if f.Seen != nil {
		system := host.ParseSystem(f.Seen)
		report.Arch, _ = system.Arch()
		report.OS, report.ClusterAddress = system.Name, f.Address
		report.CPUs, report.MemoryBytes = f.Seen.Int("cpus"), f.Seen.Int("memory-kib")<<10
		report.ClockOffsetSeconds = math.Round(f.clockOffset.Seconds()*10) / 10
	}
	return report
}
