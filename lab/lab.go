// Package lab runs a laptop, a jump host and Debian 12 machines on one Linux host, each in its own
// namespaces, beside a server that plays the internet. Nothing in it has a route out.
// It needs root and a finished `go run ./lab/cmd/lab build`; see docs/contributing/lab.md.
package lab

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/nameserver"
)

// User is the account on every machine. It has passwordless sudo.
const User = "admin"

const (
	maxNodes = 200
	// bootTogether keeps a large lab from starving its own machines until they time out.
	bootTogether = 12
)

// Options describes a lab.
type Options struct {
	// Name is up to 20 lower-case letters, digits and dashes. Empty picks a unique one.
	Name string
	// Nodes is the number of machines behind the jump host.
	Nodes int
	// Direct lets the laptop reach the nodes' port 22 without the jump host.
	Direct bool
	// TwoInterfaces also puts the jump host and the nodes on a private network. The default route stays on the first.
	TwoInterfaces bool
	// Link slows the laptop's connection down. SetLink changes it later.
	Link Link
	// Keep lets the lab outlive this process. Otherwise the next Up clears what Down did not.
	Keep bool
}

// Lab is a running lab.
type Lab struct {
	Name    string
	Jump    *Machine
	Nodes   []*Machine
	KeyPath string // User's private SSH key
	CAPath  string // the CA of the lab's internet
	// DockerKeyFingerprints are of the keys that sign its Docker repositories, which are a mirror to their users.
	DockerKeyFingerprints []string

	cache cache.Dir
	roots *x509.CertPool
	owner *flock.Flock

	records   nameserver.Records
	servesDNS atomic.Bool
}

// Up starts a lab of fresh machines and returns when each has booted.
func Up(ctx context.Context, options Options) (*Lab, error) {
	if options.Name == "" {
		options.Name = strings.ToLower(rand.Text()[:8])
	}
	l, err := describe(options)
	if err != nil {
		return nil, err
	}
	if err := l.claim(options); err != nil {
		return nil, err
	}
	if err := l.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting lab %s: %w", l.Name, err), l.Down())
	}
	return l, nil
}

// ErrNotUp is Open's error for a name that no lab has.
var ErrNotUp = errors.New("it is not up")

// Open returns a lab that is already up.
func Open(name string) (*Lab, error) {
	content, err := os.ReadFile(cache.Default().Path("run", name, "options.json"))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", ErrNotUp, err)
	}
	if err != nil {
		return nil, fmt.Errorf("lab %q: %w", name, err)
	}
	var options Options
	if err := json.Unmarshal(content, &options); err != nil {
		return nil, fmt.Errorf("lab %q: %w", name, err)
	}
	return describe(options)
}

// Machines returns the jump host and the nodes.
func (l *Lab) Machines() []*Machine {
	return append([]*Machine{l.Jump}, l.Nodes...)
}

// Available reports why no lab can start here, or nil.
func Available() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("the lab needs root on Linux")
	}
	for _, part := range []string{"keys", "signing", "machine", "internet", "packages"} {
		if _, err := cache.Default().Part(part); err != nil {
			return err
		}
	}
	return cache.Default().CheckOwner()
}

// Validate refuses a name, size or link that no lab can have.
func (o Options) Validate() error {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,19}$`).MatchString(o.Name) {
		return fmt.Errorf("lab name %q: use up to 20 lower-case letters, digits and dashes", o.Name)
	}
	if o.Nodes < 0 || o.Nodes > maxNodes {
		return fmt.Errorf("%d nodes: a lab holds 0 to %d", o.Nodes, maxNodes)
	}
	return o.Link.validate()
}

// describe works out names, addresses and paths. It starts nothing.
func describe(options Options) (*Lab, error) {
	if err := errors.Join(options.Validate(), Available()); err != nil {
		return nil, err
	}
	l := &Lab{Name: options.Name, cache: cache.Default(), roots: x509.NewCertPool()}
	l.KeyPath, l.CAPath = l.cache.Path("keys", "id_ed25519"), l.cache.Path("keys", "ca.crt")
	l.Jump = l.newMachine("jump", frontNetwork, 1)
	for i := 1; i <= options.Nodes; i++ {
		l.Nodes = append(l.Nodes, l.newMachine(fmt.Sprintf("node%d", i), nodeNetwork, 10+i))
	}
	if options.TwoInterfaces {
		for _, m := range l.Machines() {
			m.PrivateAddress = privateNetwork.address(m.number)
		}
	}
	var err error
	if l.DockerKeyFingerprints, err = l.readFingerprints(); err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(l.CAPath)
	l.roots.AppendCertsFromPEM(ca)
	return l, err
}

func (l *Lab) start(ctx context.Context, options Options) error {
	if err := l.wire(ctx, options.Direct); err != nil {
		return err
	}
	if err := l.startInternet(); err != nil {
		return err
	}
	for batch := range slices.Chunk(l.Machines(), bootTogether) {
		if err := bootAll(ctx, batch); err != nil {
			return err
		}
	}
	if err := l.awaitInternet(ctx); err != nil {
		return err
	}
	return l.SetLink(ctx, options.Link)
}

func bootAll(ctx context.Context, machines []*Machine) error {
	for _, m := range machines {
		if err := m.boot(); err != nil {
			return err
		}
	}
	for _, m := range machines {
		if err := m.awaitBoot(ctx); err != nil {
			return err
		}
	}
	return nil
}

// path is a file in the lab's run directory.
func (l *Lab) path(elements ...string) string {
	return l.cache.Path("run", l.Name, filepath.Join(elements...))
}

// namespace names the network namespace, and the cgroup, of one of the lab's hosts.
// No lab's name holds an underscore, so no lab's prefix matches another lab's hosts.
func (l *Lab) namespace(host string) string {
	return "lab_" + l.Name + "_" + host
}

// namespaceFile is where `ip netns` keeps a host's network namespace.
func (l *Lab) namespaceFile(host string) string {
	return "/run/netns/" + l.namespace(host)
}
