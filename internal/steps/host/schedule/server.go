package schedule

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

//go:embed observe.sh
var observeScript string

// A server is a node with etcd, and what it has of the schedule.
type server struct {
	host.Node
	seen   host.Lines
	record record
	sealed map[string]sealedFile
}

func observe(ctx context.Context, node host.Node, engine Engine) (server, error) {
	seen, err := node.RunBatched(ctx, ssh.Command{Script: observeScript, Root: true, Env: map[string]string{
		"files": strings.Join([]string{scriptFile, stagedFile, serviceFile, timerFile}, " "), "timer": Unit + ".timer",
		"ca_file": engine.CAFile, "programs": "tar gzip flock " + engine.Programs,
	}})
	if err != nil {
		return server{}, fmt.Errorf("%s: %w", node.Name, err)
	}
	s := server{Node: node, seen: seen}
	s.record, s.sealed = parseScript(s.file(scriptFile).text)
	return s, nil
}

func (s server) file(path string) file {
	mode, text, _ := s.seen.File(path)
	return file{path, mode, text}
}

func (s server) hasAny() bool { return s.seen.Has("file") }

func (s server) timerRuns() bool {
	return s.seen.Get("ActiveState") == "active" && s.seen.Get("UnitFileState") == "enabled" && s.seen.Get("NeedDaemonReload") == "no"
}

func (s server) upload(ctx context.Context, f file) error {
	return s.SSH.Upload(ctx, ssh.Upload{Path: f.path, Mode: f.mode, Root: true, Content: strings.NewReader(f.text)})
}

// try runs a script before it replaces one that may work.
func (s server) try(ctx context.Context, script file, mode string) error {
	step.Status(ctx, "trying the bucket from %s", s.Name)
	script.path = stagedFile
	if err := s.upload(ctx, script); err != nil {
		return err
	}
	_, err := s.SSH.Run(ctx, ssh.Command{Root: true, Env: map[string]string{"script": stagedFile, "mode": mode},
		Script: `trap 'rm -f "$script"' EXIT; sh "$script" "$mode" </dev/null`})
	if exit, ran := errors.AsType[*ssh.ExitError](err); ran {
		lines := strings.Split(strings.TrimSpace(host.Scrub(exit.Stderr)), "\n")
		return fail.Hint(fmt.Errorf("%s cannot back up: %s", s.Name, strings.Join(lines[max(len(lines)-3, 0):], "; ")),
			"The servers must reach the store, and may list, write and delete in that folder. Check the keys under backups. "+
				"Their schedule is as it was.")
	}
	return err
}

func (s server) install(ctx context.Context, files []file) error {
	for _, f := range files {
		if f == s.file(f.path) {
			continue
		}
		if err := s.upload(ctx, f); err != nil {
			return err
		}
	}
	_, err := s.SSH.Run(ctx, ssh.Command{Root: true, LockName: Unit, Env: map[string]string{"timer": Unit + ".timer", "staged": stagedFile},
		Script: `set -e; rm -f "$staged"; systemctl daemon-reload; systemctl enable --quiet "$timer"; systemctl restart "$timer"`})
	return err
}

// removeScript deletes the folder, which has the access key, before the units, by which a later run would find it.
const removeScript = `set -e
[ -e "$folder" ] || [ -e "$service" ] || [ -e "$timer" ] || exit 0
[ ! -e "$timer" ] || systemctl disable --quiet --now "$unit.timer"
[ ! -e "$service" ] || systemctl stop "$unit.service"
systemctl reset-failed "$unit.service" 2>/dev/null || true
rm -rf "/var/lib/$unit" "$folder" "$service" "$timer"
systemctl daemon-reload`

// Remove takes any schedule off a node. The backups in the bucket stay.
func Remove(ctx context.Context, node host.Node) error {
	_, err := node.SSH.Run(ctx, ssh.Command{Script: removeScript, Root: true, LockName: Unit,
		Env: map[string]string{"unit": Unit, "folder": folder, "service": serviceFile, "timer": timerFile}})
	if err != nil {
		return fmt.Errorf("ending the scheduled backups on %s: %w", node.Name, err)
	}
	return nil
}

// Pause has a node take no backup until Step has run again.
func Pause(ctx context.Context, node host.Node) error {
	const script = `[ ! -e "$timer" ] || { systemctl disable --quiet --now "$unit.timer" && systemctl stop "$unit.service"; }`
	_, err := node.SSH.Run(ctx, ssh.Command{Script: script, Root: true, LockName: Unit,
		Env: map[string]string{"unit": Unit, "timer": timerFile}})
	if err != nil {
		return fmt.Errorf("pausing the scheduled backups on %s: %w", node.Name, err)
	}
	return nil
}
