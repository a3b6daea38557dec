package floating

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

// A machine is a node, and what it has of a floating address.
type machine struct {
	host.Node
	seen host.Lines
}

func observe(ctx context.Context, node host.Node) (machine, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: host.SystemScript + script("paths", "facts", "observe")})
	if err != nil {
		err = fmt.Errorf("%s: %w", node.Name, err)
	}
	return machine{node, seen}, err
}

// address is the one that the node's keepalived runs with, else the one that it is configured for, else "".
func (m machine) address() string {
	for _, text := range slices.Backward(m.seen["floating-address"]) {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Is4() {
			return text
		}
	}
	return ""
}

func (m machine) running() bool { return m.seen.Get("ActiveState") == "active" }

func (m machine) file(path string) (found file, exists bool) {
	mode, text, exists := m.seen.File(path)
	return file{path, mode, text}, exists
}

// sortFiles tells our files from those that someone else has put in the same places.
func (m machine) sortFiles() (ours, foreign []string) {
	for _, path := range []string{unitFile, configFile, checkFile} {
		switch found, exists := m.file(path); {
		case strings.Contains(found.text, header):
			ours = append(ours, path)
		case exists:
			foreign = append(foreign, path)
		}
	}
	return ours, foreign
}

// hasOurs also counts a keepalived that runs on after its files were deleted.
func (m machine) hasOurs() bool {
	ours, _ := m.sortFiles()
	loaded, _ := m.file(loadedFile)
	return len(ours) > 0 || strings.Contains(loaded.text, header)
}

// checkFormat refuses what a later bootstrap has written.
func (m machine) checkFormat() error {
	if found := int(m.seen.Int("floating-format")); found > formatVersion {
		return state.TooNew(configFile+" on "+m.Name, found, formatVersion)
	}
	return nil
}

// checkDormant refuses to install a package that would start someone else's configuration, as Debian's does.
func checkDormant(seen host.Lines) error {
	if !seen.Has("floating-dormant-config") || host.ParseSystem(seen).Family != host.Debian {
		return nil
	}
	return fail.Hint(errors.New("/etc/keepalived/keepalived.conf is left from an earlier keepalived, "+
		"and installing the package would start it"),
		"Move that file away, or install keepalived yourself.")
}

// addressOn returns the address that the cluster is to have.
func (s Spec) addressOn(machines []machine) string {
	if !s.Keep {
		return s.Address
	}
	for _, m := range machines {
		if m.address() != "" {
			return m.address()
		}
	}
	return ""
}

// run runs a job, which outlives the connection: that may well go through the address.
func (m machine) run(ctx context.Context, j packages.Job, proxy config.Proxy) error {
	j.Name, j.Family, j.Script = "floating-ip", host.ParseSystem(m.seen).Family, script("paths", "stages")
	_, err := j.Run(ctx, m.Node, proxy)
	return err
}

func (m machine) remove(ctx context.Context) error {
	ours, _ := m.sortFiles()
	j := packages.Job{Stages: []string{"remove"}, Variables: map[string]string{"ours": strings.Join(ours, " ")}}
	if err := m.run(ctx, j, config.Proxy{}); err != nil {
		return fmt.Errorf("taking the floating address off %s: %w", m.Name, err)
	}
	return nil
}

// Remove takes any floating address off a node, and leaves the package. A holder hands over as it goes.
func Remove(ctx context.Context, node host.Node) error {
	m, err := observe(ctx, node)
	if err != nil || !m.hasOurs() {
		return err
	}
	return m.remove(ctx)
}
