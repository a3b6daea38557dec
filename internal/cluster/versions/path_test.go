package versions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
)

// A site is a folder with a file for one cluster, which runs a set of versions.
type site struct {
	dir, provider string
	at            config.Choice
}

// write names the versions that stated has, and leaves out the others.
func (s site) write(t require.TestingT, stated config.Choice) {
	keys := map[string]string{"rke": "nodes: 10.0.0.1", "rke2": "nodes: 10.0.0.1", "existing": "kube_config: {path: k}", "digitalocean": "location: fra1"}[s.provider]
	ingress := ""
	if !strings.HasPrefix(s.provider, "rke") {
		ingress = ", hostname: r.example.test, ingress_class: nginx"
	}
	if s.at.Rancher != "" {
		keys += fmt.Sprintf(", rancher: {version: %q%s}", stated.Rancher, ingress)
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "bootstrap.yaml"), fmt.Appendf(nil,
		"clusters: {c: {provider: %s, %s, kubernetes_version: %q, cert_manager: {version: %q}}}", s.provider, keys, stated.Kubernetes, stated.CertManager), 0o600))
}

func (s site) load(asked config.Choice) (*config.Config, error) {
	return config.Load(&config.Input{}, config.Process{
		Dir: s.dir, Providers: registry.Rules(), LookupEnv: func(string) (string, bool) { return "", false },
		Asked: map[string]config.Choice{"c": asked},
		Pins: func(string, string) (config.Pins, error) {
			if s.provider == "existing" {
				return config.Pins{Rancher: s.at.Rancher, CertManager: s.at.CertManager}, nil
			}
			return config.Pins{Kubernetes: s.at.Kubernetes, Rancher: s.at.Rancher, CertManager: s.at.CertManager}, nil
		},
	})
}

func (s site) installed() config.Installed {
	installed := config.Installed{Rancher: s.at.Rancher, CertManager: s.at.CertManager}
	if !strings.HasPrefix(s.provider, "rke") {
		installed.Platform.Kubernetes = s.at.Kubernetes
	}
	return installed
}

// published is what the publishers list. Without any of it, the planner is offline.
type published struct{ channels, rancher, certManager []string }

func (s site) planner(c *config.Cluster, online published) *Planner {
	p := &Planner{Cluster: c, At: s.at, Installed: s.installed(), Offers: map[config.Component]Offer{}}
	switch {
	case s.provider == "rke2":
		p.Offers[config.ComponentKubernetes] = EngineOffer(c.EngineRules, online.channels)
	case c.OnNodes():
		p.Offers[config.ComponentKubernetes] = EngineOffer(c.EngineRules, nil)
	case c.InCloud():
		p.Offers[config.ComponentKubernetes] = CloudOffer(c, cloudVersions)
	}
	for component, versions := range map[config.Component][]string{config.ComponentRancher: online.rancher, config.ComponentCertManager: online.certManager} {
		var listed []config.ChartRelease
		for _, version := range versions {
			listed = append(listed, config.ChartRelease{Version: version})
		}
		if s.at.Of(component) != "" {
			p.Offers[component] = ChartOffer(component, listed)
		}
	}
	return p
}

func plannerAt(t *testing.T, provider string, at config.Choice, online published) *Planner {
	s := site{t.TempDir(), provider, at}
	s.write(t, config.Choice{})
	cfg, err := s.load(config.Choice{})
	require.NoError(t, err)
	return s.planner(cfg.Clusters[0], online)
}

func set(kubernetes, rancher, certManager string) config.Choice {
	return config.Choice{Kubernetes: kubernetes, Rancher: rancher, CertManager: certManager}
}

