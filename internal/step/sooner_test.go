package step_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// runSooner applies a need that closes Sooner after a second and ends after a minute, the task, and one that needs the task.
func runSooner(t *testing.T, second *lamp, needErr error, confirm step.Confirm) (results step.Results, events []step.EventType) {
	first, sooner := &lamp{}, make(chan struct{})
	first.apply = func(context.Context) error {
		time.Sleep(time.Second)
		close(sooner)
		time.Sleep(time.Minute - time.Second)
		first.on.Store(true)
		return needErr
	}
	ahead := task("second", second, "first")
	ahead.Sooner = sooner
	ctx := step.WithSink(t.Context(), func(e step.Event) {
		if e.Key == ahead.Key && e.Type != step.EventStatus && e.Type != step.EventLog {
			events = append(events, e.Type)
		}
	})
	results = step.Apply(ctx, graph(t, task("first", first), ahead, task("third", &lamp{}, "second")), confirm)
	return results, events
}

// timedLamp fails with each of errs, then turns on, and notes when.
func timedLamp(errs ...error) (*lamp, *time.Duration) {
	l, start, on := &lamp{}, time.Now(), new(time.Duration)
	l.apply = func(context.Context) error {
		if n := int(l.applies.Load()); n <= len(errs) {
			return errs[n-1]
		}
		*on = time.Since(start)
		l.on.Store(true)
		return nil
	}
	return l, on
}

func TestATaskMakesItsChangesSoonerAndEndsInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		second, on := timedLamp()
		results, events := runSooner(t, second, nil, agree)
		require.Equal(t, time.Second, *on)
		require.Equal(t, step.Changed, results[1].Outcome)
		require.Len(t, results[1].Changes, 1)
		require.Equal(t, []step.EventType{step.EventStarted, step.EventApplying, step.EventFinished}, events)
		require.Equal(t, time.Minute, results[2].Started.Sub(start))
	})
}

func TestWhatFailsSoonerIsDoneAgainInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		second, on := timedLamp(errors.New("the leader has changed"))
		results, _ := runSooner(t, second, nil, agree)
		require.True(t, results.Converged())
		require.Equal(t, time.Minute, *on)
		require.Len(t, results[1].Changes, 1)
	})
}

func TestAFailedNeedStillBlocksATaskThatWentSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results, _ := runSooner(t, &lamp{}, errors.New("broken"), agree)
		require.Equal(t, step.Blocked, results[1].Outcome)
		require.Len(t, results[1].Changes, 1, "what was made is reported")
		require.Equal(t, step.Blocked, results[2].Outcome)
	})
}

func TestTasksWithOneSoonerKeepTheirOrderAndStopAtAFault(t *testing.T) {
	for _, fault := range []error{nil, errors.New("refused")} {
		synctest.Test(t, func(t *testing.T) {
			sooner, guard := make(chan struct{}), &lamp{refusal: fault}
			close(sooner)
			guard.apply = func(context.Context) error { time.Sleep(time.Second); guard.on.Store(true); return nil }
			guarded, on := timedLamp()
			slow := task("slow", &lamp{readyAt: time.Now().Add(time.Minute)})
			tasks := step.Hastened(sooner, []step.Task{task("guard", guard, "slow"), task("guarded", guarded, "guard")})
			step.Apply(t.Context(), graph(t, append(tasks, slow)...), agree)
			if fault == nil {
				require.Equal(t, time.Second, *on)
			} else {
				require.Zero(t, guarded.applies.Load())
			}
		})
	}
}

func TestNothingToConfirmOrRefusedIsDoneSooner(t *testing.T) {
	declined := func(context.Context, step.Key, []step.Change) error { return errors.New("no") }
	for _, second := range []*lamp{{confirm: "it flickers"}, {refusal: errors.New("not ours")}} {
		synctest.Test(t, func(t *testing.T) {
			results, _ := runSooner(t, second, nil, declined)
			require.Equal(t, step.Failed, results[1].Outcome)
			require.Zero(t, second.applies.Load())
		})
	}
}

func TestASoonerThatNeverClosesOrAPlanChangesNothingEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		second, closed := &lamp{}, make(chan struct{})
		close(closed)
		ahead := task("second", second, "first")
		ahead.Sooner = closed
		step.Plan(t.Context(), graph(t, task("first", &lamp{}), ahead))
		require.Zero(t, second.applies.Load())
		ahead.Sooner = make(chan struct{})
		require.True(t, step.Apply(t.Context(), graph(t, task("first", &lamp{}), ahead), agree).Converged())
	})
}
