package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

// Pins are the versions that a cluster was last given. They take the place of the defaults,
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
	if r.env.Pins == nil || !clusterName.MatchString(r.c.Name) {
		return
	}
	pins, err := r.env.Pins(r.workingDir, r.c.Name)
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

// CheckUpgrade refuses a way from the installed charts to the configured versions that their makers do not support.
// An empty version means that the chart is not installed.
func (c *Cluster) CheckUpgrade(rancher, certManager string) error {
	errs := []error{checkPath("cert-manager", certManager, c.CertManager.Version, versions().CertManager, false)}
	if c.Rancher != nil {
		errs = append(errs, checkPath("Rancher", rancher, c.Rancher.Version, versions().Rancher, true))
	}
	// Kubernetes is upgraded before the charts, so the Rancher that runs now must bear it.
	installed, err := parseVersion(rancher)
	target, targetErr := parseVersion(c.EngineVersion)
	if err == nil && targetErr == nil {
		if line, known := versions().Rancher.lineOf(installed); known && target.minorOnly().GreaterThan(knownVersion(line.Kubernetes.Newest).Version) {
			errs = append(errs, fail.Hint(fmt.Errorf("the installed Rancher %s runs on Kubernetes up to %s, not on %s", rancher, line.Kubernetes.Newest, c.KubernetesVersion),
				"Upgrade Rancher first, with kubernetes_version still at %s. Then upgrade Kubernetes.", line.Kubernetes.Newest))
		}
	}
	return errors.Join(errs...)
}

func (v chartVersions) lineOf(chart version) (chartLine, bool) {
	i := slices.IndexFunc(v.Lines, func(line chartLine) bool { return !chart.LessThan(knownVersion(line.From).Version) })
	if i < 0 {
		return chartLine{}, false
	}
	return v.Lines[i], true
}

// newestOf returns the newest patch of a minor version that the catalogue knows, or the minor version itself.
func (v chartVersions) newestOf(major, minor uint64) string {
	name := fmt.Sprintf("%d.%d", major, minor)
	for _, line := range v.Lines {
		if knownVersion(line.Pick).minor() == name {
			return line.Pick
		}
	}
	return name + ".0"
}

func checkPath(name, installed, wanted string, known chartVersions, fromNewestPatch bool) error {
	from, fromErr := parseVersion(installed)
	to, toErr := parseVersion(wanted)
	if fromErr != nil || toErr != nil {
		return nil
	}
	newestPatch := known.newestOf(from.Major(), from.Minor())
	switch {
	case to.LessThan(from.Version):
		return fail.Hint(fmt.Errorf("%s %s is installed, and %s would be a downgrade", name, installed, wanted),
			"Set its version to %s. To go back, restore a backup.", installed)
	case to.Minor() > from.Minor() && fromNewestPatch && from.LessThan(knownVersion(newestPatch).Version):
		return fail.Hint(fmt.Errorf("%s %s is installed, and it moves to another minor version only from its newest patch", name, installed),
			"Upgrade to %s first.", newestPatch)
	case to.Minor() > from.Minor()+1:
		return fail.Hint(fmt.Errorf("%s %s is installed, and %s would skip a minor version", name, installed, wanted),
			"Upgrade to %s first.", known.newestOf(from.Major(), from.Minor()+1))
	}
	return nil
}
