package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestTheTableFollowsFromTheSamplesOnDisk(t *testing.T) {
	dir := t.TempDir()
	add := func(w work, side string, times ...float64) {
		r, err := openResults(dir)
		require.NoError(t, err)
		for _, took := range times {
			require.NoError(t, r.add(sample{Work: w, Side: side, Seconds: took, PeakMB: 2 * took}))
		}
	}
	add(workKubernetes, oursName, 130, 90, 100)
	add(workKubernetes, peerName, 150, 170)
	add(workRancher, oursName, 120)
	add(workRKE2, oursName, 60)
	add(workRKE2, peerName, 75)
	add(workNoopUp, oursName, 0.5)
	add(workNoopUp, peerName, 40)
	add(workNoopUp.slow(), oursName, 5)

	text, err := os.ReadFile(filepath.Join(dir, "table.md"))
	require.NoError(t, err)
	for _, want := range []string{
		"Kubernetes with RKE 1, against the peer | 0.625 | 0.6 | 0.5 | missed by 4.17% |",
		"RKE2, against the peer | 0.8 | 0.9 | 0.7 | reached |",
		"| 1/80 | 1/30 | 1/60 | aim reached |",
		"| 90 round trips | 60 round trips | 30 round trips | missed by 50% |",
		"| 260 MB | 200 MB |  | missed by 30% |",
		"| `kubernetes` | bootstrap | 3 | 100 | 90 to 130 |",
		"| `rancher` | bootstrap | 1 | 120 |",
	} {
		assert.Contains(t, string(text), want)
	}
	assert.NotContains(t, string(text), "The whole job with RKE 1", "a ratio needs both sides")
	assert.NotContains(t, string(text), "NaN")
}

func TestVersionAlternatesWithTheRelease(t *testing.T) {
	dir := t.TempDir()
	program := func(name string) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho "+name+" $1 >>"+dir+"/calls\n"), 0o700))
		return path
	}
	r, err := openResults(dir)
	require.NoError(t, err)
	b := &bench{rounds: 1, binary: program("new"), release: program("old"), results: r}
	require.NoError(t, b.version(t.Context()))

	calls, err := os.ReadFile(filepath.Join(dir, "calls"))
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("new version\nold version\n", versionRepeats), string(calls))
	assert.Len(t, samples(r.samples).of(workVersion, releaseName), versionRepeats)
	assert.NotContains(t, table(r.samples), "stripped", "a script is no stripped binary")
}

func TestTheTableComparesCPUTimeWithTheRelease(t *testing.T) {
	ours := sample{Work: workVersion, Side: oursName, Seconds: 1, LaptopCPU: 0.06, BinaryMB: 100}
	release := sample{Work: workVersion, Side: releaseName, Seconds: 1, LaptopCPU: 0.15, BinaryMB: 130}
	assert.Contains(t, table(samples{ours, release}), "earlier release | 0.4 | 0.9 | 0.5 | aim reached |")
	assert.Contains(t, table(samples{ours, release}), "binary | 100 MB | 120 MB | 90 MB | reached |")
	assert.NotContains(t, table(samples{ours}), "earlier release")
}

func TestReadySince(t *testing.T) {
	list := []byte(`{"items": [
		{"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:09Z"}]}},
		{"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:05Z"}]}},
		{"status": {"conditions": [{"type": "Ready", "status": "False"}, {"type": "Initialized", "status": "True"}]}}]}`)
	for wanted, second := range map[int]int{1: 5, 2: 9} {
		since, err := readySince(list, wanted)
		require.NoError(t, err)
		assert.Equal(t, second, since.Second())
	}
	_, err := readySince(list, 3)
	assert.ErrorContains(t, err, "2 of 3")
}

func TestMeasuringCountsWhatAJobDid(t *testing.T) {
	r, err := openResults(t.TempDir())
	require.NoError(t, err)
	s := &site{Lab: lab.Start(t, lab.Options{}), home: t.TempDir(), results: r}
	ssh := "ssh -F none -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=hosts -l admin -i " + s.KeyPath + " " + s.Jump.Address
	script := func(text string) job { return job{command: []string{"bash", "-ec", text}} }
	_, err = s.measure(t.Context(), "earlier", "test", script(ssh+" true"))
	require.NoError(t, err)

	// The job goes on only when its mark has been seen.
	j := script(ssh + " true; echo mark; echo next; until [ -e seen ]; do sleep 0.05; done; head -c 5000000 /dev/urandom | " + ssh + " 'cat >/dev/null; sudo journalctl --sync'")
	j.isMark = func(line []byte) bool {
		if string(line) == "next" {
			require.NoError(t, os.WriteFile(filepath.Join(s.home, "seen"), nil, 0o600))
		}
		return string(line) == "mark"
	}
	m, err := s.measure(t.Context(), "upload", "test", j)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2}, []int{m.mark.Logins, m.end.Logins})
	assert.Less(t, m.mark.SentBytes, int64(100_000))
	assert.Greater(t, m.end.SentBytes, int64(5_000_000))
	assert.Greater(t, m.end.LaptopCPU, m.mark.LaptopCPU)
	assert.Greater(t, m.end.MachinesCPU, m.mark.MachinesCPU)
	assert.Positive(t, m.mark.PeakMB)

	_, err = s.measure(t.Context(), "failure", "test", script("exit 3"))
	assert.ErrorContains(t, err, "exit status 3")
	busy := script(`echo '{"type": "applying"}'`)
	busy.refuse = ours{}.noop(s).refuse
	_, err = s.measure(t.Context(), "busy", "test", busy)
	assert.ErrorContains(t, err, "something to do")
}
