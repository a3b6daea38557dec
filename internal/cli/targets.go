package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// clustersAtOnce bounds memory and connections when a file has many clusters.
const clustersAtOnce = 8

// patience says whether a command waits for machines that are still booting.
type patience bool

const (
	waitForBoot patience = true
	answerNow   patience = false
)

// A fleet is the clusters that the input selects.
type fleet struct {
	config  *config.Config
	targets []*playbook.Target
}

// open reads the input and wires every cluster, without a connection.
func (a *app) open(wait patience) (*fleet, error) {
	env, err := a.environment()
	if err != nil {
		return nil, err
	}
	return a.openFrom(&a.input, env, wait)
}

func (a *app) openFrom(input *config.Input, env config.Environment, wait patience) (*fleet, error) {
	cfg, err := config.Load(input, env)
	if err != nil {
		return nil, err
	}
	a.out.HideAll(cfg.Secrets)
	for _, warning := range cfg.Warnings {
		a.out.Progress("warning: %s\n", warning)
	}
	f, around := &fleet{config: cfg}, a.surroundings(cfg, wait)
	answers := &sharedAnswers{ask: a.out.AskSecret, given: map[string]string{}}
	var errs []error
	for _, cluster := range cfg.Clusters {
		if a.out.CanAsk() {
			around.SSH.AskSecret = answers.asker()
		}
		if target, err := playbook.Open(cluster, around); err != nil {
			errs = append(errs, &report.ClusterError{Cluster: cluster.Name, Err: err})
		} else {
			f.targets = append(f.targets, target)
		}
	}
	return f, errors.Join(errs...)
}

func (a *app) surroundings(cfg *config.Config, wait patience) playbook.Surroundings {
	login := ssh.Options{Passphrase: a.getenv("BOOTSTRAP_SSH_PASSPHRASE"), SudoPassword: a.getenv("BOOTSTRAP_SUDO_PASSWORD")}
	a.out.Hide(login.Passphrase)
	a.out.Hide(login.SudoPassword)
	if !wait {
		login.BootWait = time.Nanosecond
	}
	cache, err := os.UserCacheDir()
	if err != nil { // there is no home folder, as in some CI jobs
		cache = filepath.Join(cfg.WorkingDir, ".bootstrap", ".cache")
	}
	// Load has just read the file, if there is one.
	text, _ := os.ReadFile(cmp.Or(a.input.File, config.DefaultFile))
	return playbook.Surroundings{
		Configuration: text,
		WorkingDir:    cfg.WorkingDir, SSH: login, Hide: a.out.Hide,
		Downloads: &download.Client{HTTP: download.NewHTTPClient(cfg.LaptopProxy), CacheDir: filepath.Join(cache, "bootstrap")},
	}
}

func (f *fleet) close() {
	for _, target := range f.targets {
		target.Close()
	}
}

// each works on the clusters side by side. One that fails leaves the others going.
func (f *fleet) each(work func(i int, target *playbook.Target) error) error {
	errs, slots := make([]error, len(f.targets)), make(chan struct{}, clustersAtOnce)
	var group sync.WaitGroup
	for i, target := range f.targets {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			errs[i] = inCluster(target, work(i, target))
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func inCluster(target *playbook.Target, err error) error {
	if _, placed := errors.AsType[*report.ClusterError](err); err == nil || placed {
		return err
	}
	return &report.ClusterError{Cluster: target.Name, Err: err}
}

// show reads something of every cluster and prints it, as text or as one JSON document. What could be read is shown despite an error.
func show[T interface{ text() string }](ctx context.Context, a *app, read func(context.Context, *playbook.Target) (T, error)) error {
	f, err := a.open(answerNow)
	if err != nil {
		return err
	}
	defer f.close()
	all := make([]T, len(f.targets))
	err = f.each(func(i int, target *playbook.Target) (err error) {
		all[i], err = read(a.narrated(ctx, target), target)
		return err
	})
	if a.json {
		return errors.Join(err, a.out.PrintJSON(struct {
			Clusters []T `json:"clusters"`
		}{all}))
	}
	for _, one := range all {
		a.out.Print("%s", a.out.Clean(one.text()))
	}
	return err
}

// withOne runs a command that makes sense for one cluster only.
func (a *app) withOne(ctx context.Context, work func(context.Context, *playbook.Target) error) error {
	f, err := a.open(answerNow)
	if err != nil {
		return err
	}
	defer f.close()
	if len(f.targets) > 1 {
		names := make([]string, len(f.targets))
		for i, target := range f.targets {
			names[i] = target.Name
		}
		return fail.Hint(fmt.Errorf("this command works on one cluster, and there are %d", len(names)), "Add --only with one of %s.", strings.Join(names, ", "))
	}
	return inCluster(f.targets[0], work(a.narrated(ctx, f.targets[0]), f.targets[0]))
}

// narrated lets a command that runs no steps say on stderr what it waits for.
func (a *app) narrated(ctx context.Context, target *playbook.Target) context.Context {
	return step.WithSink(ctx, a.out.Sink(target.Name, "", io.Discard))
}

// shortPath is path as seen from the current folder, if it lies below it.
func shortPath(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}
