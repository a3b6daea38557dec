package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"
)

// A work is one thing that is timed.
type work string

const (
	workKubernetes work = "kubernetes"
	workRancher    work = "rancher"
	workRKE2       work = "rke2"
	workNoopUp     work = "noop-up"
	workNoopPlan   work = "noop-plan"
	workVersion    work = "version"
)

func workCheck(nodes int) work { return work(fmt.Sprint("check-", nodes)) }

// slow is the same work over slowLink.
func (w work) slow() work { return w + "-50ms" }

// A sample is one side doing one work once. docs/contributing/benchmarks.md says what each figure counts.
type sample struct {
	Work        work    `json:"work"`
	Side        string  `json:"side"`
	Seconds     float64 `json:"seconds"`
	LaptopCPU   float64 `json:"laptop_cpu_seconds"`
	MachinesCPU float64 `json:"machines_cpu_seconds"`
	PeakMB      float64 `json:"peak_mb"`
	Logins      int     `json:"logins"`
	SentBytes   int64   `json:"sent_bytes"`
	// BinaryMB is the size of the program that printed its version, if it is stripped.
	BinaryMB float64 `json:"binary_mb,omitempty"`
	// LateSeconds is how long after the clock stopped the last node or system pod turned Ready.
	LateSeconds float64 `json:"late_seconds,omitempty"`
}

const samplesFile = "samples.jsonl"

// results is a folder that is complete after every sample, so that a run cut short loses nothing.
type results struct {
	dir     string
	samples []sample
}

func openResults(dir string) (*results, error) {
	r := &results{dir: dir}
	content, err := os.ReadFile(filepath.Join(dir, samplesFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range bytes.Lines(content) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", filepath.Join(dir, samplesFile), len(r.samples)+1, err)
		}
		r.samples = append(r.samples, s)
	}
	return r, os.MkdirAll(dir, 0o755)
}

func (r *results) add(s sample) error {
	log.Printf("  %s, %s: %.3f s", s.Work, s.Side, s.Seconds)
	r.samples = append(r.samples, s)
	file, err := os.OpenFile(filepath.Join(r.dir, samplesFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(s), file.Close(), os.WriteFile(filepath.Join(r.dir, "table.md"), []byte(table(r.samples)), 0o644))
}

func (r *results) newLog(w work, side string) (*os.File, error) {
	return os.Create(filepath.Join(r.dir, fmt.Sprintf("%s-%s-%s.log", w, side, time.Now().Format("150405.000"))))
}
