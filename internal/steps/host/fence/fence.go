// Package fence keeps the pods of a drill's copy, which hold production's credentials, from reaching anything but the copy.
//
// scripts/rules.nft has the rules, and scripts/load.sh loads and proves them. This file has the step, and mark.go what
// other commands need: whether a machine is a drill's, and taking the fence off it.
package fence

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

const (
	folder   = "/etc/bootstrap-drill"
	unitFile = "/etc/systemd/system/bootstrap-drill-fence.service"

	requirements = "A drill's node needs Linux 5.16 and nftables 1.0.1 or later, and cgroup v2, as Debian 12 and Ubuntu 24.04 have."
)

//go:embed scripts
var scripts embed.FS

func script(names ...string) (text string) {
	for _, name := range names {
		part, _ := scripts.ReadFile("scripts/" + name) // they are embedded
		text += string(part)
	}
	return text
}

// Step fences one node.
type Step struct {
	Node host.Node
	// Drill is the id that marks the node.
	Drill string
	// Nodes and Ranges are all that pods may reach. Production is out of reach for the node's own services too.
	Nodes      []host.Node
	Ranges     []netip.Prefix
	Production []netip.Addr
	// IngressPorts are closed to the outside.
	IngressPorts []int
	// Services start pods, besides Docker and containerd. None of them starts without the fence.
	Services []string
	// Proxy is the node's. Offline says that no package can be installed.
	Proxy   config.Proxy
	Offline bool
}

// State is what Step sees.
type State struct {
	seen  host.Lines
	files []file
}

// A file's variable holds its text in stages.sh.
type file struct{ variable, path, text string }

func (s Step) units() []string {
	var units []string
	for _, name := range append([]string{"docker", "containerd"}, s.Services...) {
		units = append(units, name+".service")
	}
	return units
}

func (s Step) files(nodes []string) []file {
	settings := fmt.Sprintf("format=%d\ndrill=%s\n", formatVersion, s.Drill)
	lists := map[string][]string{"nodes": nodes}
	byFamily := func(name string, address netip.Addr, text string) {
		if address.Is6() {
			name += "6"
		}
		lists[name] = append(lists[name], text)
	}
	for _, prefix := range s.Ranges {
		byFamily("ranges", prefix.Addr(), prefix.Masked().String())
	}
	for _, address := range s.Production {
		byFamily("production", address, address.String())
	}
	for _, port := range s.IngressPorts {
		lists["ingress_ports"] = append(lists["ingress_ports"], strconv.Itoa(port))
	}
	for _, name := range []string{"nodes", "ranges", "ranges6", "production", "production6", "ingress_ports"} {
		settings += name + "=" + ssh.Quote(strings.Join(slices.Sorted(slices.Values(lists[name])), " ")) + "\n"
	}
	unit := fmt.Sprintf(`[Unit]
Description=The fence around the pods of a drill of bootstrap
Wants=network-online.target user.slice
After=network-online.target user.slice nftables.service
Before=%[1]s
ReloadPropagatedFrom=nftables.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh %[2]s/load.sh
ExecReload=/bin/sh %[2]s/load.sh

[Install]
WantedBy=multi-user.target
RequiredBy=%[1]s
`, strings.Join(s.units(), " "), folder)
	return []file{
		{"settings_text", folder + "/settings", settings},
		{"rules_text", folder + "/rules.nft", script("rules.nft")},
		{"load_text", folder + "/load.sh", script("common.sh", "load.sh")},
		{"unit_text", unitFile, unit},
	}
}

// Observe implements step.Kind.
func (s Step) Observe(ctx context.Context) (State, error) {
	addresses, err := parallel.Each(ctx, s.Nodes, host.ClusterAddress)
	if err != nil {
		return State{}, err
	}
	seen, err := s.Node.RunBatched(ctx, ssh.Command{Script: host.SystemScript + MarkScript + script("common.sh", "observe.sh"),
		Env: map[string]string{"units": strings.Join(s.units(), " ")}})
	return State{seen, s.files(addresses)}, err
}

