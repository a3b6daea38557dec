package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A series is one figure of every sample of one work and side. Without samples its statistics are NaN, and so is all that follows from them.
type series []float64

func (s series) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) highest() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Max(s)
}

type samples []sample

func (all samples) of(w work, side string) samples {
	return slices.DeleteFunc(slices.Clone(all), func(s sample) bool { return s.Work != w || s.Side != side })
}

func (all samples) series(figure func(sample) float64) (values series) {
	for _, s := range all {
		values = append(values, figure(s))
	}
	return values
}

func seconds(s sample) float64     { return s.Seconds }
func laptopCPU(s sample) float64   { return s.LaptopCPU }
func machinesCPU(s sample) float64 { return s.MachinesCPU }
func binaryMB(s sample) float64    { return s.BinaryMB }
func peakMB(s sample) float64      { return s.PeakMB }

// table is the Markdown for docs/performance.md, which omits the columns about targets. It leaves out what has no samples.
func table(all samples) string {
	return targetTable(all) + "\n" + figureTable(all) + lateNotes(all)
}

func targetTable(all samples) string {
	text := row("Work", "Measured", "Must reach", "Aim", "Result") + "|---|---|---|---|---|\n"
	for _, t := range targets(all) {
		if !math.IsNaN(t.measured) {
			text += row(t.title, t.show(t.measured), t.show(t.must), t.show(t.aim), t.verdict())
		}
	}
	return text
}

func figureTable(all samples) string {
	text := row("Work", "Side", "Runs", "Median, s", "Range, s", "Laptop CPU, s", "Machines' CPU, s", "Peak memory, MB", "SSH logins", "Sent, kB") +
		"|---|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
	for _, w := range []work{workKubernetes, workKubernetes.slow(), workRancher, workRKE2, workNoopUp, workNoopPlan,
		workNoopUp.slow(), workNoopPlan.slow(), workCheck(3), workCheck(30), workCheck(100), workVersion} {
		for _, side := range []string{oursName, peerName, releaseName} {
			runs := all.of(w, side)
			if len(runs) == 0 {
				continue
			}
			median := func(figure func(sample) float64) string { return number(runs.series(figure).median()) }
			times := runs.series(seconds)
			text += row("`"+string(w)+"`", side, strconv.Itoa(len(runs)), median(seconds), number(slices.Min(times))+" to "+number(times.highest()),
				median(laptopCPU), median(machinesCPU), number(runs.series(peakMB).highest()),
				median(func(s sample) float64 { return float64(s.Logins) }), median(func(s sample) float64 { return float64(s.SentBytes) / 1e3 }))
		}
	}
	return text
}

func lateNotes(all samples) (text string) {
	for _, s := range all {
		if s.LateSeconds > 0 {
			text += fmt.Sprintf("\nIn the %s s run of `%s` by %s, a node or system pod turned Ready %s s after the clock had stopped.\n",
				number(s.Seconds), s.Work, s.Side, number(s.LateSeconds))
		}
	}
	return text
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// number keeps three significant digits, and all before the point.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
