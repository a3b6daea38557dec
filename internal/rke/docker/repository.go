package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

// A Release is a distribution's, as Docker's repository names it: debian/bookworm, ubuntu/noble, centos/9, rhel/9 or fedora/41.
type Release string

var releasePattern = regexp.MustCompile(`^((debian|ubuntu)/[a-z]+|(centos|rhel|fedora)/\d+)$`)

// ParseRelease also takes the names of the distributions that use CentOS's packages.
func ParseRelease(text string) (Release, error) {
	name := strings.NewReplacer("rocky/", "centos/", "almalinux/", "centos/").Replace(strings.ToLower(text))
	if !releasePattern.MatchString(name) {
		return "", fail.Hint(fmt.Errorf("--os: %q is not a release that Docker has packages for", text),
			"Write it like debian/bookworm, ubuntu/noble, rhel/9 or rocky/9: Debian and Ubuntu go by their codenames. "+
				"For RKE2 there are also sles/15, opensuse-leap/16 and the like.")
	}
	return Release(name), nil
}

func releaseOf(system host.System) Release {
	switch {
	case system.Family == host.Debian:
		return Release(system.Base + "/" + system.Codename)
	case system.ID == "rhel" || system.ID == "fedora":
		return Release(fmt.Sprintf("%s/%d", system.ID, system.Major()))
	}
	return Release(fmt.Sprintf("centos/%d", system.Major()))
}

// repository returns the URL of Docker CE's repository for a release, and the release's name there.
func (s Spec) repository(release Release) (url, name string) {
	// CentOS 8's repository ended with 26.1.3. RHEL's goes on, and lacks the versions before that series.
	if release == "centos/8" && !older(cmp.Or(s.Config.Version, s.newestAccepted()), "26.1") {
		release = "rhel/8"
	}
	distribution, name, _ := strings.Cut(string(release), "/")
	return s.Config.Repository + "/" + distribution, name
}

// A repository is Docker CE's for one distribution, as this machine reads it.
type repository struct {
	url       string
	keys      openpgp.EntityList
	downloads *download.Client
}

// Packages reads the repository's signed index, and returns what a first installation would take from it.
func (s Spec) Packages(ctx context.Context, downloads *download.Client, release Release, arch string) ([]bundle.Item, error) {
	base, name := s.repository(release)
	r := repository{url: base, downloads: downloads}
	text, err := r.get(ctx, "gpg", "")
	if err != nil {
		return nil, err
	}
	family := host.RedHat
	if distribution, _, _ := strings.Cut(string(release), "/"); distribution == "debian" || distribution == "ubuntu" {
		family = host.Debian
	}
	key, err := s.trustedKeys(r.url+"/gpg", family, text)
	if err != nil {
		return nil, err
	}
	r.keys = key.Keys
	read := r.rpmOffers
	if family == host.Debian {
		read = r.debOffers
	}
	offers, err := read(ctx, name, arch)
	if err == nil {
		offers, err = s.pick(offers)
	}
	if err != nil {
		return nil, fmt.Errorf("the packages of Docker for %s on %s: %w", release, arch, err)
	}
	var items []bundle.Item
	for _, o := range offers {
		if !download.IsSHA256(o.SHA256) {
			return nil, r.distrust(fmt.Errorf("its index has no SHA-256 for %s", o.Name))
		}
		url := r.url + "/" + o.Path
		items = append(items, bundle.Item{Kind: bundle.KindPackage, Arch: arch, Name: download.Name(url), URL: url, SHA256: o.SHA256,
			Package: &bundle.Package{System: string(release), Arch: arch, Name: o.Name, Version: o.Version, Requires: unmetBy(o, offers)}})
	}
	return items, nil
}

func (r repository) get(ctx context.Context, path, sha256 string) ([]byte, error) {
	return r.downloads.Bytes(ctx, download.Request{URL: r.url + "/" + path, SHA256: sha256})
}

func (r repository) distrust(err error) error {
	return fail.Hint(fmt.Errorf("the repository %s cannot be trusted: %w", download.Redact(r.url), err), "Check docker.repository, and that no proxy answers in its place.")
}

// pick returns the engine that fits, its client, and the newest runtime, as a package manager would.
func (s Spec) pick(offers []packages.Offer) ([]packages.Offer, error) {
	versions := map[string][]string{}
	for _, o := range offers {
		versions[o.Name] = append(versions[o.Name], o.Version)
	}
	if len(versions[ceEngine]) == 0 || len(versions[ceRuntime]) == 0 {
		return nil, fail.Hint(errors.New("there are none"), "Check --os and --arch.")
	}
	engine, err := s.choose(ceEngine, versions[ceEngine])
	if err != nil {
		return nil, err
	}
	var picked []packages.Offer
	for _, wanted := range [][2]string{{ceEngine, engine}, {ceClient, engine}, {ceRuntime, slices.MaxFunc(versions[ceRuntime], compareVersions)}} {
		i := slices.IndexFunc(offers, func(o packages.Offer) bool { return wanted == [2]string{o.Name, o.Version} })
		if i < 0 {
			return nil, fail.Hint(fmt.Errorf("there is no %s %s", wanted[0], wanted[1]), "Choose another docker.version.")
		}
		picked = append(picked, offers[i])
	}
	return picked, nil
}

// unmetBy returns what a package requires and those that come with it do not provide.
func unmetBy(o packages.Offer, together []packages.Offer) []string {
	var provided, unmet []string
	for _, other := range together {
		provided = append(append(provided, other.Name), other.Provides...)
	}
	for _, choice := range o.Requires {
		if !slices.ContainsFunc(choice, func(name string) bool { return slices.Contains(provided, name) }) {
			unmet = append(unmet, strings.Join(choice, "|"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(unmet)))
}
