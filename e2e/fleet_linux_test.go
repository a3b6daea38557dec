package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

// peakMB runs a command that has to succeed, and returns the most memory that it held.
func (u user) peakMB(b *testing.B, args ...string) float64 {
	cmd := u.command(b.Context(), args...)
	out, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", out)
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// BenchmarkFleet brings up one cluster and then a hundred, each with an add-on, at a cloud that needs ten seconds for one.
func BenchmarkFleet(b *testing.B) {
	up := func(count int) (took time.Duration, megabytes float64) {
		u, account := atDigitalOcean(b, kubetest.Start(b))
		account.Do(func() { account.CreateTime, account.Latency = 10*time.Second, 100*time.Millisecond })
		u.write(b, "bootstrap.yaml", trainingFleet(count, ""))
		start := time.Now()
		megabytes = u.peakMB(b, "up", "--yes", "--parallel", "0")
		took = time.Since(start)
		require.Equal(b, count, account.Tally().Creates)
		return took, megabytes
	}
	for b.Loop() {
		one, _ := up(1)
		hundred, megabytes := up(100)
		b.ReportMetric(one.Seconds(), "s/one")
		b.ReportMetric(hundred.Seconds(), "s/hundred")
		b.ReportMetric(float64(hundred)/float64(one), "ratio")
		b.ReportMetric(megabytes, "peak-MB")
	}
}
