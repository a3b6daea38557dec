package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// A site is a lab of fresh machines, and a laptop with nothing cached.
type site struct {
	*lab.Lab
	engine engine
	// home is also the folder that commands run in.
	home     string
	password string
	results  *results
}

func (b *bench) onFreshMachines(ctx context.Context, e engine, options lab.Options, trial func(*site) error) error {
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
	return errors.Join(trial(&site{Lab: l, engine: e, home: home, password: rand.Text(), results: b.results}), l.Down())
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
// It gives one for each work that is not "", and stops at Kubernetes without toRancher.
func (s *site) install(ctx context.Context, who side, toKubernetes, toRancher work) error {
	j, err := who.build(s, toRancher != "")
	if err != nil {
		return err
	}
	m, err := s.measure(ctx, cmp.Or(toRancher, toKubernetes), who.name(), j)
	if err != nil {
		return err
	}
	if toRancher != "" {
		if err := s.verifyRancher(); err != nil {
			return err
		}
	}
	readySince, err := s.verifyKubernetes()
	if err != nil {
		return err
	}
	taken := []sample{m.end}
	if toKubernetes != "" && toRancher != "" {
		if m.mark == nil {
			return errors.New("the run never said that Kubernetes was ready")
		}
		m.mark.Work = toKubernetes
		taken = []sample{*m.mark, m.end}
	}
	taken[0].LateSeconds = max(0, readySince.Sub(m.start).Seconds()-taken[0].Seconds)
	for _, each := range taken {
		if err := s.results.add(each); err != nil {
			return err
		}
	}
	return nil
}
