package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	kibPerGiB = 1 << 20

	advisedCPUs      = 4
	advisedMemoryGiB = 15
	advisedDiskGiB   = 20
	// leastDiskGiB is less than Kubernetes's images take.
	leastDiskGiB = 2

	clockNoticed = 5 * time.Second
	// Certificates that are made on this machine are valid from its "now", and are in use within about half a minute.
	clockMaxBehind = 30 * time.Second
	clockMaxAhead  = 5 * time.Minute
)

func (s Step) judgeSystem(v *Verdict, f *Facts) {
	system := host.ParseSystem(f.Seen)
	v.Refuse("os", system.Supported())
	_, err := system.Arch()
	v.Refuse("cpu", err)
	if !f.Seen.Has("systemd") {
		v.Add("os", Error, "Use a system that boots with systemd.", "systemd is not running")
	}
	managers := []string{host.Debian.PackageManager(), host.RedHat.PackageManager(), host.SUSE.PackageManager()}
	lacking := slices.DeleteFunc(slices.Clone(f.Seen["lacks"]), func(program string) bool {
		return slices.Contains(managers, program) && program != system.Family.PackageManager()
	})
	if len(lacking) > 0 {
		v.Add("os", Error, "Install iproute and util-linux, on a release that has apt, dnf or zypper.",
			"these programs are missing: %s", strings.Join(lacking, ", "))
	}
	for _, directory := range f.Seen["noexec"] {
		severity := Error
		if directory == f.Seen.Get("disk-path") {
			severity = cmp.Or(s.Engine.NoexecData, Error)
		}
		v.Add("noexec", severity, "Mount it without noexec.", "%s is on a noexec file system, and programs run from there", directory)
	}
}

func judgeSize(v *Verdict, f *Facts, class Class) {
	const fix = "Use a larger machine for production."
	if cpus := f.Seen.Int("cpus"); cpus < advisedCPUs {
		v.Add("cpu", Warning, fix, "%d CPUs, fewer than the advised %d", cpus, advisedCPUs)
	}
	if memory := float64(f.Seen.Int("memory-kib")) / kibPerGiB; memory < advisedMemoryGiB {
		v.Add("memory", Warning, fix, "%.1f GiB of memory, less than the advised %d", memory, advisedMemoryGiB)
	}
	if free := float64(f.Seen.Int("disk-free-kib")) / kibPerGiB; f.Seen.Has("disk-free-kib") && free < advisedDiskGiB {
		severity := Warning
		if free < leastDiskGiB && class != Ours {
			severity = Error
		}
		v.Add("disk", severity, "Free some space or grow the disk.", "%.1f GiB free for %s, less than the advised %d", free, f.Seen.Get("disk-path"), advisedDiskGiB)
	}
	if swap := slices.Compact(slices.Sorted(slices.Values(f.Seen["swap"]))); len(swap) > 0 {
		v.Add("swap", Warning, "Kubernetes runs with it, but memory limits become loose. To end it, run `swapoff -a` and remove it from /etc/fstab or zram's settings.",
			"swap is on now or at the next boot (%s)", strings.Join(swap, ", "))
	}
}

func judgeClock(v *Verdict, offset time.Duration) {
	if offset.Abs() <= clockNoticed {
		return
	}
	severity, direction := Warning, "ahead of"
	if offset < 0 {
		direction = "behind"
	}
	if offset < -clockMaxBehind || offset > clockMaxAhead {
		severity = Error
	}
	v.Add("clock", severity, "Synchronise whichever clock is wrong, as with `timedatectl set-ntp true`. Certificates depend on it.",
		"the clock is %s %s this machine's", offset.Abs().Round(time.Second), direction)
}

func (s Step) judgeKernel(v *Verdict, f *Facts) {
	kernel := host.ParseKernel(f.Seen)
	if s.Engine.InstallsModules != nil && s.Engine.InstallsModules(f) {
		kernel.Missing = nil
	}
	fix := "Install the modules of the running kernel (linux-modules-extra or kernel-modules-extra), or reboot if the kernel was upgraded."
	if host.ParseSystem(f.Seen).Family == host.SUSE {
		fix = "Reboot if the kernel was upgraded. On a minimal image, install kernel-default in place of kernel-default-base first."
	}
	for _, module := range kernel.Missing {
		v.Add("modules", Error, fix, "the kernel module %s is not available", module)
	}
	for _, module := range kernel.Unloaded {
		v.Add("modules", Info, "`bootstrap up` loads it, now and at boot.", "the kernel module %s is not loaded", module)
	}
	for _, key := range kernel.Unset {
		v.Add("sysctls", Info, "`bootstrap up` sets it, now and at boot.", "%s is not 1", key)
	}
	for _, key := range kernel.Overridden {
		v.Add("sysctls", Warning, "Remove that line: `sysctl --system` would cut the pods off.", "/etc/sysctl.conf sets %s to 0", key)
	}
}
