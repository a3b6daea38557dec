package report

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func columns(width int, colours bool) style {
	return style{colours: colours, size: func() (int, int) { return width, 24 }}
}

func finished(key step.Key, n int) step.Event {
	return step.Event{Type: step.EventFinished, Key: key, Count: step.Count{N: n, Of: 9}, Result: &step.Result{Outcome: step.Changed, Elapsed: time.Second}}
}

func TestProgressCountsStepsAndNamesAClusterOnlyAmongOthers(t *testing.T) {
	r, _, stderr := newReporter(false, false)
	var log strings.Builder
	r.Selected("mgmt")
	r.Sink("mgmt", Applying, &log)(finished(docker, 3))
	r.Note("mgmt", "chose %s", "1.36")
	r.Selected("mgmt", "edge")
	r.Sink("mgmt", Applying, io.Discard)(finished(docker, 4))
	r.Note("mgmt", "chose %s", "1.36")
	require.Equal(t, `docker on 10.0.1.6: done (1.0s), step 3 of 9
chose 1.36
mgmt: docker on 10.0.1.6: done (1.0s), step 4 of 9
mgmt: chose 1.36
`, stderr.String())
	require.Contains(t, log.String(), "mgmt: docker on 10.0.1.6: done")
}

func TestAWarningIsSpelledOutOnce(t *testing.T) {
	r, _, stderr := newReporter(false, false)
	r.Selected("mgmt")
	for _, phase := range []Phase{Planning, Applying} {
		for _, node := range []string{"a", "b"} {
			r.Sink("mgmt", phase, io.Discard)(step.Event{Type: step.EventWarning, Key: step.Key{Step: "prepare", Node: node}, Message: "cloud-init has failed"})
		}
	}
	require.Equal(t, "warning: prepare on a: cloud-init has failed\nwarning: prepare on b: the same as for prepare on a\n", stderr.String())
}

func TestOnATerminalAnErrorFitsAndItsCommandStaysWhole(t *testing.T) {
	r, _, stderr := newReporter(false, false)
	r.errStyle = columns(40, true)
	r.Error(fail.Hint(errors.New("the node has been silent for ten minutes and more"), "If it is gone for good, run `bootstrap node remove 10.0.1.6`."), false)
	require.Equal(t, "\x1b[31merror:\x1b[0m the node has been silent for ten\n  minutes and more\n"+
		"  If it is gone for good, run\n    `bootstrap node remove 10.0.1.6`.\n", stderr.String())
}

func TestColourAndWidthChangeNoWord(t *testing.T) {
	codes := regexp.MustCompile("\x1b\\[\\d+m")
	rapid.Check(t, func(t *rapid.T) {
		text := func(name string) string {
			return strings.Join(rapid.SliceOfN(rapid.StringMatching(`[a-zä.:]{1,12}`), 1, 40).Draw(t, name), " ")
		}
		width := rapid.IntRange(40, 120).Draw(t, "width")
		rec := record{Key: docker, Message: text("message"), Hint: text("hint"), Changes: []step.Change{{Action: step.Create, Subject: text("subject")}},
			Type: rapid.SampledFrom([]step.EventType{step.EventStatus, step.EventWarning, step.EventApplying, typeError}).Draw(t, "type")}
		shown := codes.ReplaceAllString(columns(width, true).lines(rec), "")
		require.Equal(t, columns(width, false).lines(rec), shown)
		require.Equal(t, strings.Fields(style{}.lines(rec)), strings.Fields(shown))
		for line := range strings.SplitSeq(shown, "\n") {
			require.LessOrEqual(t, len([]rune(line)), width, shown)
		}
	})
}

func TestATableThatIsTooWideIsBrokenBetweenItsCells(t *testing.T) {
	table := Table([][]string{{"  NAME", "STATE", "NOTE"}, {"  first", "Ready", "none known so far"}, {"  second", "Ready", "none"}})
	require.Equal(t, "  NAME    STATE  NOTE\n  first   Ready\n    none known so far\n  second  Ready  none\n", columns(30, false).fit(table))
	require.Equal(t, table, style{}.fit(table))
}

func TestAnInterruptedTaskIsNotCalledFailed(t *testing.T) {
	r, _, stderr := newReporter(false, false)
	r.Selected("mgmt")
	r.Sink("mgmt", Applying, io.Discard)(step.Event{Type: step.EventFinished, Key: docker, Result: &step.Result{Outcome: step.Failed, Err: context.Canceled}})
	require.Equal(t, "docker on 10.0.1.6: interrupted (0.0s)\n", stderr.String())
}
