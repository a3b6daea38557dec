package run

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/history"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func withHistory(t *testing.T, stdout io.Writer) *Runner {
	r := offline(t, "", stdout)
	require.NoError(t, os.WriteFile("bootstrap.yaml", []byte("clusters: {c: {nodes: [127.0.0.1]}}"), 0o600))
	return r
}

func lastOutcome(t *testing.T, r *Runner) string {
	entries, err := r.History(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	return string(entries[0].Outcome)
}

func TestTheHistoryTellsADeclinedQuestionFromAFailure(t *testing.T) {
	restart := step.Results{{Changes: []step.Change{{Action: step.Update, Subject: "Docker", Confirm: "restarts it"}}}}
	confirm := func(ctx context.Context, r *Runner) error { return r.confirmFor(ctx, "c", restart) }
	byName := func(ctx context.Context, r *Runner) error { return r.confirmByName(ctx, "c") }
	for name, c := range map[string]struct {
		ask     func(context.Context, *Runner) error
		typed   string
		besides error
		want    string
	}{
		"yes":                 {confirm, "y\n", nil, "succeeded"},
		"no":                  {confirm, "n\n", nil, "declined"},
		"Ctrl-D":              {confirm, "\x04", nil, "declined"},
		"another name":        {byName, "d\n", nil, "declined"},
		"no, and a real loss": {confirm, "n\n", errors.New("a node is down"), "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			keyboard, tty, err := pty.Open()
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = keyboard.Close(), tty.Close() })
			_, err = keyboard.WriteString(c.typed)
			require.NoError(t, err)
			r := withHistory(t, io.Discard)
			r.Out = report.New(report.Options{Stdin: tty, Stdout: io.Discard, Stderr: tty})
			t.Cleanup(r.Out.Close)
			err = r.Changing(t.Context(), history.Entry{}, func(ctx context.Context) error {
				require.NoError(t, r.session.begin())
				if err := errors.Join(c.ask(ctx, r), c.besides); err != nil {
					return &report.ClusterError{Cluster: "c", Err: err}
				}
				return nil
			})
			require.Equal(t, c.want == "succeeded", err == nil, err)
			require.Equal(t, c.want, lastOutcome(t, r))
		})
	}
}

// A grant's kubeconfig is stored nowhere else, so the command exits 1.
func TestARunWhoseResultIsLostHasFailed(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { _ = full.Close() }()
	r := withHistory(t, full)
	require.NoError(t, r.Recording(t.Context(), history.Entry{}, func(context.Context) error { return r.Out.Result(nil, "kubeconfig") }))
	require.Equal(t, "failed", lastOutcome(t, r))
}
