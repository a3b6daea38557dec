// Package run does what the commands ask for, on one cluster or on many: it locks, plans, asks, applies and records.
//
// A Selection is the clusters that the input names, a job is one command's work on one of them, and a batch is that on all.
package run

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

// A Runner does the work of one invocation.
type Runner struct {
	Input     config.Input
	Stdin     io.Reader
	LookupEnv func(string) (string, bool)
	Out       *report.Reporter
	// Yes agrees to what a plan shows.
	Yes bool
	// Parallel is how many clusters are worked on at once, or zero for all.
	Parallel int
	// Bundle is the one that --bundle names, verified, or nil.
	Bundle *bundle.Bundle

	// Identity is the file of a private key that opens the shared state, or "".
	Identity string
	// LockTimeout is how long to wait, in all, for the locks of other runs.
	LockTimeout time.Duration
	// SkipUnreachable has plan and up do what is safe without the members that are down.
	SkipUnreachable bool
	// JudgesInput is set for a command that checks or applies the configuration. The others keep quiet about its flaws.
	JudgesInput bool

	session   session
	firstWait sync.Once
	waitUntil time.Time
	// memory lets the input be loaded again once the state has been refreshed.
	memory config.Memory
	// warned holds the warnings that have been printed, and refused the clusters whose state could not be refreshed, with why.
	warned  sync.Map
	refused map[string]error
	// held, if set, takes the warnings in place of the terminal.
	held    *[]string
	engines engineEvidence
	// asked holds the versions of the hop that `upgrade` is at, by cluster. It is nil for other commands.
	asked map[string]config.Choice
	// rollCall is set for plan and up. absent holds what it has found, by cluster, and leftOut that a job did without.
	rollCall *rollCall
	absent   sync.Map
	leftOut  atomic.Bool
	// endsRekey is set for a command that may run while a rekey is unfinished.
	endsRekey bool
	// production is nil unless the input describes a drill's copy of it.
	production *lifecycle.Production
}

// Process is what the configuration is read with.
func (r *Runner) Process() (config.Process, error) {
	dir, err := os.Getwd()
	return config.Process{LookupEnv: r.LookupEnv, Stdin: r.Stdin, Dir: dir, Pins: cluster.ReadPins, Engine: r.engineOf,
		Asked: r.asked, Providers: registry.Rules()}, err
}

func (r *Runner) getenv(name string) string {
	value, _ := r.LookupEnv(name)
	return value
}

// Warn is for what comes from no step.
func (r *Runner) Warn(warnings ...string) {
	if r.held != nil {
		*r.held = append(*r.held, warnings...)
		return
	}
	r.warnNow(warnings...)
}

func (r *Runner) warnNow(warnings ...string) {
	for _, warning := range warnings {
		if _, said := r.warned.LoadOrStore(warning, true); !said {
			r.Out.Warn(warning)
		}
	}
}

// Publishers is for a command that has no selection to ask them through.
func (r *Runner) Publishers(cfg *config.Config) *versions.Publishers {
	return &versions.Publishers{Downloads: r.deps(cfg, answerNow).Downloads, Warn: r.Warn}
}
