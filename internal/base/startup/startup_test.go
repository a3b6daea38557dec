package startup

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheUsualSettingIsBackAfterOneCollection(t *testing.T) {
	percent := func() int {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	require.Equal(t, -1, percent())
	Done()
	require.Equal(t, untilFirst, percent())
	runtime.GC()
	require.Eventually(t, func() bool { return percent() == int(usual) }, time.Minute, time.Millisecond)
}
