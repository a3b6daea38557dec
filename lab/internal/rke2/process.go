package rke2

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"
)

// RKE2 runs the control plane and kube-proxy as static pods. Here each is a transient systemd unit,
// which likewise outlives rke2, comes back after a crash, and restarts only when its manifest changes.
const podUnitPrefix = "standin-"

func serverPods() []string {
	return []string{"kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd"}
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var problems bytes.Buffer
	cmd.Stderr = &problems
	content, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(problems.String()), "\n")
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimPrefix(lines[len(lines)-1], "Error: "))
	}
	return content, nil
}

func run(ctx context.Context, program string, args ...string) error {
	_, err := output(exec.CommandContext(ctx, program, args...))
	return err
}

// flags turns RKE2's "name=value" arguments into a command line. The last of two wins.
func flags(own []string, extra ...string) (all []string) {
	for _, arg := range append(own, extra...) {
		all = append(all, "--"+strings.TrimLeft(arg, "-"))
	}
	return all
}

func (n *node) searchPath() string { return "PATH=" + n.program("bin") + ":" + os.Getenv("PATH") }

func (n *node) manifest(pod string) string { return n.path("agent/pod-manifests", pod+".yaml") }

// ensurePod starts a program, unless it runs already with these arguments and with the files that they name.
func (n *node) ensurePod(ctx context.Context, name string, args []string) error {
	program := n.program("pods/" + name)
	files := sha256.New()
	for _, arg := range args {
		// New keys for Secrets restart nothing: the API server looks for them once a minute.
		if _, path, _ := strings.Cut(arg, "="); filepath.IsAbs(path) && path != n.path("server", encryptionConfigFile) {
			content, _ := os.ReadFile(path) // a directory counts as empty
			files.Write(content)
		}
	}
	manifest := fmt.Appendf(nil, "command: %s\nargs:\n  - %s\nfileHash: %x\n", program, strings.Join(args, "\n  - "), files.Sum(nil))
	current, _ := os.ReadFile(n.manifest(name))
	if bytes.Equal(current, manifest) && run(ctx, "systemctl", "is-active", podUnitPrefix+name) == nil {
		return nil
	}
	if err := n.removePods(ctx, name); err != nil {
		return err
	}
	logrus.Infof("Running %s; its log is that of the unit %s", name, podUnitPrefix+name)
	unit := flags([]string{
		"unit=" + podUnitPrefix + name, "collect", "setenv=" + n.searchPath(), "property=Restart=always",
		"property=RestartSec=1", "property=StartLimitIntervalSec=0", "property=TimeoutStopSec=2",
	})
	if err := run(ctx, "systemd-run", append(append(unit, program), args...)...); err != nil {
		return err
	}
	return write(n.manifest(name), manifest)
}

func (n *node) removePods(ctx context.Context, names ...string) (err error) {
	for _, name := range names {
		// A pattern matches loaded units only, so one that is not there is no error.
		err = errors.Join(err, os.RemoveAll(n.manifest(name)), run(ctx, "systemctl", "stop", podUnitPrefix+name+".servic[e]"))
	}
	return err
}

// supervise keeps a child running while rke2 does. The unit's ExecStopPost ends what is left of it.
func (n *node) supervise(ctx context.Context, name, logPath string, args ...string) error {
	if err := os.MkdirAll(filepath.Dir(logPath), 0o755); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	go func() {
		defer func() { _ = log.Close() }()
		_ = retry(ctx, name+" exited", func() error {
			cmd := exec.CommandContext(ctx, n.program("bin/"+name), args...)
			cmd.Env = append(cmd.Environ(), n.searchPath(), "NOTIFY_SOCKET=")
			cmd.Stdout, cmd.Stderr = log, log
			return errors.Join(cmd.Run(), errors.New("see "+logPath))
		})
	}()
	return nil
}
