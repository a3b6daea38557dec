package config

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	playbooks "github.com/bootstrap-k8s/bootstrap/playbooks-equivalent"
)

// catalogue is playbooks-equivalent/versions.yaml, which explains the fields. Each engine reads its own part.
type catalogue struct {
	AsOf              string `yaml:"as_of"`
	DefaultKubernetes string `yaml:"default_kubernetes"`
	Tools             Tools  `yaml:"tools"`
	BackupTools       struct {
		Age   backupTool `yaml:"age"`
		S5cmd backupTool `yaml:"s5cmd"`
	} `yaml:"backup_tools"`
	Rancher     chartVersions `yaml:"rancher"`
	CertManager chartVersions `yaml:"cert_manager"`
	EndOfLife   endsOfLife    `yaml:"end_of_life"`
	Advisories  struct {
		Rancher []advisory `yaml:"rancher"`
	} `yaml:"advisories"`
	Engines Settings `yaml:"engines"`
}

// span is a range of minor versions, both ends included.
type span struct {
	Oldest string `yaml:"oldest"`
	Newest string `yaml:"newest"`
}

func (s span) holds(v Version) bool {
	return !v.minorOnly().LessThan(KnownVersion(s.Oldest).Version) && !s.endsBefore(v)
}

func (s span) endsBefore(v Version) bool {
	return v.minorOnly().GreaterThan(KnownVersion(s.Newest).Version)
}

type chartVersions struct {
	Name       string      `yaml:"name"`
	Repository string      `yaml:"repository"`
	Lines      []chartLine `yaml:"lines"`
}

type chartLine struct {
	From       string `yaml:"from"`
	Pick       string `yaml:"pick"`
	Kubernetes span   `yaml:"kubernetes"`
}

// versions panics on a broken catalogue: it is compiled in, and every test of this package reads it.
var versions = sync.OnceValue(func() *catalogue {
	const name = "versions.yaml"
	data, err := playbooks.Files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	root, err := parseEmbedded(name, string(data))
	if err != nil {
		panic(err)
	}
	return mustDecode[catalogue](Settings{root})
})

// EngineCatalogue returns an engine's part of the catalogue. It too panics on a broken one.
func EngineCatalogue[Part any](name string) *Part {
	return mustDecode[Part](versions().Engines.Get(name))
}

func mustDecode[Part any](s Settings) *Part {
	var part Part
	if err := s.Decode(&part); err != nil {
		panic(err)
	}
	return &part
}

// line finds the line of a version. A bare minor version gets its newest line.
func (c chartVersions) line(v Version) (chartLine, bool) {
	for _, line := range c.Lines {
		if from := KnownVersion(line.From); from.MajorMinor() == v.MajorMinor() && (!v.HasPatch || !v.Release().LessThan(from.Version)) {
			return line, true
		}
	}
	return chartLine{}, false
}

// drops reports whether a line has left an engine behind. Here and below, the engine may be nil.
func (c chartVersions) drops(line chartLine, engine *EngineRules) bool {
	retired := engine.retirement()
	return retired != nil && retired.LastCharts[c.Name] != "" &&
		span{Newest: retired.LastCharts[c.Name]}.endsBefore(KnownVersion(line.From))
}

// fits reports whether a chart version runs on kubernetes. One that the catalogue does not list passes.
func (c chartVersions) fits(chart string, kubernetes Version, engine *EngineRules) bool {
	v, err := ParseVersion(chart)
	if err != nil {
		return true
	}
	line, listed := c.line(v)
	return !listed || line.Kubernetes.holds(kubernetes) && !c.drops(line, engine)
}

// checkFit is fits with the reason, for versions that have been checked.
func (c chartVersions) checkFit(name, chart, kubernetes string, engine *EngineRules) error {
	switch line, listed := c.line(KnownVersion(chart)); {
	case !listed:
	case c.drops(line, engine):
		return fmt.Errorf("%s %s does not run on %s", name, chart, engine.family())
	case !line.Kubernetes.holds(KnownVersion(kubernetes)):
		return fmt.Errorf("%s %s needs Kubernetes %s to %s, not %s", name, chart, line.Kubernetes.Oldest, line.Kubernetes.Newest, kubernetes)
	}
	return nil
}

// pick returns the newest version that runs on kubernetes, or "".
func (c chartVersions) pick(kubernetes Version, engine *EngineRules) string {
	for _, line := range c.Lines {
		if c.fits(line.Pick, kubernetes, engine) {
			return line.Pick
		}
	}
	return ""
}

// newest is the default where Kubernetes' version is not known, or where nothing runs on it.
func (c chartVersions) newest(engine *EngineRules) string {
	return c.Lines[slices.IndexFunc(c.Lines, func(line chartLine) bool { return !c.drops(line, engine) })].Pick
}

// prefix is v if the chart's repository writes its versions so, or else "".
func (c chartVersions) prefix() string { return strings.TrimRight(c.Lines[0].Pick, "0123456789.") }

// DefaultKubernetesVersion stands in for that of a cluster whose version is not known.
func DefaultKubernetesVersion() string { return versions().DefaultKubernetes }
