package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run/fleet"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// bootWait says whether a command waits for machines that are still booting.
type bootWait bool

const (
	waitForBoot bootWait = true
	answerNow   bootWait = false
)

// ErrNoCluster is for a command that needs one.
var ErrNoCluster = fail.Hint(errors.New("no cluster is selected that bootstrap looks after"), "`bootstrap validate` lists the clusters.")

// A Selection is the clusters that the input selects.
type Selection struct {
	Config *config.Config
	// Targets leaves out the clusters that are only listed.
	Targets  []*playbook.Playbook
	parallel int

	// load reads the input, with the given source of stored versions.
	load func(pins pinSource) (*config.Config, error)
	// deps gives each cluster its own way of asking for a passphrase.
	deps func() cluster.Deps
	// opened has every cluster by its name, also the Ranchers that selected clusters are imported into.
	opened map[string]*playbook.Playbook
	// unselected is nil for clusters that the file no longer lists.
	unselected *unselected
}

type pinSource = func(workingDir, cluster string) (config.Pins, error)

// open reads the input and wires every cluster, without a connection.
func (r *Runner) open(wait bootWait) (*Selection, error) { return r.openPinned(wait, cluster.ReadPins) }

func (r *Runner) openPinned(wait bootWait, pins pinSource) (*Selection, error) {
	process, err := r.Process()
	if err != nil {
		return nil, err
	}
	process.Memory, process.Pins = &r.memory, pins
	return r.openFrom(&r.Input, process, wait)
}

func (r *Runner) openFrom(input *config.Input, process config.Process, wait bootWait) (*Selection, error) {
	if r.Parallel < 0 {
		return nil, fail.Hint(fmt.Errorf("--parallel: %d is not a number of clusters", r.Parallel), "Give 1 or more, or 0 for no limit.")
	}
	s := &Selection{parallel: r.Parallel, opened: map[string]*playbook.Playbook{}}
	s.load = func(pins pinSource) (*config.Config, error) {
		process.Pins = pins
		cfg, err := config.Load(input, process)
		if err == nil {
			r.Out.HideAll(cfg.Secrets)
			if r.Warn(cfg.Leaks...); r.JudgesInput {
				r.Warn(cfg.Warnings...)
			}
			r.session.clusters = nil
			for _, c := range cfg.Clusters {
				r.session.clusters = append(r.session.clusters, c.Name)
			}
			r.Out.Selected(r.session.clusters...)
		}
		return cfg, err
	}
	s.unselected = &unselected{opened: map[string]*playbook.Playbook{}}
	s.unselected.load = func(name string) (*config.Config, error) {
		cfg, err := config.Load(input.About(name), process)
		if err == nil {
			r.Out.HideAll(cfg.Secrets)
		}
		return cfg, err
	}
	answers := &sharedAnswers{ask: r.Out.AskSecret, given: map[string]string{}}
	shared := sync.OnceValue(func() cluster.Deps { return r.deps(s.Config, wait) })
	s.deps = func() cluster.Deps {
		deps := shared()
		if r.Out.CanAsk() {
			deps.SSHOptions.AskSecret = answers.asker()
		}
		return deps
	}
	return s, s.reload(process.Pins)
}

