package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// What both sides install. These are bootstrap's defaults: if those move, verify.go fails the run.
const (
	kubernetesVersion  = "v1.32.6"
	dockerVersion      = "28.1.1"
	helmVersion        = "v3.19.0"
	rkeVersion         = "v1.8.6"
	certManagerVersion = "v1.20.3"
	rancherVersion     = "2.11.3"
	rancherName        = "rancher.example.test"
)

// A site is a lab of fresh machines, and a laptop with nothing cached.
type site struct {
	*lab.Lab
	// home is also the folder that commands run in.
	home     string
	password string
	results  *results
}

func (b *bench) onFreshMachines(ctx context.Context, options lab.Options, trial func(*site) error) error {
	home, err := os.MkdirTemp("", "bootstrap-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	options.Name = b.labName
	l, err := lab.Up(ctx, options)
	if err != nil {
		return err
	}
	// What the previous lab left to write would otherwise be written on this one's time.
	if err := exec.CommandContext(ctx, "sync").Run(); err != nil {
		return errors.Join(err, l.Down())
	}
	return errors.Join(trial(&site{Lab: l, home: home, password: rand.Text(), results: b.results}), l.Down())
}

func (s *site) emptyLaptop() error {
	return errors.Join(os.RemoveAll(s.home), os.Mkdir(s.home, 0o700))
}

func (s *site) addresses(count int) []string {
	var addresses []string
	for _, node := range s.Nodes[:count] {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// take measures a job that gives one sample.
func (s *site) take(ctx context.Context, w work, side string, j job) error {
	m, err := s.measure(ctx, w, side, j)
	if err != nil {
		return err
	}
	return s.results.add(m.end)
}

// install builds the cluster, and keeps a sample only once the state that it stands for has been seen from outside.
func (s *site) install(ctx context.Context, who side, toKubernetes work, rancher bool) error {
	j, err := who.build(s, rancher)
	if err != nil {
		return err
	}
	whole := toKubernetes
	if rancher {
		whole = workRancher
	}
	m, err := s.measure(ctx, whole, who.name(), j)
	if err != nil {
		return err
	}
	kubernetes := m.end
	if rancher {
		if err := s.verifyRancher(); err != nil {
			return err
		}
		if m.mark == nil {
			return errors.New("the run never said that Kubernetes was ready")
		}
		kubernetes = *m.mark
	}
	readySince, err := s.verifyKubernetes()
	if err != nil {
		return err
	}
	kubernetes.Work = toKubernetes
	kubernetes.LateSeconds = max(0, readySince.Sub(m.start).Seconds()-kubernetes.Seconds)
	if err := s.results.add(kubernetes); err != nil || !rancher {
		return err
	}
	return s.results.add(m.end)
}
