package report

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

var docker = step.Key{Step: "docker", Node: "10.0.1.6"}

func newReporter(asJSON, verbose bool) (r *Reporter, stdout, stderr *bytes.Buffer) {
	stdout, stderr = &bytes.Buffer{}, &bytes.Buffer{}
	return New(Options{Stdin: strings.NewReader("y\n"), Stdout: stdout, Stderr: stderr, JSON: asJSON, Verbose: verbose}), stdout, stderr
}

func TestEveryErrorIsShownOnceWithItsPlaceAndNextAction(t *testing.T) {
	r, stdout, stderr := newReporter(false, false)
	results := step.Results{
		{Key: docker, Err: fail.Hint(errors.New("apt is locked"), "Run it again."), Evidence: "line 1\nline 2"},
		{Key: step.Key{Step: "checks"}, Err: errors.Join(fail.Hint(errors.New("a"), "Fix a."), errors.New("b"))},
	}
	r.Error(errors.Join(&ClusterError{Cluster: "mgmt", Log: "run.log", Err: results.Err()}, errors.New("other")), true)
	require.Equal(t, `error: mgmt: docker on 10.0.1.6: apt is locked
    | line 1
    | line 2
  Run it again.
error: mgmt: checks: a
  Fix a.
error: mgmt: checks: b
  Log: run.log
error: other
`, stderr.String())
	require.Empty(t, stdout.String())
}

func TestPlanText(t *testing.T) {
	r, stdout, _ := newReporter(false, false)
	r.Plan("mgmt", step.Results{
		{Key: step.Key{Step: "checks"}, Outcome: step.Unchanged},
		{Key: docker, Outcome: step.Pending, Changes: []step.Change{{Action: step.Update, Subject: "daemon.json", Confirm: "restarts Docker",
			Fields: []step.Field{{Path: "a", To: "1"}, {Path: "b", From: "1", To: "2"}, {Path: "c", From: "3"}}}}},
		{Key: step.Key{Step: "rancher"}, Outcome: step.Deferred, After: docker},
	})
	require.Equal(t, `mgmt
  docker on 10.0.1.6
    ~ daemon.json
        + a: 1
        ~ b: 1 -> 2
        - c: 3
        needs confirmation: restarts Docker
  rancher: known after docker on 10.0.1.6

1 change to make, and 1 step known later.
`, stdout.String())
}

func TestAPlanNamesWhatIsKnownLaterInOneLineForEachCause(t *testing.T) {
	r, stdout, _ := newReporter(false, false)
	kubernetes := step.Key{Step: "kubernetes"}
	results := step.Results{{Key: kubernetes, Outcome: step.Pending, Changes: []step.Change{{Action: step.Create, Subject: "cluster"}}}}
	for _, key := range []step.Key{{Step: "kubernetes", Part: "kubeconfig", Node: "a"}, {Step: "kubernetes", Part: "kubeconfig", Node: "b"},
		{Step: "rancher", Part: "password"}, {Step: "rancher"}, {Step: "admin"}} {
		results = append(results, step.Result{Key: key, Outcome: step.Deferred, After: kubernetes})
	}
	r.Plan("mgmt", append(results, step.Result{Key: step.Key{Step: "images", Node: "a"}, Outcome: step.Deferred, After: docker}))
	require.Contains(t, stdout.String(), `    + cluster
  kubernetes (kubeconfig), rancher, admin: known after kubernetes
  images: known after docker on 10.0.1.6
`)
}