var (
	cloudVersions = []string{"1.30.9-do.1", "1.31.9-do.5", "1.32.5-do.2", "1.32.10-do.1", "1.33.6-do.0", "1.34.2-do.0", "1.35.1-do.0", "1.36.0-do.1", "1.37.0-do.0"}
	// These have releases that need a subscription, candidates, and some that are newer than the catalogue.
	everything = published{
		channels: []string{"v1.32.13+rke2r2", "v1.33.13+rke2r2", "v1.34.14+rke2r1", "v1.35.7+rke2r1", "v1.36.7-rc1+rke2r1", "v1.37.2+rke2r1"},
		rancher: strings.Fields("2.7.5 2.8.0 2.8.2 2.8.5 2.9.1 2.9.3 2.10.3 2.11.2 2.11.3 2.11.19 2.12.0 2.12.3 2.13.3 2.13.12 2.14.3 2.14.8 " +
			"2.15.1 2.15.3 2.15.4 2.15.5-rc1 2.16.0"),
		certManager: strings.Fields("v1.11.5 v1.12.17 v1.13.6 v1.14.7 v1.15.5 v1.16.5 v1.17.4 v1.18.2 v1.18.6 v1.19.6 v1.20.3 v1.21.1 v1.21.4 v1.22.0-beta.0 v1.22.0"),
	}
	needSubscription = strings.Fields("v1.32.13+rke2r2 v1.32.7-rancher1-1 v1.31.11-rancher1-1 2.11.19 2.13.12 2.14.8")
)

// Each hop goes through what `up` checks: Load, CheckUpgrade, and the provider's rules for Kubernetes. It does so twice:
// as `upgrade` runs it, and as a plain `up` would find the file if `upgrade` were killed after its edit.
func TestUpAcceptsEveryHopOfEveryPath(t *testing.T) {
	dir, hops := t.TempDir(), map[string]int{}
	rke2, _ := registry.Find(registry.Engines(), "rke2")
	kubernetes := map[string][]string{
		"rke2": rke2.Versions().Releases, "digitalocean": cloudVersions, "existing": {"v1.31.2", "v1.33.5-eks-1", "v1.35.0+k3s1"},
		"rke": {"v1.24.17-rancher1-1", "v1.26.8-rancher1-1", "v1.28.14-rancher1-1", "v1.30.2-rancher1-1", "v1.31.4-rancher1-1"},
	}
	stable := func(versions []string) []string {
		return slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return strings.Contains(v, "-") || v == "2.16.0" || v == "v1.22.0" })
	}
	property := func(t *rapid.T) {
		s := site{dir: dir, provider: rapid.SampledFrom([]string{"rke2", "rke", "digitalocean", "existing"}).Draw(t, "provider")}
		s.at.Kubernetes = rapid.SampledFrom(kubernetes[s.provider]).Draw(t, "kubernetes")
		// Most clusters have charts that fit, and an adopted one may have any.
		adopted := rapid.IntRange(0, 4).Draw(t, "adopted") == 4
		for component, versions := range [][]string{config.ComponentRancher: everything.rancher, config.ComponentCertManager: everything.certManager} {
			fitting := slices.DeleteFunc(stable(versions), func(version string) bool {
				bare := config.Choice{Kubernetes: s.at.Kubernetes}
				return !adopted && new(config.Cluster).CheckHop(config.Installed{}, bare, bare.With(config.Component(component), version)) != nil
			})
			if len(fitting) > 0 {
				s.at = s.at.With(config.Component(component), rapid.SampledFrom(fitting).Draw(t, "chart"))
			}
		}
		if rapid.IntRange(0, 4).Draw(t, "without Rancher") == 4 {
			s.at.Rancher = ""
		}
		var stated, named config.Choice
		for _, component := range config.Components() {
			if version := s.at.Of(component); version != "" {
				stated = stated.With(component, rapid.SampledFrom([]string{"", version, cloud.Minor(version)}).Draw(t, "stated"))
			}
		}
		if rapid.Bool().Draw(t, "flags") {
			named = set(rapid.SampledFrom([]string{"", "1.32", "1.33", "1.35", "1.36"}).Draw(t, "named Kubernetes"),
				rapid.SampledFrom([]string{"", "2.11", "2.13.3", "2.15", "2.15.1"}).Draw(t, "named Rancher"),
				rapid.SampledFrom([]string{"", "1.19", "v1.21.1"}).Draw(t, "named cert-manager"))
		}
		s.write(t, stated)
		cfg, err := s.load(config.Choice{})
		if err != nil {
			return // no command takes this file
		}
		c, file := cfg.Clusters[0], cfg.VersionFile()
		p := s.planner(c, rapid.SampledFrom([]published{{}, everything}).Draw(t, "published"))
		path, err := p.Path(s.at, named)
		if err != nil {
			require.NotZero(t, named, "only a named version can be out of reach")
			return
		}
		for _, hop := range path {
			require.Equal(t, s.at, hop.From)
			component := hop.Component()
			require.Equal(t, hop.From.With(component, hop.To.Of(component)), hop.To, "one component at a time")
			require.False(t, config.Covers(hop.To.Of(component), hop.From.Of(component)), "%v goes nowhere", hop)
			require.NotContains(t, needSubscription, hop.To.Of(component))
			require.NoError(t, file.Raise(c, hop.To))
			require.NoError(t, file.Save())
			for i, asked := range []config.Choice{p.Asked(hop.To, component == config.ComponentKubernetes), {}} {
				loaded, err := s.load(asked)
				require.NoError(t, err, hop)
				next := loaded.Clusters[0]
				if i == 0 && next.OnNodes() {
					require.Equal(t, hop.To.Kubernetes, next.EngineVersion)
				}
				require.NoError(t, next.CheckUpgrade(s.installed()), hop)
				if next.OnNodes() {
					require.NoError(t, engine.CheckVersionPath("n", s.at.Kubernetes, next.EngineVersion))
					if checker, has := driverOf(next).(engine.PathChecker); has {
						require.NoError(t, checker.CheckPath(s.at.Kubernetes, next.EngineVersion))
					}
				} else if next.InCloud() && next.KubernetesVersion != "" {
					require.NoError(t, cloud.CheckVersionPath(s.at.Kubernetes, next.KubernetesVersion))
				}
			}
			s.at = hop.To
			hops[s.provider+" "+component.String()]++
		}
		for _, component := range config.Components() {
			require.True(t, !p.Moves(component) || config.Covers(named.Of(component), s.at.Of(component)), "it ends at %v", s.at)
		}
		rest, err := p.Path(s.at, named)
		require.NoError(t, err)
		require.Empty(t, rest, "a second run has nothing to do")
	}
	for i := range 3 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				rapid.SliceOfN(rapid.Uint64(), i, i).Draw(t, "other cases for the same seed")
				property(t)
			})
		})
	}
	require.Len(t, hops, 11, "every provider has moved every component that it can: %v", hops)
	t.Log(hops)
}

