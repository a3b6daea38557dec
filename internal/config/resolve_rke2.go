package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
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

func (r *resolver) resolveRKE2() {
	r.refuseKeys("Remove it. RKE2 brings its own containerd; a mirror goes under registry.", "docker")
	r.refuseKeys("Remove it, or put the same in the words of RKE2's config.yaml under rke2.", "rke")
	r.refuseTool("rke", "Remove it. The nodes of an RKE2 cluster get no rke program.")
	if tool := &r.c.Tools.RKE2; tool.Version != "" {
		r.reject(&tool.Version, "Set kubernetes_version instead.", "RKE2's version is that of Kubernetes")
	}
	r.resolveNodes()
	for i := range r.c.Nodes {
		node := &r.c.Nodes[i]
		if slices.Contains(node.Roles, RoleEtcd) != slices.Contains(node.Roles, RoleControlPlane) {
			r.reject(&node.Roles, "Give the node both for a server, or worker alone for an agent.", "with RKE2 the roles etcd and controlplane go together")
		}
	}
	r.resolveRegistry(&r.c.Registry)
	r.checkValues(r.c.RKE2)
}

func (r *resolver) refuseTool(name, hint string) {
	if n := r.tree.Get("tools", name); !n.IsNull() {
		r.Add(n.At.Errorf(hint, "tools.%s does not apply to provider %s", name, r.c.Provider))
	}
}

func (r *resolver) resolveRegistry(registry *Registry) {
	if (registry.Username == "") != registry.Password.IsZero() && !r.failed[&registry.Password] {
		r.reject(registry, "Give both, or neither.", "a login needs username and password")
	}
	if registry.Mirror == "" {
		if registry.CAFile != "" {
			r.reject(&registry.CAFile, "Set mirror, or remove it.", "there is no mirror to trust")
		}
		return
	}
	registry.Mirror = strings.TrimRight(withScheme("https", registry.Mirror), "/")
	switch u, ok := r.checkURL(&registry.Mirror, registry.Mirror, "https", "http"); {
	case !ok:
	case u.User != nil || u.RawQuery+u.Fragment != "":
		r.reject(&registry.Mirror, "Write it as https://HOST[:PORT][/PATH], and a login as username and password.", "not the URL of a registry alone")
	case u.Scheme == "http" && registry.Username != "":
		r.warn(r.originOf(&registry.Mirror).at, "the login at this mirror crosses the network unencrypted")
	}
}

// resolveTarball is resolveTool for a program whose version is not the user's to give.
func (r *resolver) resolveTarball(published Tool) {
	tool := &r.c.Tools.RKE2
	r.resolveToolURLs(tool, published)
	tool.Version = r.c.EngineVersion
}

// moveImageTag gives --rancher-image-tag the key that the chart has preferred since 2.12.3.
func (r *resolver) moveImageTag() {
	rancher := cmp.Or(r.c.Rancher, &Rancher{})
	tag := rancher.Values.root.Get("rancherImageTag")
	if v, err := parseVersion(rancher.Version); err == nil && tag != nil && r.given["rancher_image_tag"] != nil && !v.LessThan(knownVersion("2.12.3").Version) {
		rancher.Values = Settings{tree.Merge(rancher.Values.root.Without("rancherImageTag"), tree.Nest(tag, "image", "tag"))}
	}
}
