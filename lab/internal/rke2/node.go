package rke2

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/sirupsen/logrus"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/options"
)

const nodePasswordFile = "/etc/rancher/node/password"

// node is what a server and an agent have in common.
type node struct {
	*options.Options
	version    string
	role       string // server or agent
	name       string
	addresses  []string // its own, the main one first
	password   string
	cluster    clusterSettings
	registries registries
}

// prepare checks the host and settles who this node is.
func (n *node) prepare() error {
	if err := n.CheckKernel(os.DirFS("/proc/sys")); err != nil {
		return err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	n.name = strings.ToLower(cmp.Or(n.NodeName, hostname))
	if n.addresses = n.NodeIP.Split(); len(n.addresses) == 0 {
		ip, err := utilnet.ChooseHostInterface()
		if err != nil {
			return err
		}
		n.addresses = []string{ip.String()}
	}
	for _, address := range n.addresses {
		if net.ParseIP(address) == nil {
			return fmt.Errorf("invalid node-ip: invalid ip format '%s'", address)
		}
	}
	if n.registries, err = readRegistries(n.PrivateRegistry); err != nil {
		return err
	}
	n.password, err = keep(nodePasswordFile, randomText(26))
	return err
}

func (n *node) path(parts ...string) string {
	return filepath.Join(append([]string{n.DataDir}, parts...)...)
}

// tag is the release as an image's tag spells it.
func (n *node) tag() string { return strings.ReplaceAll(n.version, "+", "-") }

// program returns a file of this release's images, such as bin/kubelet.
func (n *node) program(name string) string { return n.path("data", n.tag(), name) }

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func write(path string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), atomicwriter.WriteFile(path, content, 0o600))
}

// keep returns the line in a file, which it first creates if there is none.
func keep(path, initial string) (string, error) {
	if content, err := os.ReadFile(path); err == nil {
		return strings.TrimSpace(string(content)), nil
	}
	return initial, write(path, []byte(initial+"\n"))
}

func link(target, path string) error {
	return errors.Join(os.RemoveAll(path), os.Symlink(target, path))
}

// fatal marks an error that no retry mends.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// retry repeats a step until it works, and logs each new reason why it does not.
func retry(ctx context.Context, waiting string, step func() error) error {
	logged := ""
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		err := step()
		if err == nil || errors.As(err, new(fatal)) {
			return err
		}
		if err.Error() != logged {
			logged = err.Error()
			logrus.Infof("%s: %s", waiting, logged)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// sleep reports whether ctx outlived the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// inTurn runs steps until one fails.
func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// announceReady ends systemd's wait for the unit.
func announceReady(ctx context.Context) error {
	logrus.Info("rke2 is up and running")
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	systemd, err := new(net.Dialer).DialContext(ctx, "unixgram", socket)
	if err != nil {
		return err
	}
	_, err = systemd.Write([]byte("READY=1\n"))
	return errors.Join(err, systemd.Close())
}
