package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
)

// rke2Versions is the catalogue's part about RKE2.
type rke2Versions struct {
	Defaults struct {
		Kubernetes  string `yaml:"kubernetes"`
		Rancher     string `yaml:"rancher"`
		CertManager string `yaml:"cert_manager"`
	} `yaml:"defaults"`
	Releases []string `yaml:"releases"`
}

// rke2Release is the form of a release's name.
var rke2Release = regexp.MustCompile(`^v\d+\.\d+\.\d+(-rc\d+)?\+rke2r\d+$`)

// catalogueFor returns the catalogue with a provider's defaults.
func catalogueFor(provider string) *catalogue {
	c := *versions()
	if d := c.RKE2.Defaults; provider == ProviderRKE2 {
		c.DefaultKubernetes, c.Rancher.Default, c.CertManager.Default = d.Kubernetes, d.Rancher, d.CertManager
	}
	return &c
}

// release returns the newest release that v stands for. One that is named in full need not be listed: RKE2 has new ones every month.
func (c rke2Versions) release(v version) (string, error) {
	wanted, oldest := "v"+v.String(), knownVersion(c.Releases[len(c.Releases)-1])
	if v.minorOnly().LessThan(oldest.minorOnly()) {
		return "", fail.Hint(fmt.Errorf("bootstrap builds RKE2 from Kubernetes %s on, not %s", oldest.minor(), v.minor()), "Use %s, or the provider rke.", c.Defaults.Kubernetes)
	}
	if rke2Release.MatchString(wanted) {
		return wanted, nil
	}
	if v.Prerelease()+v.Metadata() != "" {
		return "", fail.Hint(fmt.Errorf("%s is not the name of an RKE2 release", wanted), "Write it as %s.", c.Defaults.Kubernetes)
	}
	prefix := wanted + "+"
	if !v.hasPatch {
		wanted, prefix = v.minor(), "v"+v.minor()+"."
	}
	if i := slices.IndexFunc(c.Releases, func(release string) bool { return strings.HasPrefix(release, prefix) }); i >= 0 {
		return c.Releases[i], nil
	}
	return "", fail.Hint(fmt.Errorf("this bootstrap knows no RKE2 release of Kubernetes %s", wanted), "Give the release's whole name, as in %s.", c.Defaults.Kubernetes)
}