// reload resolves the input again and makes new targets, over the same connections.
func (s *Selection) reload(pins pinSource) error {
	cfg, err := s.load(pins)
	if err != nil {
		return err
	}
	s.Config, s.Targets = cfg, nil
	var errs []error
	for _, c := range cfg.Clusters {
		if !c.Untouched {
			target, err := s.target(c)
			s.Targets, errs = append(s.Targets, target), append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// target opens a cluster once, with the one that it is imported into.
func (s *Selection) target(c *config.Cluster) (*playbook.Playbook, error) {
	var earlier *cluster.Target
	if known := s.opened[c.Name]; known != nil && known.Cluster == c {
		return known, nil
	} else if known != nil {
		earlier = known.Target
	}
	opened, err := cluster.Open(c, s.deps(), earlier)
	if err != nil {
		return nil, &report.ClusterError{Cluster: c.Name, Err: err}
	}
	target := playbook.For(opened)
	if s.unselected != nil {
		target.OtherRanchers = func() []*playbook.Playbook { return s.otherRanchers(c.Name) }
	}
	if s.opened[c.Name] = target; c.Manager != nil {
		target.ManagedBy, err = s.target(c.Manager)
	}
	return target, err
}

// Opened returns nil for a cluster that is only listed.
func (s *Selection) Opened(name string) *playbook.Playbook { return s.opened[name] }

func (r *Runner) deps(cfg *config.Config, wait bootWait) cluster.Deps {
	login := ssh.Options{Passphrase: r.getenv("BOOTSTRAP_SSH_PASSPHRASE"), SudoPassword: r.getenv("BOOTSTRAP_SUDO_PASSWORD")}
	r.Out.Hide(login.Passphrase)
	r.Out.Hide(login.SudoPassword)
	if !wait {
		login.BootWait = time.Nanosecond
	}
	cache, err := os.UserCacheDir()
	if err != nil { // there is no home folder, as in some CI jobs
		cache = filepath.Join(cfg.WorkingDir, ".bootstrap", ".cache")
	}
	downloads := &download.Client{HTTP: download.NewHTTPClient(cfg.LaptopProxy), CacheDir: filepath.Join(cache, "bootstrap")}
	if r.Bundle != nil {
		downloads.Carried = r.Bundle
	}
	return cluster.Deps{
		Listed:        cfg.Names,
		Configuration: []byte(cfg.Text.Reveal()),
		WorkingDir:    cfg.WorkingDir, SSHOptions: login, Hide: r.Out.Hide,
		Downloads: downloads, LaptopProxy: cfg.LaptopProxy, Bundle: r.Bundle, Mirror: r.session.mirror,
	}
}

func (s *Selection) close() {
	for _, target := range s.opened {
		target.Close()
	}
	if s.unselected != nil {
		s.unselected.close()
	}
}

// Each works on the clusters side by side. One that fails leaves the others going.
func (s *Selection) Each(work func(i int, target *playbook.Playbook) error) error {
	errs := make([]error, len(s.Targets))
	fleet.Each(s.Targets, s.parallel, func(i int, target *playbook.Playbook) { errs[i] = inCluster(target, work(i, target)) })
	return errors.Join(errs...)
}

func inCluster(target *playbook.Playbook, err error) error {
	if _, placed := errors.AsType[*report.ClusterError](err); err == nil || placed {
		return err
	}
	return &report.ClusterError{Cluster: target.Name, Err: err}
}

// WithSelection runs work on the selected clusters, without a connection of its own.
func (r *Runner) WithSelection(work func(*Selection) error) error {
	s, err := r.open(answerNow)
	if err != nil {
		return err
	}
	defer s.close()
	return work(s)
}

// WithOne runs a command that makes sense for one cluster only, and that does without its engine unless there is state.
func (r *Runner) WithOne(ctx context.Context, work func(context.Context, *playbook.Playbook) error) error {
	s, err := r.openOrTryOthers(func() (*Selection, error) { return r.open(answerNow) })
	if err != nil {
		return err
	}
	defer s.close()
	return r.OnOne(ctx, s, work)
}

// OnOne runs work on the selection's only cluster.
func (r *Runner) OnOne(ctx context.Context, s *Selection, work func(context.Context, *playbook.Playbook) error) error {
	target, err := s.one()
	if err != nil {
		return err
	}
	return inCluster(target, work(r.Narrated(ctx, target), target))
}

func (s *Selection) one() (*playbook.Playbook, error) {
	const listed = 12
	var names []string
	for _, target := range s.Targets[:min(len(s.Targets), listed)] {
		names = append(names, target.Name)
	}
	switch len(s.Targets) {
	case 0:
		return nil, ErrNoCluster
	case 1:
		return s.Targets[0], nil
	}
	if len(s.Targets) > listed {
		names = append(names, "and so on")
	}
	return nil, fail.Hint(fmt.Errorf("this command works on one cluster, and there are %d", len(s.Targets)), "Add --only with one of %s.", strings.Join(names, ", "))
}

// Narrated lets a command that runs no steps say on stderr what it waits for.
func (r *Runner) Narrated(ctx context.Context, target *playbook.Playbook) context.Context {
	return step.WithSink(ctx, r.Out.Sink(target.Name, "", io.Discard))
}
