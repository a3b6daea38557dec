package config

import (
	"cmp"
)

// Pins are the versions that a cluster was last seen to have. They take the place of the defaults,
// so that a newer bootstrap, whose defaults have moved, upgrades nothing by itself.
type Pins struct {
	Kubernetes  string `json:"kubernetes,omitempty"`
	Rancher     string `json:"rancher,omitempty"`
	CertManager string `json:"cert_manager,omitempty"`
	Helm        string `json:"helm,omitempty"`
	RKE         string `json:"rke,omitempty"`
	// Addons holds the built-in add-ons' versions, by id.
	Addons map[string]string `json:"addons,omitempty"`
}

// Pins returns the versions that the cluster has resolved to.
func (c *Cluster) Pins() Pins {
	return Pins{Kubernetes: c.EngineVersion, Rancher: cmp.Or(c.Rancher, &Rancher{}).Version, CertManager: c.CertManager.Version,
		Helm: c.Tools.Helm.Version, RKE: c.Tools.RKE.Version}
}

func (r *resolver) applyPins() {
	if r.process.Pins == nil || !clusterName.MatchString(r.c.Name) {
		return
	}
	pins, err := r.process.Pins(r.workingDir, r.c.Name)
	r.Add(err)
	c := r.c
	if c.InCloud() {
		pins.Kubernetes = ""
	}
	if c.OnNodes() && pins.Kubernetes != "" && rke2Release.MatchString(pins.Kubernetes) != (c.Provider == ProviderRKE2) {
		pins = Pins{} // they are the other engine's, and whoever opens that state directory refuses it
	}
	r.pins = pins
	for version, pin := range map[*string]string{
		&c.KubernetesVersion: pins.Kubernetes, &cmp.Or(c.Rancher, &Rancher{}).Version: pins.Rancher, &c.CertManager.Version: pins.CertManager,
		&c.Tools.Helm.Version: pins.Helm, &c.Tools.RKE.Version: pins.RKE,
	} {
		*version = cmp.Or(*version, pin)
	}
}
