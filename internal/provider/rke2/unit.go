package rke2

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	// startTime allows for pulling every image over a slow link.
	startTime = 15 * time.Minute
	// maxStarts allows for the exits with which RKE2 answers a server or an etcd that is not there yet.
	maxStarts = 5
)

// await calls check until it has nothing to wait for. It returns what it was still waiting for when the time ran out.
// A transient error is something to wait for.
func await(ctx context.Context, limit time.Duration, check func() (waiting string, err error)) (string, error) {
	var waiting string
	policy := retry.Policy{First: 100 * time.Millisecond, Max: time.Second, Factor: 1.5, Timeout: limit}
	err := policy.Do(ctx, func() (again bool, err error) {
		if waiting, err = check(); fail.IsTransient(err) {
			waiting, err = "an answer: "+err.Error(), nil
		}
		if again = err == nil && waiting != ""; again {
			step.Status(ctx, "waiting for %s", waiting)
		}
		return again, err
	})
	if err != nil {
		return "", err
	}
	return waiting, nil
}

// awaitNodes waits until the Nodes are as wanted. what completes "waiting for", and hint goes with giving up.
func awaitNodes(ctx context.Context, api *kube.Cluster, what, hint string, wanted func([]corev1.Node) bool) error {
	waiting, err := await(ctx, step.DefaultTimeout, func() (string, error) {
		if nodes, err := api.Nodes(ctx); err != nil || !wanted(nodes) {
			return what, err
		}
		return "", nil
	})
	if waiting != "" {
		return fail.Hint(fmt.Errorf("gave up waiting for %s", waiting), "%s", hint)
	}
	return err
}

// A startWatch follows a unit from a start. systemd gives every attempt its own invocation.
type startWatch struct {
	// before is the invocation that was ended, if any.
	before   string
	attempts map[string]bool
}

// see takes what unit.sh printed. It reports a unit that runs, or why it never will.
func (w *startWatch) see(unit host.Lines) (running bool, fault string) {
	state, invocation := unit.Get("ActiveState"), unit.Get("InvocationID")
	queued := unit.Get("Job") != "" && unit.Get("Job") != "0"
	fresh := invocation != "" && invocation != w.before
	if fresh {
		w.attempts[invocation] = true
	}
	switch {
	case state == "active":
		return fresh, ""
	case len(w.attempts) >= maxStarts:
		return false, "keeps exiting"
	case (state == "failed" || state == "inactive") && !queued:
		return false, "has stopped"
	}
	return false, ""
}

// awaitStart names command in its error as the one to run again.
func (t token) awaitStart(ctx context.Context, m *machine, before, command string) error {
	watch, unit := startWatch{before, map[string]bool{}}, unitOf(m.Node)
	var fault string
	step.Status(ctx, "waiting for %s on %s", unit, m.Name)
	waiting, err := await(ctx, startTime, func() (string, error) {
		seen, err := run(ctx, m.Node, scriptText("starting")+scriptText("unit"), nil)
		if err != nil {
			return "", err
		}
		var running bool
		if running, fault = watch.see(seen); running || fault != "" {
			return "", nil
		}
		return unit + " on " + m.Name, nil
	})
	if waiting != "" {
		fault = fmt.Sprintf("has not started after %s", startTime)
	}
	if err != nil || fault == "" {
		return err
	}
	return t.unitError(ctx, m, unit, fault, command)
}

func (t token) unitError(ctx context.Context, m *machine, unit, fault, command string) error {
	return fail.Hint(fmt.Errorf("%s on %s %s. The end of its journal:\n%s", unit, m.Name, fault, t.logs(ctx, m, unit)),
		"Fix the cause and run `bootstrap %s` again. `journalctl -u %s` on the node has the rest.", command, unit)
}

// logs returns the last lines of a unit, of the kubelet and of the static pods in question, without the tokens.
func (t token) logs(ctx context.Context, m *machine, unit string) string {
	pods := cmp.Or(m.downPod, "etcd kube-apiserver")
	result, err := m.SSH.Run(ctx, rootCommand(m.Node, script("logs"), map[string]string{"unit": unit, "pods": pods}))
	if err != nil {
		return "(it cannot be read: " + err.Error() + ")"
	}
	return host.Scrub(strings.NewReplacer(t.server, "(hidden)", t.forAgents(), "(hidden)").Replace(strings.TrimSpace(string(result.Stdout))))
}