func TestJSONIsOneEventALineAndNothingElse(t *testing.T) {
	r, stdout, stderr := newReporter(true, false)
	sink := r.Sink("mgmt", Applying, io.Discard)
	result := step.Result{Key: docker, Outcome: step.Changed, Elapsed: 1500 * time.Millisecond}
	for _, e := range []step.Event{{Type: step.EventLog}, {Type: step.EventWarning, Message: "w"}, {Type: step.EventWarning, Message: "w"}, {Type: step.EventFinished, Result: &result}} {
		e.Key = docker
		sink(e)
	}
	r.Done("mgmt", step.Results{result}, time.Second, Access{URL: "https://r"})
	var got []string
	for line := range strings.Lines(stdout.String()) {
		var event map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		require.NotEmpty(t, event["time"])
		delete(event, "time")
		text, _ := json.Marshal(event)
		got = append(got, string(text))
	}
	require.Equal(t, []string{
		`{"cluster":"mgmt","message":"w","node":"10.0.1.6","phase":"apply","step":"docker","type":"warning"}`,
		`{"cluster":"mgmt","node":"10.0.1.6","outcome":"changed","phase":"apply","seconds":1.5,"step":"docker","type":"finished"}`,
		`{"cluster":"mgmt","phase":"apply","summary":{"changes":1,"converged":true,"url":"https://r"},"type":"summary"}`,
	}, got)
	require.Empty(t, stderr.String())
}

func TestNoViewShowsASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "ZZ" + rapid.StringMatching(`[!-~]{6,20}`).Draw(t, "secret")
		r, stdout, stderr := newReporter(rapid.Bool().Draw(t, "json"), true)
		r.HideAll(func() []string { return []string{secret[:6], secret} })
		encoded := base64.StdEncoding.EncodeToString([]byte(secret))
		text := fmt.Sprintf("%s and %q and %s", secret, secret, encoded)
		result := step.Result{Key: docker, Outcome: step.Pending, Waiting: text, Evidence: text, Err: fail.Hint(errors.New(text), "%s", text),
			Changes: []step.Change{{Subject: text, Detail: text, Fields: []step.Field{{Path: "p", From: text, To: text}}}}}
		var log bytes.Buffer
		for _, kind := range []step.EventType{step.EventStatus, step.EventLog, step.EventWarning, step.EventApplying, step.EventFinished} {
			r.Sink("mgmt", Applying, &log)(step.Event{Type: kind, Key: docker, Message: text, Changes: result.Changes, Result: &result})
		}
		r.Plan("mgmt", step.Results{result})
		r.Error(step.Results{result}.Err(), true)
		all := stdout.String() + stderr.String() + log.String()
		require.Contains(t, all, "(secret)")
		require.NotContains(t, all, "ZZ")
		require.NotContains(t, all, encoded)
	})
}

func TestTextFromANodeCannotSteerTheTerminal(t *testing.T) {
	r, _, stderr := newReporter(false, false)
	r.Error(errors.New("a\x1b[2Jb\r"), false)
	require.Equal(t, "error: a[2Jb\n", stderr.String())
}

func TestWithoutATerminalConfirmationIsRefusedAndNeverRead(t *testing.T) {
	r, _, _ := newReporter(false, false)
	err := r.Confirm(t.Context(), Proposal{Cluster: "mgmt", Changes: step.Results{{Key: docker, Changes: []step.Change{{Action: step.Update, Subject: "Docker", Confirm: "restarts it"}}}}})
	require.ErrorContains(t, err, "restarts it")
	require.Contains(t, fail.HintOf(err), "--yes")
}

func TestTheBoardFitsTheTerminalAndErasesItself(t *testing.T) {
	var screen bytes.Buffer
	b := &board{out: &screen, counts: map[string]string{}, style: style{size: func() (int, int) { return 50, 6 }}}
	for _, node := range []string{"a", "b", "c", "d"} {
		b.update(record{Type: step.EventStarted, Key: step.Key{Step: "tools", Node: node}, count: step.Count{N: 3, Of: 9}}, "mgmt")
	}
	b.update(record{Type: step.EventProgress, Key: step.Key{Step: "tools", Node: "a"}, Message: "helm", Done: 5e6, Total: 20e6}, "mgmt")
	b.update(record{Type: step.EventStatus, Key: step.Key{Step: "tools", Node: "b"}, Message: strings.Repeat("long\n", 40)}, "mgmt")
	b.redraw("")
	lines := strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
	require.Len(t, lines, 4)
	require.Regexp(t, `tools on a  \d\.\ds  helm, 25% of 20\.0 MB$`, lines[0])
	require.Len(t, []rune(lines[1]), 49)
	require.Equal(t, "  and 2 more", lines[2])
	require.Equal(t, "step 3 of 9", lines[3])
	require.Equal(t, "\x1b[4A\r\x1b[J", b.erase())
}