func TestPaths(t *testing.T) {
	for name, c := range map[string]struct {
		provider   string
		at, named  config.Choice
		online     published
		want, fail string
	}{
		"after a move from RKE 1": {provider: "rke2", at: set("v1.32.13+rke2r1", "2.11.3", "v1.20.3"),
			want: "2.12.3 2.13.3 v1.33.13+rke2r2 v1.21.3 2.14.3 v1.34.13+rke2r1 2.15.3 v1.35.10+rke2r1 v1.36.6+rke2r1"},
		"RKE 1 ends at Rancher 2.11": {provider: "rke", at: set("v1.31.4-rancher1-1", "2.10.2", "v1.19.2"),
			want: "2.10.3 2.11.3 v1.32.6-rancher1-1 v1.20.3"},
		"etcd needs a step between": {provider: "rke2", at: set("v1.33.6+rke2r1", "", ""), named: set("1.34", "", ""),
			want: "v1.33.10+rke2r3 v1.34.13+rke2r1"},
		"the channel has the last word on a patch": {provider: "rke2", at: set("v1.34.13+rke2r1", "", ""), online: everything,
			want: "v1.35.7+rke2r1 v1.36.6+rke2r1"},
		"others move only if they must": {provider: "rke2", at: set("v1.35.7+rke2r1", "2.14.1", "v1.21.1"), named: set("1.36", "", ""),
			want: "2.14.3 2.15.3 v1.36.6+rke2r1"},
		"a release beyond the catalogue, from the very newest patch": {provider: "existing", at: set("v1.36.1", "2.15.3", ""),
			named: set("", "2.16.0", ""), online: everything, want: "2.15.4 2.16.0"},
		"an existing cluster limits Rancher":    {provider: "existing", at: set("v1.33.5", "2.12.3", ""), want: "2.13.3 2.14.3"},
		"a cloud goes as far as Rancher allows": {provider: "digitalocean", at: set("1.35.1-do.0", "2.14.3", ""), want: "2.15.3 1.36"},
		"a downgrade":                           {provider: "rke2", at: set("v1.35.7+rke2r1", "", ""), named: set("1.34", "", ""), fail: "would be a downgrade"},
		"out of reach": {provider: "rke", at: set("v1.32.6-rancher1-1", "2.11.3", ""), named: set("", "2.13", ""),
			fail: "gets as far as 2.11.3: Rancher 2.12.3 does not run on RKE"},
		"a misfit":         {provider: "rke2", at: set("v1.35.7+rke2r1", "2.14.3", ""), named: set("1.36", "2.14.3", ""), fail: "runs on Kubernetes up to 1.35"},
		"not published":    {provider: "rke2", at: set("v1.35.7+rke2r1", "2.14.3", ""), named: set("", "2.15.9", ""), online: everything, fail: "no such version"},
		"not in the cloud": {provider: "digitalocean", at: set("1.35.1-do.0", "", ""), named: set("1.38", "", ""), fail: "does not offer Kubernetes 1.38"},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := plannerAt(t, c.provider, c.at, c.online).Path(c.at, c.named)
			if c.fail != "" {
				require.ErrorContains(t, err, c.fail)
				return
			}
			require.NoError(t, err)
			var got []string
			for _, hop := range path {
				got = append(got, hop.To.Of(hop.Component()))
			}
			require.Equal(t, c.want, strings.Join(got, " "))
		})
	}
}

