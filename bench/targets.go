package main

import (
	"fmt"
	"math"
	"slices"
)

// A target is a figure that should stay at or under must, and better under aim. An aim of NaN is none.
type target struct {
	title               string
	measured, must, aim float64
	format              func(float64) string
}

func targets(all samples) []target {
	took := func(w work, side string) float64 { return all.of(w, side).series(seconds).median() }
	ratio := func(w work) float64 { return took(w, oursName) / took(w, peerName) }
	ofRKE := func(w work) float64 { return took(w, oursName) / took(workNoopUp, peerName) }
	added := func(w work) float64 {
		return (took(w.slow(), oursName) - took(w, oursName)) / slowLink.RoundTrip.Seconds()
	}
	threeNodes := slices.Concat(all.of(workKubernetes, oursName), all.of(workKubernetes.slow(), oursName), all.of(workRancher, oursName),
		all.of(workRKE2, oursName), all.of(workNoopUp, oursName), all.of(workNoopUp.slow(), oursName))
	versionCPU := func(side string) float64 { return all.of(workVersion, side).series(laptopCPU).median() }
	sizes := slices.DeleteFunc(all.of(workVersion, oursName).series(binaryMB), func(size float64) bool { return size == 0 })
	with := func(unit string) func(float64) string { return func(v float64) string { return number(v) + unit } }
	fraction := func(v float64) string { return "1/" + number(1/v) }
	none := math.NaN()
	return []target{
		{"3 fresh nodes to Kubernetes with RKE 1, against the peer", ratio(workKubernetes), 0.60, 0.50, number},
		{"The same at 50 ms and 100 Mbit/s", ratio(workKubernetes.slow()), 0.72, 0.55, number},
		{"The whole job with RKE 1, to a Rancher login, against the peer", ratio(workRancher), 0.80, 0.60, number},
		{"The whole job with the stand-in for RKE2, against the peer", ratio(workRKE2), 0.90, 0.70, number},
		{"`up` with nothing to do, against `rke up`", ofRKE(workNoopUp), 1.0 / 30, 1.0 / 60, fraction},
		{"`plan` with nothing to do, against `rke up`", ofRKE(workNoopPlan), 1.0 / 30, 1.0 / 60, fraction},
		{"What 50 ms adds to that `up`", added(workNoopUp), 60, 30, with(" round trips")},
		{"What 50 ms adds to that `plan`", added(workNoopPlan), 60, 30, with(" round trips")},
		{"`check` on 30 nodes, against 3", took(workCheck(30), oursName) / took(workCheck(3), oursName), 4, 2, with(" times")},
		{"Peak memory of `up` on 3 nodes", threeNodes.series(peakMB).highest(), 200, none, with(" MB")},
		{"Peak memory of `check` on 100 nodes", all.of(workCheck(100), oursName).series(peakMB).highest(), 300, none, with(" MB")},
		{"CPU time of `version`", 1000 * versionCPU(oursName), 100, 50, with(" ms")},
		{"The same, against the earlier release", versionCPU(oursName) / versionCPU(releaseName), 0.9, 0.5, number},
		{"Size of the stripped binary", sizes.highest(), 120, 90, with(" MB")},
	}
}

func (t target) show(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return t.format(value)
}

func (t target) verdict() string {
	switch {
	case t.measured <= t.aim:
		return "aim reached"
	case t.measured <= t.must:
		return "reached"
	}
	return fmt.Sprintf("missed by %s%%", number(100*(t.measured/t.must-1)))
}
