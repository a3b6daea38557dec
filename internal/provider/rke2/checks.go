package rke2

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/rke2/prereq"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

// Checks is what RKE2's part of the checks depends on.
type Checks struct {
	// Version is the release that the nodes are to run.
	Version string
	// CNI and KubeletArgs are the keys cni and kubelet-arg.
	CNI, KubeletArgs []string
	// Offline means that `up` cannot install a package.
	Offline bool
}

// Engine returns that part.
func (r Checks) Engine() check.Engine {
	configs := slices.Concat(r.kubeletValues("config"), r.kubeletValues("config-dir"))
	return check.Engine{
		IdentityOn: driver{}.IdentityOn, Noun: "an RKE2 cluster", Classify: classify,
		Script: "data_dir=" + dataDir + "\n", // it also holds containerd and the kubelet
		Inspect: ssh.Command{
			Script: scriptText("checks") + prereq.NeedsScript,
			Env:    map[string]string{"data_dir": dataDir, "kubelet_configs": strings.Join(configs, "\n")},
		},
		Judge: r.judge, InstallsModules: installsModules, NeedsAddress: needsAddress, Ports: ownPorts,
		Network: map[string]check.PodNetwork{
			"canal":   {UDP: []int{8472}, Local: []int{9091, 9099}},
			"flannel": {UDP: []int{4789}},
			"calico":  {UDP: []int{4789}, TCP: []int{5473}, Local: []int{9098, 9099}},
			"cilium":  {UDP: []int{8472}, Local: []int{4240}},
		}[strings.TrimPrefix(cmp.Or(strings.Join(r.CNI, ","), "canal"), "multus,")],
		Flows:           []check.Flow{{To: config.RoleControlPlane, Protocol: "tcp", Port: 9345, Purpose: "RKE2 supervisor"}},
		PodRangeFix:     "Before the first install, set rke2.cluster-cidr to a free range.",
		ServiceRangeFix: "Before the first install, set rke2.service-cidr to a free range.",
	}
}

// ownPorts are those that RKE2 binds besides Kubernetes' own: containerd's streams, and on an agent its load balancer.
// A server has the supervisor, etcd's metrics and HTTP, and the cloud controller.
func ownPorts(node host.Node) []int {
	if node.Has(config.RoleControlPlane) {
		return []int{10010, 9345, 2381, 2382, 10258}
	}
	return []int{10010, 6444}
}

func classify(v *check.Verdict, f *check.Facts, _ []byte) check.Class {
	if !f.Seen.Has("kube-ca") {
		return check.JudgeRemains(v, f, "Rebuild the node, or uninstall what left them. `bootstrap node reset` wipes RKE2's.")
	}
	v.Add("ownership", check.Error, "If the cluster is yours, set provider to rke. RKE 1 does not become RKE2 in place: "+
		"use other machines, or destroy that cluster first; docs/migrate.md has the steps.",
		"it belongs to an RKE 1 cluster")
	return check.Foreign
}

func needsAddress(f *check.Facts, class check.Class) string {
	if class != check.Ours || isServer(f.Node) { // etcd cannot listen on another's, even on a member
		return "RKE2 must listen on it"
	}
	return ""
}

func installsModules(f *check.Facts) bool {
	return slices.ContainsFunc(prereq.Missing(f.Seen), func(p prereq.Package) bool {
		return strings.HasPrefix(p.Name, prereq.KernelModules)
	})
}

func (r Checks) judge(v *check.Verdict, f *check.Facts, class check.Class) {
	r.judgePackages(v, f, class)
	r.judgeCgroups(v, f)
	if folders := f.Seen["fapolicyd-denies"]; len(folders) > 0 {
		v.Add("fapolicyd", check.ErrorUnlessOurs(class),
			"For each folder, add `allow perm=any all : dir=FOLDER` to /etc/fapolicyd/rules.d/80-rke2.rules. "+
				"Then run `fagenrules --load` and restart fapolicyd.",
			"fapolicyd has no rule for RKE2's programs in %s", strings.Join(folders, ", "))
	}
}

func (r Checks) judgePackages(v *check.Verdict, f *check.Facts, class check.Class) {
	system := host.ParseSystem(f.Seen)
	for _, p := range prereq.Missing(f.Seen) {
		severity, fix := check.Info, "`bootstrap up` installs it."
		switch isPolicy := p.Name == prereq.SELinuxPolicy; {
		case isPolicy && system.Family == host.Debian:
			severity, fix = check.Error, "It exists only as an RPM. Use a system of the Red Hat or SUSE family, or make SELinux permissive."
		case isPolicy && system.Family == host.SUSE && system.Major() == 15:
			severity, fix = check.Error, "It needs a container-selinux that the repositories of SLES 15 do not have. "+
				"Use release 16, make SELinux permissive, or install both packages yourself."
		case isPolicy && r.Offline:
			severity, fix = check.Error, "A bundle does not hold it. Install it from "+prereq.Rancher().URL+", with container-selinux."
		case r.Offline:
			severity, fix = check.ErrorUnlessOurs(class), "A bundle does not hold it. Put it into the machine's image, or install it from its media."
		case system.Family == host.SUSE && f.Seen.Has("zypper-has-no-repository"):
			severity, fix = check.ErrorUnlessOurs(class), "zypper has no enabled repository to install it from. "+
				"Register SLES with `SUSEConnect --regcode CODE`, or add a mirror with `zypper addrepo`."
		}
		v.Add("packages", severity, fix, "the package %s is missing, and RKE2 needs it %s", p.Name, p.Purpose)
	}
}

// judgeCgroups also refuses a member, so that an upgrade stops before its first change.
func (r Checks) judgeCgroups(v *check.Verdict, f *check.Facts) {
	release, err := version.ParseGeneric(r.Version)
	exits := err == nil && release.AtLeast(version.MajorMinor(1, 35)) && !f.Seen.Has("cgroup-v1-allowed")
	for _, value := range r.kubeletValues("fail-cgroupv1") {
		wanted, err := strconv.ParseBool(value)
		exits = wanted || err != nil
	}
	if exits && f.Seen.Has("cgroup-v1") {
		v.Add("cgroups", check.Error,
			"Add systemd.unified_cgroup_hierarchy=1 to the kernel's command line and reboot. To stay on cgroup v1, "+
				"add fail-cgroupv1=false to rke2.kubelet-arg, or keep kubernetes_version below 1.35.",
			"it uses cgroup v1, on which the kubelet of %s does not start", r.Version)
	}
}

// kubeletValues returns each value that kubelet-arg gives a flag. A switch without one is true.
func (r Checks) kubeletValues(flag string) (values []string) {
	for _, argument := range r.KubeletArgs {
		if name, value, _ := strings.Cut(strings.TrimLeft(argument, "-"), "="); name == flag {
			values = append(values, cmp.Or(value, "true"))
		}
	}
	return values
}
