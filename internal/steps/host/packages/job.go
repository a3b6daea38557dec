// Package packages works with a node's apt, dnf or zypper.
//
// A Job runs the package manager outside the SSH session (job.go), and an Updater patches with such jobs (update.go).
// key.go checks the signing key of a repository.
// For a bundle, index.go reads what repositories offer, distribution.go picks from a distribution's own, and carried.go
// picks from the bundle for one node.
package packages

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

var (
	//go:embed scripts/job.sh
	jobScript string
	//go:embed scripts/stages.sh
	stagesScript string
	//go:embed scripts/apt.sh
	aptScript string
	//go:embed scripts/dnf.sh
	dnfScript string
	//go:embed scripts/zypper.sh
	zypperScript string
)

// shownLines is how much of a failed job's output goes into the error.
const shownLines = 8

// ErrFailed marks a job that ran and failed. The last lines of its output follow in the message.
var ErrFailed = errors.New("failed")

// A Job is a run of shell stages on a node, which outlives the connection.
type Job struct {
	// Name names the lock, /run/bootstrap/NAME.lock, which is held while the job runs.
	Name   string
	Family host.Family
	// Script defines stages besides those in this package's scripts.
	Script string
	Stages []string
	// Variables stay in the job's shell: the programs that it starts do not inherit them.
	Variables map[string]string
}

// AddIf appends a stage if it is needed.
func (j *Job) AddIf(needed bool, stage string) {
	if needed {
		j.Stages = append(j.Stages, stage)
	}
}

// Source returns the job as one script.
func (j Job) Source() string {
	var source strings.Builder
	for _, name := range slices.Sorted(maps.Keys(j.Variables)) {
		source.WriteString(name + "=" + ssh.Quote(j.Variables[name]) + "\n")
	}
	source.WriteString(stagesScript)
	source.WriteString(map[host.Family]string{host.Debian: aptScript, host.RedHat: dnfScript, host.SUSE: zypperScript}[j.Family])
	source.WriteString(j.Script)
	// As one group, the stages do not run at all if the script was cut off on its way.
	source.WriteString("{\n" + strings.Join(j.Stages, "\n") + "\n}\n")
	return source.String()
}

// Run returns the job's output. A held package lock is a transient error, so that the runner waits and shows the holder.
func (j Job) Run(ctx context.Context, node host.Node, proxy config.Proxy) (string, error) {
	env := host.ProxyEnv(proxy)
	env["job_name"] = j.Name
	result, err := node.SSH.Run(ctx, ssh.Command{
		Script: jobScript, Stdin: strings.NewReader(j.Source()), Env: env, Root: true,
		OnLine: func(line string) {
			if status, isStatus := strings.CutPrefix(line, "status "); isStatus {
				step.Status(ctx, "%s", status)
			}
			step.Logf(ctx, "%s", scrub(line))
		},
	})
	output := scrub(string(result.Stdout) + string(result.Stderr))
	if _, ran := errors.AsType[*ssh.ExitError](err); !ran {
		return output, err
	}
	if said := host.ParseLines(output); said.Has("locked") {
		return "", fail.Transient(fail.Hint(errors.New(said.Get("locked")), "Run `bootstrap up` again when it ends."))
	}
	return output, fmt.Errorf("%w:\n%s", ErrFailed, cmp.Or(Tail(output), err.Error()))
}

var urlQuery = regexp.MustCompile(`(://[^\s?]*)\?[^\s'"\]<]*`)

// scrub also removes each URL's query, which is where a registered SLES has the token for its repositories.
func scrub(output string) string { return urlQuery.ReplaceAllString(host.Scrub(output), "$1") }

// Tail returns the last lines of a job's output that are meant for people.
func Tail(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "status ")
	})
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}
