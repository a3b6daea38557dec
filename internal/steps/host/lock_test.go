package host_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
)

func testLock(t *testing.T, machines []hosttest.Machine) {
	nodes := []host.Node{machines[0].Node, machines[1].Node}
	first, second := host.Holder{ID: "1", Name: "one@laptop\nexpires 0"}, host.Holder{ID: "2", Name: "two@laptop"}
	holder := func(nodes ...host.Node) *host.HeldError {
		held, err := host.LockHolder(t.Context(), nodes)
		assert.NoError(t, err)
		return held
	}
	// abandon takes the lock as a run does that is killed afterwards.
	abandon := func(t *testing.T, term time.Duration) {
		ctx, kill := context.WithCancel(t.Context())
		defer kill()
		_, err := host.LockFor(ctx, nodes, first, term)
		require.NoError(t, err)
	}
	require.Nil(t, holder(nodes...))
	assert.Equal(t, "absent\n", machines[1].MustRun(t, "[ -e /run/bootstrap ] || echo absent"), "looking writes nothing")

	t.Run("a second holder is refused and keeps no part", func(t *testing.T) {
		lease, err := host.Lock(t.Context(), nodes[1:], first)
		require.NoError(t, err)
		defer lease.Release()
		_, err = host.Lock(t.Context(), nodes, second)
		require.ErrorContains(t, err, "node2 is locked by one@laptop expires 0 since ")
		assert.WithinDuration(t, time.Now(), holder(nodes...).Since, time.Minute)
		assert.Nil(t, holder(nodes[0]))
	})
	t.Run("one of many wins a race", func(t *testing.T) {
		leases := make(chan *host.Lease, 6)
		var group sync.WaitGroup
		for i := range cap(leases) {
			group.Go(func() {
				if lease, err := host.Lock(t.Context(), []host.Node{nodes[i%2], nodes[1-i%2]}, host.Holder{ID: fmt.Sprint(i)}); err == nil {
					leases <- lease
				}
			})
		}
		group.Wait()
		require.Len(t, leases, 1)
		(<-leases).Release()
		assert.Nil(t, holder(nodes...))
	})
	t.Run("a killed run's successor does not wait", func(t *testing.T) {
		abandon(t, time.Hour)
		lease, err := host.Lock(t.Context(), nodes, first)
		require.NoError(t, err)
		lease.Release()
	})
	t.Run("but it waits for a script that is still changing Kubernetes", func(t *testing.T) {
		ctx, kill := context.WithCancel(t.Context())
		_, err := nodes[1].SSH.Run(ctx, ssh.Command{Root: true, LockName: host.EngineLockName, OnLine: func(string) { kill() },
			Script: "echo started; until [ -e /run/released ]; do sleep 0.02; done; touch /run/wiped"})
		require.ErrorIs(t, err, context.Canceled)
		lease, err := host.Lock(step.WithSink(t.Context(), func(step.Event) { _, _ = machines[1].Run("touch /run/released") }), nodes, first)
		require.NoError(t, err)
		defer lease.Release()
		assert.Equal(t, "/run/wiped\n", machines[1].MustRun(t, "ls /run/wiped"))
	})
	t.Run("an abandoned lease expires", func(t *testing.T) {
		abandon(t, time.Second)
		require.Eventually(t, func() bool { return holder(nodes...) == nil }, 20*time.Second, 100*time.Millisecond)
		lease, err := host.Lock(t.Context(), nodes, second)
		require.NoError(t, err)
		lease.Release()
	})
	t.Run("a run that is cut off stops before another gets in, and sends nothing more", func(t *testing.T) {
		lease, err := host.LockFor(t.Context(), nodes, first, 12*time.Second)
		require.NoError(t, err)
		defer lease.Release()
		conn, err := nodes[0].SSH.DialContext(lease.Context(), "tcp", "127.0.0.1:22")
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()

		machines[1].MustRun(t, "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; tcp dport 22 drop; }'")
		machines[1].MustRun(t, `while [ "$(sed -n 's/^expires //p' /run/bootstrap/lease)" -gt "$(cut -d . -f 1 /proc/uptime)" ]
			do sleep 0.1; done`)
		cause := context.Cause(lease.Context())
		machines[1].MustRun(t, "nft delete table inet cut")
		require.ErrorContains(t, cause, "lost the lock: it could not be renewed for ")
		require.ErrorContains(t, cause, "node2")

		_, err = nodes[0].SSH.Run(context.WithoutCancel(lease.Context()), ssh.Command{Script: "touch /run/late", Root: true})
		require.Equal(t, cause, err)
		machines[0].MustRun(t, "[ ! -e /run/late ]")
		_, err = conn.Write([]byte("late"))
		require.Equal(t, cause, err)
		nodes[1].SSH.Relogin()
	})
	t.Run("a run that reboots its only node outlasts that", func(t *testing.T) {
		lease, err := host.LockFor(host.ForReboots(t.Context()), nodes[1:], first, 3*time.Second)
		require.NoError(t, err)
		defer lease.Release()
		boot, err := host.ReadBoot(t.Context(), nodes[1])
		require.NoError(t, err)
		require.NoError(t, machines[1].Reboot(t.Context()))
		require.NoError(t, host.Reboot(lease.Context(), nodes[1], boot.ID), "that boot has ended already")
		now, err := host.ReadBoot(lease.Context(), nodes[1])
		require.NoError(t, err)
		require.NotEqual(t, boot.ID, now.ID)
		require.True(t, now.Began.After(boot.Began))
		require.False(t, now.Ending)
	})
	t.Run("a lease is renewed, and its loss ends the context", func(t *testing.T) {
		lease, err := host.LockFor(t.Context(), nodes, first, 8*time.Second)
		require.NoError(t, err)
		machines[1].MustRun(t, "rm -r /run/bootstrap") // as a reboot does
		require.Eventually(t, func() bool { return holder(nodes[1]) != nil }, 20*time.Second, 200*time.Millisecond)
		require.NoError(t, lease.Context().Err())

		usurper, err := host.Lock(t.Context(), nodes, host.Holder{ID: first.ID, Name: "usurper"})
		require.NoError(t, err)
		defer usurper.Release()
		require.Eventually(t, func() bool { return lease.Context().Err() != nil }, 20*time.Second, 50*time.Millisecond)
		require.ErrorContains(t, context.Cause(lease.Context()), "locked by usurper")
		lease.Release()
		assert.Equal(t, "usurper", holder(nodes...).Holder.Name)
	})
}