// Diff implements step.Kind.
func (s Step) Diff(state State) (diff step.Diff, _ error) {
	seen := state.seen
	if seen.Has("job-running") {
		return step.Diff{Waiting: "the change to the fence that an earlier run started"}, nil
	}
	if err := s.refuse(seen); err != nil {
		return diff, err
	}
	if seen.Has("lacks-nft") {
		diff.Add(step.Create, "package nftables", "install: the fence needs it")
	}
	outdated := slices.ContainsFunc(state.files, func(f file) bool {
		return seen.Pairs("file").Get(f.path) != fmt.Sprintf("%x", sha256.Sum256([]byte(f.text)))
	})
	switch {
	case !Marked(seen):
		diff.Add(step.Create, "fence", "let pods reach only the copy's own nodes, pods and services")
	case !seen.Has("proved"):
		diff.Add(step.Update, "fence", "its rules are missing, or are not the ones that were proved")
	case outdated, seen.Has("unguarded"), seen.Get("ActiveState") != "active", seen.Get("NeedDaemonReload") == "yes":
		diff.Add(step.Update, "fence", "its files or its unit are not as they should be for the next boot")
	}
	return diff, nil
}

func (s Step) refuse(seen host.Lines) error {
	mark, err := markIn(s.Node, seen)
	switch {
	case err != nil:
		return err
	case mark != "" && mark != s.Drill:
		return ErrOtherDrill(s.Node)
	case seen.Has("unsupported"):
		return fail.Hint(fmt.Errorf("%s cannot be fenced, since nft refuses the rules: %s", s.Node.Name, seen.Get("unsupported")), requirements)
	case seen.Has("lacks-nft") && s.Offline:
		return fail.Hint(fmt.Errorf("%s cannot be fenced without nftables, which a bundle does not hold", s.Node.Name),
			"Put it into the machine's image, or install it from its media.")
	case seen.Has("pod-among-services"):
		return fail.Hint(fmt.Errorf("%s runs a pod in the cgroup %s, where the fence takes it for one of the node's services if it has the host's network",
			s.Node.Name, seen.Get("pod-among-services")),
			"Run `bootstrap destroy --drill` now. Use machines with cgroup v2 alone, and leave the kubelet's cgroup settings at their defaults.")
	}
	return nil
}

// Apply implements step.Kind.
func (s Step) Apply(ctx context.Context, state State) error {
	j := packages.Job{Stages: []string{"configure", "load"}, Variables: map[string]string{"packages": "nftables"}}
	if state.seen.Has("lacks-nft") {
		j.Stages = append([]string{"require_unlocked", "finish_interrupted", "install_missing"}, j.Stages...)
	}
	for _, f := range state.files {
		j.Variables[f.variable] = f.text
	}
	err := run(ctx, s.Node, state.seen, j, s.Proxy)
	if errors.Is(err, packages.ErrFailed) {
		return fail.Hint(fmt.Errorf("fencing %s %w", s.Node.Name, err), "%s `bootstrap destroy --drill` takes away what was set up.", requirements)
	}
	return err
}

// Problem says why the fence cannot be relied on, or is "".
func (s Step) Problem(ctx context.Context) (string, error) {
	state, err := s.Observe(ctx)
	if err != nil {
		return "", err
	}
	diff, refusal := s.Diff(state)
	switch {
	case refusal != nil:
		return refusal.Error(), nil
	case len(diff.Changes) > 0:
		return diff.Changes[len(diff.Changes)-1].Detail, nil
	}
	return diff.Waiting, nil
}

func run(ctx context.Context, node host.Node, seen host.Lines, j packages.Job, proxy config.Proxy) error {
	j.Name, j.Family, j.Script = "drill-fence", host.ParseSystem(seen).Family, script("common.sh", "stages.sh")
	_, err := j.Run(ctx, node, proxy)
	return err
}