func TestWhenAnUpgradeIsDue(t *testing.T) {
	day := func(text string) time.Time {
		when, err := time.Parse(time.DateOnly, text)
		require.NoError(t, err)
		return when
	}
	for _, c := range []struct {
		provider, day string
		at            config.Choice
		online        published
		want          []string
	}{
		{"rke2", "2026-12-01", set("v1.36.6+rke2r1", "2.15.3", "v1.21.3"), published{}, nil},
		{"rke2", "2027-01-28", set("v1.35.10+rke2r1", "2.15.3", "v1.20.3"), published{}, nil},
		{"rke2", "2027-01-30", set("v1.35.10+rke2r1", "", ""), published{}, []string{"Kubernetes v1.35.10+rke2r1 has less than 30 days to its end of life"}},
		{"rke2", "2026-12-01", set("v1.36.6+rke2r1", "2.15.3", ""), everything, []string{"Rancher 2.15.3 has a newer patch, 2.15.4"}},
		{"existing", "2026-12-01", set("v1.35.1", "2.14.3", ""), everything, []string{"Rancher 2.14.3 has known vulnerabilities"}},
		{"digitalocean", "2026-12-01", set("1.34.2-do.0", "", ""), published{}, []string{"Kubernetes 1.34.2-do.0 is past its end of life"}},
	} {
		r := plannerAt(t, c.provider, c.at, c.online).Report(day(c.day))
		require.ElementsMatch(t, c.want, r.Reasons, c)
		require.Equal(t, len(c.want) > 0, r.Due, c)
	}
	r := plannerAt(t, "rke", set("v1.32.6-rancher1-1", "2.11.3", "v1.20.3"), everything).Report(config.CatalogueDate().AddDate(0, 0, 40))
	require.Empty(t, r.Path)
	require.Contains(t, r.Reasons[0], "move to a cluster with provider rke2, where `bootstrap migrate` can take Rancher")
	require.Contains(t, r.Notes, "Rancher goes no further than 2.11.3: Rancher 2.12.3 does not run on RKE")
	require.Equal(t, 40, r.Catalogue.Days)
}
