package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

func (r *resolver) resolveVersions() {
	kubernetes := r.resolveKubernetes()
	if rancher := r.c.Rancher; rancher != nil {
		r.resolveChart("Rancher", &rancher.Chart, versions().Rancher, kubernetes)
	}
	r.resolveChart("cert-manager", &r.c.CertManager, versions().CertManager, kubernetes)
	if r.c.OnNodes() && kubernetes != nil {
		r.resolveEngine()
	}
}

// resolveKubernetes returns nil if the version is not known. On an existing cluster it is optional.
func (r *resolver) resolveKubernetes() *Version {
	c := r.c
	if c.InCloud() {
		return r.resolveCloudVersion()
	}
	if c.Provider == ProviderExisting && c.KubernetesVersion == "" {
		return nil
	}
	v, err := ParseVersion(cmp.Or(c.KubernetesVersion, r.defaultKubernetes()))
	if err == nil && c.OnNodes() {
		if c.EngineVersion, err = c.EngineRules.release(v); err == nil {
			v = KnownVersion(c.EngineVersion)
		}
	}
	if err != nil {
		r.rejectWith(&c.KubernetesVersion, err)
		return nil
	}
	if c.KubernetesVersion = "v" + v.Release().String(); !v.HasPatch {
		c.KubernetesVersion = "v" + v.MajorMinor()
	}
	return &v
}

// usualKubernetes is the catalogue's default for the provider.
func (r *resolver) usualKubernetes() string {
	if r.c.OnNodes() {
		return r.c.EngineRules.Versions().Default
	}
	return versions().DefaultKubernetes
}

// defaultKubernetes is, where patches are open, the newest release up to the usual one that the given charts run on.
func (r *resolver) defaultKubernetes() string {
	all, engine, usual := versions(), r.c.EngineRules, r.usualKubernetes()
	if !engine.patchesAreOpen() {
		return usual
	}
	releases := engine.Versions().Releases
	for _, release := range releases[max(slices.Index(releases, usual), 0):] {
		v := KnownVersion(release)
		if all.Rancher.fits(r.c.Pins().Rancher, v, engine) && all.CertManager.fits(r.c.CertManager.Version, v, engine) {
			return release
		}
	}
	return usual
}

// resolveChart takes a nil kubernetes when that version is not known.
func (r *resolver) resolveChart(name string, chart *Chart, known chartVersions, kubernetes *Version) {
	chart.Repository = strings.TrimSuffix(cmp.Or(chart.Repository, known.Repository), "/")
	r.checkURL(&chart.Repository, chart.Repository, "https", "http", "oci")
	engine, chosen := r.c.EngineRules, chart.Version != ""
	if !chosen {
		chart.Version = known.newest(engine)
		if kubernetes != nil {
			chart.Version = cmp.Or(known.pick(*kubernetes, engine), chart.Version)
		}
	}
	line, listed := r.normalizeChartVersion(name, chart, known)
	if !listed || kubernetes == nil || !chosen && r.c.Rancher == nil {
		return
	}
	if r.pins.Kubernetes == r.c.EngineVersion && r.c.OnNodes() && slices.Contains([]string{r.pins.Rancher, r.pins.CertManager}, chart.Version) {
		return // They run together already, as in an adopted cluster. Refusing would only lock its owner out.
	}
	if err := known.checkFit(name, chart.Version, r.c.KubernetesVersion, engine); err != nil {
		hint := r.fittingSet(*kubernetes)
		if known.drops(line, engine) {
			hint += " A newer " + name + " needs a cluster with the provider " + engine.retirement().Successor + "."
		}
		r.reject(&chart.Version, hint, "%w", err)
	}
}

// normalizeChartVersion writes the version as the chart's repository does, with or without a v.
func (r *resolver) normalizeChartVersion(name string, chart *Chart, known chartVersions) (line chartLine, listed bool) {
	v, err := ParseVersion(chart.Version)
	if err != nil {
		r.rejectWith(&chart.Version, err)
		return chartLine{}, false
	}
	line, listed = known.line(v)
	example, retired := known.newest(r.c.EngineRules), r.c.EngineRules.retirement() != nil
	switch {
	case !listed && (!v.HasPatch || retired && v.GreaterThan(KnownVersion(known.Lines[0].From).Version)):
		r.reject(&chart.Version, "Give a full version that fits the cluster, such as "+example+".", "this bootstrap does not know %s %s", name, chart.Version)
	case !v.HasPatch:
		chart.Version = line.Pick
	default:
		if chart.Version = known.prefix() + v.String(); !listed {
			r.warn(r.originOf(&chart.Version).at, "cannot check that %s %s fits the cluster: this bootstrap does not know that version", name, chart.Version)
		}
	}
	return line, listed
}

