package config

import (
	"cmp"
	"strings"
)

// A Component is one of the three things whose versions have to fit each other.
type Component int

// The components.
const (
	ComponentKubernetes Component = iota
	ComponentRancher
	ComponentCertManager
)

// Components lists them all.
func Components() []Component {
	return []Component{ComponentKubernetes, ComponentRancher, ComponentCertManager}
}

func (c Component) String() string { return [...]string{"Kubernetes", "Rancher", "cert-manager"}[c] }

// MarshalText gives the name that a Choice has for it.
func (c Component) MarshalText() ([]byte, error) {
	return []byte(strings.TrimSuffix(c.Variable(), "_version")), nil
}

// Key is the dotted path of its version in a cluster.
func (c Component) Key() string {
	return [...]string{"kubernetes_version", "rancher.version", "cert_manager.version"}[c]
}

func (c Component) path() []string { return strings.Split(c.Key(), ".") }

// Variable is the name of its version in Input.Variables.
func (c Component) Variable() string { return strings.ReplaceAll(c.Key(), ".", "_") }

// Flag sets its version on the command line.
func (c Component) Flag() string { return flagName(c.Variable()) }

// chart is not for Kubernetes.
func (c Component) chart() chartVersions {
	if c == ComponentRancher {
		return versions().Rancher
	}
	return versions().CertManager
}

// ChartName is its name in a chart repository.
func (c Component) ChartName() string { return c.chart().Name }

func (c *Choice) field(of Component) *string {
	return [...]*string{&c.Kubernetes, &c.Rancher, &c.CertManager}[of]
}

// Of returns one component's version, or "".
func (c Choice) Of(component Component) string { return *c.field(component) }

// With returns a copy with another version of one component.
func (c Choice) With(component Component, version string) Choice {
	*c.field(component) = version
	return c
}

// CompareVersions orders versions that have been checked. Unlike semantic versioning, it tells +rke2r1 from +rke2r2.
func CompareVersions(a, b string) int {
	first, second := KnownVersion(a), KnownVersion(b)
	return cmp.Or(first.Compare(second.Version),
		cmp.Compare(len(first.Metadata()), len(second.Metadata())), strings.Compare(first.Metadata(), second.Metadata()))
}

// Covers reports whether a version as typed is met by a full one, as 1.35 and 1.35.7 are by v1.35.7+rke2r1.
func Covers(typed, full string) bool {
	same := strings.TrimLeft(typed, "vV") == strings.TrimLeft(full, "vV")
	return same || standsFor(typed, full) || isBuildOf(typed, full)
}
