package ssh

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// turnPatience is how long a script waits for its turn. Tests shorten it.
var turnPatience = 10 * time.Minute

// turnSource is what runs ahead of the frame of a Command with a Turn. The frame's first act is to write, which ends
// a script whose own run has gone meanwhile, so that it cannot undo the work of a later one.
func (x *execution) turnSource() string {
	if x.command.Turn == "" {
		return ""
	}
	return assign("turn", x.command.Turn, "patience", strconv.Itoa(int(turnPatience.Seconds()))) + turnScript
}

// hearOfTurn takes a line from before the script began, and returns the deadline for its beginning.
func (x *execution) hearOfTurn(ctx context.Context, l line, deadline <-chan time.Time) (<-chan time.Time, error) {
	switch l.word {
	case "waiting":
		step.Status(ctx, "waiting for a script of an earlier run to end on %s (process group %s)", x.host.name, l.value)
		return time.After(turnPatience + x.startTime()), nil
	case "busy":
		return nil, fail.Hint(fmt.Errorf("a script of an earlier run has not ended on %s after %s", x.host.name, turnPatience),
			"Wait for it, or end it there with `sudo kill -- -%s`. Then run this command again.", l.value)
	}
	return deadline, nil
}
