package config

import (
	"cmp"
	"slices"
)

func (r *resolver) readPins() Pins {
	if r.process.Pins == nil || !clusterName().MatchString(r.c.Name) {
		return Pins{}
	}
	pins, err := r.process.Pins(r.workingDir, r.c.Name)
	r.Add(err)
	c := r.c
	if c.InCloud() {
		pins.Kubernetes = ""
	}
	if c.OnNodes() && pins.Kubernetes != "" && r.isForeign(pins.Kubernetes) {
		pins = Pins{} // they are another engine's, and whoever opens that state directory refuses it
	}
	return pins
}

// isForeign reports whether a release is not one of the cluster's engine, as far as its form tells.
func (r *resolver) isForeign(release string) bool {
	if isOwn := r.c.EngineRules.IsRelease; isOwn != nil {
		return !isOwn(release)
	}
	return slices.ContainsFunc(r.process.Providers.Engines, func(other EngineRules) bool {
		return other.IsRelease != nil && other.IsRelease(release)
	})
}

func (r *resolver) applyPins() {
	r.pins = r.readPins()
	r.openVersions()
	c, pins := r.c, r.pins
	if standsFor(c.KubernetesVersion, pins.Kubernetes) || isBuildOf(c.KubernetesVersion, pins.Kubernetes) {
		c.KubernetesVersion = pins.Kubernetes
	}
	if c.Rancher != nil && standsFor(c.Rancher.Version, pins.Rancher) {
		c.Rancher.Version = pins.Rancher
	}
	if standsFor(c.CertManager.Version, pins.CertManager) {
		c.CertManager.Version = pins.CertManager
	}
	c.Tools.Helm.Version = cmp.Or(c.Tools.Helm.Version, pins.Helm)
	c.Tools.RKE.Version = cmp.Or(c.Tools.RKE.Version, pins.EngineTool)
}

// standsFor reports whether what was typed leaves room for a version: it is empty, or that version's bare minor version.
func standsFor(typed, full string) bool {
	return typed == "" || latitudeOf(typed, "") == AnyPatch && sameMinor(typed, full)
}

// isBuildOf reports whether build is an engine's name for the typed Kubernetes, which is that version with a suffix.
func isBuildOf(typed, build string) bool {
	given, givenErr := ParseVersion(typed)
	v, err := ParseVersion(build)
	return givenErr == nil && err == nil && given.HasPatch && given.String() == v.Release().String()
}
