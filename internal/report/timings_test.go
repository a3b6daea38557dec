package report

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestTimings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const took = 60 * time.Second
		at := func(second time.Duration) time.Time { return time.Now().Add(second*time.Second - took) }
		cluster := step.Key{Step: "kubernetes"}
		results := step.Results{
			{Key: cluster, Needs: []step.Key{docker}, Started: at(20), Elapsed: 40 * time.Second, Laps: []step.Lap{{Name: "etcd", Started: at(21), Elapsed: 39 * time.Second}}},
			{Key: docker, Started: at(2), Elapsed: 18 * time.Second},
			{Key: step.Key{Step: "tools"}, Started: at(3), Elapsed: 4 * time.Second},
			{Key: step.Key{Step: "certificate"}, Started: at(3), Elapsed: time.Millisecond},
		}
		r, stdout, _ := newReporter(false, false)
		defer r.Close()
		r.Timings = true
		r.Done("mgmt", results, took, Access{})
		require.Equal(t, `mgmt: no changes in 1m0s
     START  TOOK  TASK (* is on the critical path)
  *  0.0s   2.0s  plan and lock
  *  2.0s   18s   docker on 10.0.1.6
     3.0s   4.0s  tools
  *  20s    40s   kubernetes
     21s    39s     etcd
`, stdout.String())

		r, stdout, _ = newReporter(true, false)
		defer r.Close()
		r.Timings = true
		r.Done("mgmt", results, took, Access{})
		var line struct{ Summary Summary }
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &line))
		require.Equal(t, []step.Key{docker, cluster}, line.Summary.Timings.CriticalPath)
		require.Equal(t, TaskTiming{Key: cluster, Span: Span{20, 40}, Laps: []LapTiming{{"etcd", Span{21, 39}}}}, line.Summary.Timings.Tasks[3])
	})
}
