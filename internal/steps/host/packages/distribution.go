package packages

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
)

// ErrNotPublic says that a distribution's packages cannot be put into a bundle.
var ErrNotPublic = errors.New("it has no public repository that bootstrap can read")

var suseRelease = regexp.MustCompile(`(?i)^(sles|sles_sap|opensuse-leap)/\d+(\.\d+)?$`)

// IsSUSE reports whether a value of --os names SLES or Leap, as sles/15 does.
func IsSUSE(system string) bool { return suseRelease.MatchString(system) }

// baseSystem are packages that every node has, and that no bundle should replace.
var baseSystem = []string{
	"libc6", "libsystemd0", "iproute2", "debconf",
	"glibc", "systemd", "systemd-libs", "bash", "coreutils", "rpm-libs", "openssl-libs",
}

// FromDistribution returns a package and all that it needs beyond the base system, from the distribution's own servers.
// system is a value of --os. The packages' checksums come from the index, and that over verified TLS.
func FromDistribution(ctx context.Context, downloads *download.Client, system, arch, name string) ([]bundle.Item, error) {
	system = strings.ToLower(system)
	offers, err := readDistribution(ctx, downloads, system, arch)
	if errors.Is(err, ErrNotPublic) {
		return nil, err
	}
	needed := closure(offers, name)
	if err == nil && len(needed) == 0 {
		err = fail.Hint(errors.New("the distribution does not have it"), "Check --os and --arch.")
	}
	if err != nil {
		return nil, fmt.Errorf("the package %s for %s on %s: %w", name, system, arch, err)
	}
	var items []bundle.Item
	for _, o := range needed {
		if !download.IsSHA256(o.SHA256) {
			return nil, fmt.Errorf("the index of %s has no SHA-256 for %s", system, o.Name)
		}
		p := &bundle.Package{System: system, Arch: arch, Name: o.Name, Version: o.Version}
		for _, choice := range o.Requires {
			p.Requires = append(p.Requires, strings.Join(choice, "|"))
		}
		// One file may serve several releases and CPU types, and is listed for each.
		items = append(items, bundle.Item{Kind: bundle.KindPackage, Arch: arch, URL: o.Path, SHA256: o.SHA256, Package: p,
			Name: fmt.Sprintf("%s#%s/%s", download.Name(o.Path), system, arch)})
	}
	return items, nil
}

// readDistribution returns the offers with URLs as their paths. Of several with one name, the later is the newer.
func readDistribution(ctx context.Context, downloads *download.Client, system, arch string) ([]Offer, error) {
	switch distribution, release, _ := strings.Cut(system, "/"); {
	case distribution == "debian":
		return readApt(ctx, downloads, "https://deb.debian.org/debian", arch, release)
	case distribution == "ubuntu" && arch == "amd64":
		return readApt(ctx, downloads, "https://archive.ubuntu.com/ubuntu", arch, release, release+"-updates")
	case distribution == "ubuntu":
		return readApt(ctx, downloads, "https://ports.ubuntu.com/ubuntu-ports", arch, release, release+"-updates")
	case distribution == "rocky":
		return readDnf(ctx, downloads, "https://dl.rockylinux.org/pub/rocky/"+release, arch)
	case distribution == "almalinux":
		return readDnf(ctx, downloads, "https://repo.almalinux.org/almalinux/"+release, arch)
	case distribution == "centos" && release != "8":
		return readDnf(ctx, downloads, "https://mirror.stream.centos.org/"+release+"-stream", arch)
	}
	return nil, ErrNotPublic
}

func readApt(ctx context.Context, downloads *download.Client, url, arch string, suites ...string) (all []Offer, _ error) {
	index := "main/binary-" + arch + "/Packages.gz"
	for _, suite := range suites {
		release, err := downloads.Bytes(ctx, download.Request{URL: url + "/dists/" + suite + "/Release"})
		if err != nil {
			return nil, err
		}
		sum := ChecksumInRelease(release, index)
		if sum == "" {
			return nil, fmt.Errorf("%s/dists/%s has no %s", url, suite, index)
		}
		packed, err := downloads.Bytes(ctx, download.Request{URL: url + "/dists/" + suite + "/" + index, SHA256: sum})
		if err != nil {
			return nil, err
		}
		plain, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		offers, err := ReadDebIndex(plain)
		if err != nil {
			return nil, err
		}
		for i := range offers {
			offers[i].Path = url + "/" + offers[i].Path
		}
		all = append(all, offers...)
	}
	return all, nil
}

// ChecksumInRelease returns the SHA-256 that apt's Release file has for an index, or "".
func ChecksumInRelease(release []byte, index string) string {
	for line := range strings.Lines(string(release)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == index && download.IsSHA256(fields[0]) {
			return fields[0]
		}
	}
	return ""
}

func readDnf(ctx context.Context, downloads *download.Client, url, arch string) (all []Offer, _ error) {
	for _, repository := range []string{"BaseOS", "AppStream"} {
		base := url + "/" + repository + "/" + RPMMachine(arch) + "/os/"
		text, err := downloads.Bytes(ctx, download.Request{URL: base + "repodata/repomd.xml"})
		if err != nil {
			return nil, err
		}
		primary, err := ReadRepomd(text)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(primary.Location.Href, ".gz") {
			return nil, ErrNotPublic
		}
		packed, err := downloads.Bytes(ctx, download.Request{URL: base + primary.Location.Href, SHA256: primary.Checksum, Limit: 128 << 20})
		if err != nil {
			return nil, err
		}
		offers, err := ReadRPMIndex(bytes.NewReader(packed), base, arch)
		if err != nil {
			return nil, err
		}
		all = append(all, offers...)
	}
	// A module's packages fit only a node that has chosen its stream, so they count as the oldest.
	age := func(o Offer) int64 {
		if strings.Contains(o.Version, ".module") {
			return o.Built - 1<<40
		}
		return o.Built
	}
	slices.SortStableFunc(all, func(a, b Offer) int { return cmp.Compare(age(a), age(b)) })
	return all, nil
}

// closure returns the named package and what it needs, down to the base system. In their Requires, each choice begins with
// the package that meets it here. Files that are required are left to the package manager.
func closure(offers []Offer, name string) (needed []Offer) {
	newest := map[string]*Offer{}
	for i, o := range offers {
		newest[o.Name] = &offers[i]
	}
	providers := map[string]*Offer{}
	for i, o := range offers {
		if newest[o.Name] == &offers[i] {
			for _, provided := range o.Provides {
				providers[provided] = &offers[i]
			}
		}
	}
	maps.Copy(providers, newest)
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		o := newest[queue[0]]
		if o == nil || o.Essential || slices.Contains(baseSystem, o.Name) ||
			slices.ContainsFunc(needed, func(other Offer) bool { return other.Name == o.Name }) {
			continue
		}
		taken := *o
		taken.Requires = nil
		for _, choice := range o.Requires {
			if i := slices.IndexFunc(choice, func(name string) bool { return providers[name] != nil }); i >= 0 {
				provider := providers[choice[i]].Name
				queue, choice = append(queue, provider), slices.Compact(append([]string{provider}, choice...))
			}
			if !strings.HasPrefix(choice[0], "/") {
				taken.Requires = append(taken.Requires, choice)
			}
		}
		needed = append(needed, taken)
	}
	return needed
}