// fittingSet suggests versions for the chosen Kubernetes, or else the defaults.
func (r *resolver) fittingSet(kubernetes Version) string {
	all, engine := versions(), r.c.EngineRules
	set := []any{r.c.KubernetesVersion, all.Rancher.pick(kubernetes, engine), all.CertManager.pick(kubernetes, engine)}
	if slices.Contains(set, "") {
		usual := KnownVersion(r.usualKubernetes())
		set = []any{r.usualKubernetes(), all.Rancher.pick(usual, engine), all.CertManager.pick(usual, engine)}
	}
	return fmt.Sprintf("These fit each other: Kubernetes %s, Rancher %s, cert-manager %s.", set...)
}

// resolveTools leaves kubectl to resolveKubectl.
func (r *resolver) resolveTools() {
	r.resolveTool(&r.c.Tools.Helm, versions().Tools.Helm)
	engine := r.c.EngineRules
	switch published := engine.Versions().Tool; {
	case engine.Tool == nil:
	case published.Version != "":
		r.resolveTool(engine.Tool(&r.c.Tools), published)
	default:
		r.resolveToolURLs(engine.Tool(&r.c.Tools), published)
		r.c.matchTool()
	}
}

// matchTool gives the release's version to an engine's program that has none of its own.
func (c *Cluster) matchTool() {
	if engine := c.EngineRules; engine.Tool != nil && engine.Versions().Tool.Version == "" {
		engine.Tool(&c.Tools).Version = c.EngineVersion
	}
}

func (r *resolver) resolveKubectl() {
	kubectl, published := &r.c.Tools.Kubectl, versions().Tools.Kubectl
	published.Version = r.c.KubernetesVersion
	if !r.resolveTool(kubectl, published) {
		return
	}
	minor, server := KnownVersion(kubectl.Version).Minor(), KnownVersion(r.c.EngineVersion).Minor()
	if minor+1 < server || minor > server+1 {
		r.warn(r.originOf(&kubectl.Version).at,
			"kubectl %s is more than one minor version from Kubernetes %s, so some of its commands may fail",
			kubectl.Version, r.c.KubernetesVersion)
	}
}

func (r *resolver) resolveToolURLs(tool *Tool, published Tool) {
	tool.URL = cmp.Or(tool.URL, published.URL)
	if published.ChecksumURL != "" {
		tool.ChecksumURL = cmp.Or(tool.ChecksumURL, checksumBeside(tool.URL, published))
	}
	for _, template := range []*string{&tool.URL, &tool.ChecksumURL} {
		if *template == "" {
			continue
		}
		filled := strings.NewReplacer("{version}", "v", "{number}", "1", "{arch}", "a").Replace(*template)
		if strings.ContainsAny(filled, "{}") {
			r.reject(template, "Only {version}, {number} and {arch} are filled in.", "unknown placeholder")
			break
		}
		if _, ok := r.checkURL(template, filled, "https", "http"); !ok {
			break
		}
	}
}

func (r *resolver) resolveTool(tool *Tool, published Tool) bool {
	r.resolveToolURLs(tool, published)
	v, err := ParseVersion(cmp.Or(tool.Version, published.Version))
	switch {
	case err != nil:
		r.rejectWith(&tool.Version, err)
		return false
	case v.HasPatch:
		tool.Version = "v" + v.String()
	case v.MajorMinor() == KnownVersion(published.Version).MajorMinor():
		tool.Version = published.Version
	default:
		r.reject(&tool.Version, "Give all three numbers, as in "+published.Version+".", "%s has no patch number", tool.Version)
		return false
	}
	return true
}

// checksumBeside expects a mirror to keep the checksum where the publisher does: under a suffix, or in the same folder.
func checksumBeside(url string, published Tool) string {
	if suffix, ok := strings.CutPrefix(published.ChecksumURL, published.URL); ok {
		return url + suffix
	}
	return url[:strings.LastIndex(url, "/")+1] + path.Base(published.ChecksumURL)
}
