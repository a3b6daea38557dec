package check

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/fence"
)

//go:embed facts.sh
var factsScript string

// Facts is all that is known of one node.
type Facts struct {
	Node host.Node
	// Address is the cluster address.
	Address string
	// Seen is the output of the scripts, or nil if the node cannot be reached.
	Seen host.Lines
	// Identity is what Engine.IdentityOn has read.
	Identity []byte

	sshErr, sudoErr, forwardingErr, addressErr error
	clockOffset                                time.Duration
}

// gather tries a second time if a connection that had worked was lost on the way.
func (e Engine) gather(ctx context.Context, node host.Node) *Facts {
	f := e.gatherOnce(ctx, node)
	if fail.IsTransient(f.sudoErr) || fail.IsTransient(f.forwardingErr) || fail.IsTransient(f.addressErr) {
		return e.gatherOnce(ctx, node)
	}
	return f
}

func (e Engine) gatherOnce(ctx context.Context, node host.Node) *Facts {
	f := &Facts{Node: node}
	command := func(more string) ssh.Command {
		return ssh.Command{Script: host.SystemScript + host.KernelScript + fence.MarkScript + more + e.Script + factsScript, OnLine: f.readClock}
	}
	var inspected host.Lines
	var inspectErr, identityErr error
	// The scripts start before the connection is up, to share its first session with those of the other steps.
	var group parallel.Group
	if e.IdentityOn != nil {
		group.Go(func() { f.Identity, identityErr = e.IdentityOn(ctx, node) })
	}
	if e.Inspect.Script != "" {
		group.Go(func() { inspected, inspectErr = node.RunBatched(ctx, e.Inspect) })
	}
	group.Go(func() { f.Seen, f.sudoErr = node.RunBatched(ctx, command("")) })
	err := node.SSH.Connect(ctx)
	if err == nil {
		group.Go(func() { f.forwardingErr = node.SSH.CheckForwarding(ctx) })
		group.Go(func() { f.Address, f.addressErr = host.ClusterAddress(ctx, node) })
	}
	group.Wait(ctx)
	maps.Copy(f.Seen, inspected)
	if f.sudoErr = cmp.Or(f.sudoErr, inspectErr); f.sudoErr != nil && err == nil {
		// Without root, one pass still shows the node's other problems.
		f.Seen, err = node.Query(ctx, command(e.Rootless))
	}
	if err != nil {
		return &Facts{Node: node, sshErr: err}
	}
	f.sudoErr = cmp.Or(f.sudoErr, identityErr)
	return f
}

// readClock reads the node's clock as its line arrives, so the offset is wrong by one trip over the network at most.
func (f *Facts) readClock(line string) {
	if text, isClock := strings.CutPrefix(line, "clock "); isClock {
		if seconds, err := strconv.ParseFloat(text, 64); err == nil {
			f.clockOffset = time.Until(time.UnixMilli(int64(seconds * 1000)))
		}
	}
}
