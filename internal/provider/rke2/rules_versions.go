package rke2

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// cataloguePart is RKE2's part of playbooks-equivalent/versions.yaml, which explains the fields.
type cataloguePart struct {
	Default      string      `yaml:"default"`
	Tool         config.Tool `yaml:"tool"`
	Channels     string      `yaml:"channels"`
	Releases     []string    `yaml:"releases"`
	Subscription []string    `yaml:"subscription"`
	Etcd36       struct {
		Since    string   `yaml:"since"`
		SafeFrom []string `yaml:"safe_from"`
	} `yaml:"etcd_3_6"`
}

var catalogue = sync.OnceValue(func() *cataloguePart { return config.EngineCatalogue[cataloguePart](Name) })

var releaseForm = lazy.Regexp(`^v\d+\.\d+\.\d+(-rc\d+)?\+rke2r\d+$`)

func isRelease(name string) bool { return releaseForm().MatchString(name) }

// releaseOf returns the newest release that v stands for. One that is named in full need not be listed: RKE2 has
// new ones every month.
func releaseOf(v config.Version) (string, error) {
	all := catalogue()
	wanted, oldest := "v"+v.String(), config.KnownVersion(all.Releases[len(all.Releases)-1]).MajorMinor()
	if v.Release().LessThan(config.KnownVersion(oldest).Version) {
		return "", fail.Hint(fmt.Errorf("bootstrap builds RKE2 from Kubernetes %s on, not %s", oldest, v.MajorMinor()),
			"Use %s, or the provider rke.", all.Default)
	}
	if isRelease(wanted) {
		return wanted, nil
	}
	if v.Prerelease()+v.Metadata() != "" {
		return "", fail.Hint(fmt.Errorf("%s is not the name of an RKE2 release", wanted), "Write it as %s.", all.Default)
	}
	prefix := wanted + "+"
	if !v.HasPatch {
		wanted, prefix = v.MajorMinor(), "v"+v.MajorMinor()+"."
	}
	if i := slices.IndexFunc(all.Releases, func(name string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
		return all.Releases[i], nil
	}
	return "", fail.Hint(fmt.Errorf("this bootstrap knows no RKE2 release of Kubernetes %s", wanted),
		"Give the release's whole name, as in %s.", all.Default)
}

// newestPublic passes over candidates, releases that need a subscription, and what is no release at all.
func newestPublic(names []string) (newest string) {
	for _, name := range names {
		v, err := config.ParseVersion(name)
		public := err == nil && isRelease(name) && v.Prerelease() == "" && !slices.Contains(catalogue().Subscription, name)
		if public && (newest == "" || compareReleases(name, newest) > 0) {
			newest = name
		}
	}
	return newest
}

// compareReleases also tells apart the builds of one Kubernetes, which semantic versioning takes for equal.
func compareReleases(a, b string) int {
	build := func(v config.Version) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(v.Metadata(), "rke2r"))
		return n
	}
	first, second := config.KnownVersion(a), config.KnownVersion(b)
	return cmp.Or(first.Compare(second.Version), cmp.Compare(build(first), build(second)))
}

// checkEtcdUpgrade refuses to take a server to etcd 3.6 from a release whose etcd is not ready for it.
// A running version that cannot be read passes.
func checkEtcdUpgrade(node, running, wanted string) error {
	etcd := catalogue().Etcd36
	if !isRelease(running) || !isRelease(wanted) || compareReleases(wanted, etcd.Since) < 0 {
		return nil
	}
	minor := config.KnownVersion(running).MajorMinor()
	for _, safe := range etcd.SafeFrom {
		if config.KnownVersion(safe).MajorMinor() == minor && compareReleases(running, safe) < 0 {
			return fail.Hint(
				fmt.Errorf("%s runs %s, whose etcd is older than 3.5.26, and the etcd 3.6 of %s could bring back removed members",
					node, running, wanted),
				"Upgrade to %s first.", safe)
		}
	}
	return nil
}

func (driver) CheckPath(running, wanted string) error {
	return checkEtcdUpgrade("the cluster", running, wanted)
}
