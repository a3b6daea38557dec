package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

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

func (c chartVersions) lineOf(chart version) (chartLine, bool) {
	i := slices.IndexFunc(c.Lines, func(line chartLine) bool { return !chart.LessThan(knownVersion(line.From).Version) })
	if i < 0 {
		return chartLine{}, false
	}
	return c.Lines[i], true
}

// newestOf returns the newest patch of a minor version that the catalogue knows, or the minor version itself.
func (c chartVersions) newestOf(major, minor uint64) string {
	name := fmt.Sprintf("%d.%d", major, minor)
	for _, line := range c.Lines {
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
