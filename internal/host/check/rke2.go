package check

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

//go:embed rke2.sh
var rke2Script string

const (
	// portSupervisor is where an RKE2 server lets other nodes join.
	portSupervisor = 9345
	// rke2Data also holds containerd and the kubelet.
	rke2Data = "/var/lib/rancher/rke2"
)

// RKE2 takes the place of Docker in the checks.
type RKE2 struct {
	// IdentityOn reads what a node holds of an RKE2 cluster, to compare with Step.Identity.
	IdentityOn func(context.Context, host.Node) ([]byte, error)
}

// gather adds RKE2's facts to those of any node.
func (r *RKE2) gather(ctx context.Context, node host.Node) *facts {
	var identity []byte
	var seen host.Lines
	var identityErr, err error
	var group parallel.Group
	group.Go(func() { identity, identityErr = r.IdentityOn(ctx, node) })
	group.Go(func() { seen, err = node.Look(ctx, ssh.Command{Script: rke2Script}) })
	f := gather(ctx, node)
	group.Wait(ctx)
	if f.seen == nil {
		return f
	}
	if f.sudoErr == nil && (fail.IsTransient(identityErr) || fail.IsTransient(err)) { // gather has got over a lost connection
		identity, identityErr = r.IdentityOn(ctx, node)
		seen, err = node.Look(ctx, ssh.Command{Script: rke2Script})
	}
	f.identity, f.sudoErr = identity, cmp.Or(f.sudoErr, identityErr, err)
	notDockers := slices.DeleteFunc(f.seen["noexec"], func(path string) bool { return path == f.seen.Get("disk-path") })
	maps.Copy(f.seen, seen)
	f.seen["noexec"] = slices.Concat(notDockers, seen["noexec"])
	return f
}

// judgeRKE2Class decides whose the node is. The identity is on a node before anything starts there.
func (s Step) judgeRKE2Class(v *verdict, f *facts) Class {
	const fix = "To give the node to a new cluster, rebuild it, or wipe it with `bootstrap node reset`."
	switch found := bytes.TrimSpace(f.identity); {
	case len(found) > 0 && bytes.Equal(found, bytes.TrimSpace(s.Identity)):
		return Ours
	case len(found) > 0 && s.Identity == nil:
		v.add("ownership", Error, stateFix+fix, "it belongs to an RKE2 cluster of which there is no state here")
	case len(found) > 0:
		v.add("ownership", Error, "Check the node's address and the working directory. "+fix, "it belongs to another RKE2 cluster")
	case f.seen.Has("kube-ca"):
		v.add("ownership", Error, "RKE 1 does not become RKE2 in place. Use other machines, or destroy that cluster first; docs/rke2.md has the steps.",
			"it belongs to an RKE 1 cluster")
	case f.seen.Has("leftover"):
		v.add("ownership", Error, "Rebuild the node, or uninstall what left them. `bootstrap node reset` wipes RKE2's.",
			"it holds remains of a cluster: %s", strings.Join(f.seen["leftover"], ", "))
	default:
		return Clean
	}
	return Foreign
}

func judgeRKE2(v *verdict, f *facts) {
	if lacking := f.seen["rke2-lacks"]; len(lacking) > 0 {
		v.add("os", Error, "Install them: RKE2 comes as a tarball.", "these programs are missing: %s", strings.Join(lacking, ", "))
	}
	if !slices.ContainsFunc(f.seen["route"], func(route string) bool { return strings.HasPrefix(route, "default ") }) {
		v.add("address", Warning, "Add one, if only to a dummy interface.", "there is no default route, which RKE2 needs to route to Services")
	}
	if f.seen.Has("nm-cloud-setup") {
		v.add("network-manager", Warning, "Run `systemctl disable nm-cloud-setup.service nm-cloud-setup.timer`, and reboot.", "nm-cloud-setup adds routing rules that cut pods off")
	}
}

// rke2Ports are those that RKE2 binds besides Kubernetes' own: its balancer or supervisor, containerd's streams, and etcd's metrics and HTTP.
func rke2Ports(f *facts) []int {
	if f.node.Has(config.RoleControlPlane) {
		return []int{10010, portSupervisor, 2381, 2382}
	}
	return []int{10010, 6444}
}
