package docker

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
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
)

// shownLines is how much of a failed job's output goes into the error.
const shownLines = 8

// A job is a run of shell stages on the node, which outlives the connection.
type job struct {
	stages []string
	// variables stay in the job's shell: the programs that it starts do not inherit them.
	variables map[string]string
}

func (j *job) addIf(needed bool, stage string) {
	if needed {
		j.stages = append(j.stages, stage)
	}
}

// Apply implements step.Kind. The settings are written before the packages, so that a new Docker starts once.
func (s Step) Apply(ctx context.Context, state State) error {
	p, err := s.plan(state)
	if err != nil {
		return err
	}
	j := job{variables: map[string]string{
		"engine": p.packages.engine, "held": strings.Join(p.packages.managed(), " "), "user": state.user,
		"drop_in": dropIn, "environment": newEnvironment(s.Proxy), "daemon_json": "", "fallback": "stop",
	}}
	findPackages := s.pinPackages
	if s.Bundle != nil {
		findPackages, j.variables["uploads"] = s.uploadPackages, uploadFolder
	}
	if p.packages.install {
		if j.variables["packages"], err = findPackages(ctx, p.packages, state.Installation); err != nil {
			return err
		}
	}
	if len(p.daemon.fields) > 0 {
		j.variables["daemon_json"], j.variables["overrides"] = p.daemon.text(), compact(p.daemon.overrides)
	}
	if state.running {
		j.variables["fallback"] = "restart"
	}
	// An upgrade by apt restarts Docker by itself. After one by dnf, the next observation finds the old daemon.
	restart := p.restart != "" && !p.packages.upgrade
	j.addIf(p.packages.hold, "require_unlocked")
	j.addIf(p.reconfigures(), "configure")
	j.addIf(p.packages.install, "install_packages")
	j.addIf(p.packages.hold, "hold")
	j.addIf(p.packages.install, "note_version")
	j.addIf(!state.inGroup, "join_group")
	j.addIf(!state.enabled, "enable_at_boot")
	j.addIf(restart, "bring_up restart")
	j.addIf(!restart, "bring_up start")
	j.addIf(len(p.daemon.fields) > 0, "note_overrides")
	if _, err = s.run(ctx, state.system, j); err == nil && !state.inGroup {
		s.Node.SSH.Relogin()
	}
	return err
}

// pinPackages sets up the repository and returns the arguments that install the right version from it.
func (s Step) pinPackages(ctx context.Context, p packagePlan, found Installation) (string, error) {
	j := job{stages: []string{"require_unlocked", "finish_interrupted"}, variables: map[string]string{"engine": p.engine}}
	if p.engine == ceEngine {
		if err := s.addRepository(ctx, &j, found.system); err != nil {
			return "", err
		}
	}
	j.stages = append(j.stages, "list_versions")
	output, err := s.run(ctx, found.system, j)
	if err != nil {
		return "", err
	}
	offered := host.ParseLines(output)["version"]
	if len(offered) == 0 {
		return "", fail.Hint(fmt.Errorf("no repository offers %s for %s:\n%s", p.engine, found.system.Name, tail(output)),
			"Check that the node reaches the repository; set proxy or docker.repository if it needs them.")
	}
	pinned := found.packages.Get(p.engine)
	if pinned == "" || p.upgrade {
		if pinned, err = s.Spec.choose(p.engine, offered); err != nil {
			return "", err
		}
	}
	return p.arguments(found, pinned), nil
}

func (p packagePlan) arguments(found Installation, version string) string {
	at := map[host.Family]string{host.Debian: "=", host.RedHat: "-"}[found.system.Family]
	arguments := p.engine + at + version
	if p.engine != ceEngine {
		return arguments
	}
	// Removing or pinning docker-ce leaves a newer client behind, which apt refuses to downgrade.
	arguments += " " + ceClient + at + slices.MaxFunc([]string{version, found.packages.Get(ceClient)}, compareVersions)
	// Naming containerd upgrades it, which a mere repair must not do.
	if p.upgrade || !found.packages.Has(ceRuntime) || slices.Contains(found.unfinished, ceRuntime) {
		arguments += " " + ceRuntime
	}
	return arguments
}

func (s Step) addRepository(ctx context.Context, j *job, system host.System) error {
	url, release := s.Spec.repository(system)
	text, _, err := host.Fetcher{Node: s.Node, Proxy: s.Proxy, Laptop: s.Downloads}.Small(ctx, url+"/gpg")
	if err != nil {
		return fmt.Errorf("fetching the key of Docker's repository: %w", err)
	}
	key, err := s.Spec.trustedKeys(url+"/gpg", system.Family, text)
	if err != nil {
		return err
	}
	mode := "644"
	if host.Scrub(url) != url {
		mode = "600"
	}
	j.stages = append(j.stages, "add_repository")
	maps.Copy(j.variables, map[string]string{
		"repository": url, "repository_shown": download.Redact(url), "repository_mode": mode, "release": release, "signing_key": key.armored,
	})
	return nil
}

func (j job) source(family host.Family) string {
	var source strings.Builder
	for _, name := range slices.Sorted(maps.Keys(j.variables)) {
		source.WriteString(name + "=" + ssh.Quote(j.variables[name]) + "\n")
	}
	source.WriteString(stagesScript + noteScript)
	source.WriteString(map[host.Family]string{host.Debian: aptScript, host.RedHat: dnfScript}[family])
	// As one group, the stages do not run at all if the script was cut off on its way.
	source.WriteString("{\n" + strings.Join(j.stages, "\n") + "\n}\n")
	return source.String()
}

// run returns the job's output. A held package lock is a transient error, so that the runner waits and shows the holder.
func (s Step) run(ctx context.Context, system host.System, j job) (string, error) {
	result, err := s.Node.SSH.Run(ctx, ssh.Command{
		Script: jobScript, Stdin: strings.NewReader(j.source(system.Family)), Env: host.ProxyEnv(s.Proxy), Root: true,
		OnLine: func(line string) {
			if status, isStatus := strings.CutPrefix(line, "status "); isStatus {
				step.Status(ctx, "%s", status)
			}
			step.Logf(ctx, "%s", host.Scrub(line))
		},
	})
	output := host.Scrub(string(result.Stdout) + string(result.Stderr))
	if _, ran := errors.AsType[*ssh.ExitError](err); !ran {
		return output, err
	}
	switch said := host.ParseLines(output); {
	case said.Has("locked"):
		return "", fail.Transient(fail.Hint(errors.New(said.Get("locked")), "Run `bootstrap up` again when it ends."))
	case said.Has("start-failed"):
		return "", fail.Hint(fmt.Errorf("the Docker daemon does not start:\n%s", tail(output)),
			"Check docker.daemon_json, %s and `journalctl -u docker` on the node.", daemonFile)
	}
	return "", fail.Hint(fmt.Errorf("setting up Docker failed:\n%s", cmp.Or(tail(output), err.Error())), "Fix the cause on the node and run `bootstrap up` again.")
}

// tail returns the last lines of a job's output that are meant for people.
func tail(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || line == "start-failed" || strings.HasPrefix(line, "status ")
	})
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}
