package prereq

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/packages"
)

//go:embed scripts/policy.sh
var policyScript string

// A Repository publishes RKE2's SELinux policy.
type Repository struct {
	URL string
	// Fingerprint is that of the key which signs its packages.
	Fingerprint string
}

// Rancher returns the repository that RKE2's installer uses.
func Rancher() Repository {
	return Repository{URL: "https://rpm.rancher.io", Fingerprint: "C8CFF216455126E9B9C918BE925EA29AE257814A"}
}

// folder follows RKE2's installer, which gives Fedora and Amazon Linux the packages of release 8.
// Leap gets the package of the SLES that it is built from. The installer would give it that of MicroOS, which is compiled
// for a newer SELinux.
func (r Repository) folder(system host.System) string {
	if system.Family == host.SUSE {
		return r.URL + "/rke2/stable/common/slemicro/noarch"
	}
	release := system.Major()
	if release != 9 && release != 10 {
		release = 8
	}
	return fmt.Sprintf("%s/rke2/stable/common/centos/%d/noarch", r.URL, release)
}

func (s Step) addPolicyRepository(ctx context.Context, j *packages.Job, system host.System) error {
	const byHand = "Or install " + SELinuxPolicy + " on the node yourself, as from a mirror."
	url := s.Policy.URL + "/public.key"
	text, _, err := host.Fetcher{Node: s.Node, Proxy: s.Proxy, Laptop: s.Downloads}.Small(ctx, url)
	if err != nil {
		return fail.Hint(fmt.Errorf("fetching the key of the repository with RKE2's SELinux policy: %w", err),
			"Let the node reach %s, through the cluster's proxy if need be. %s", s.Policy.URL, byHand)
	}
	key, err := packages.ReadKeyFile(string(text))
	if err == nil {
		err = key.RequirePinned(s.Policy.Fingerprint)
	}
	if err != nil {
		return fail.Hint(fmt.Errorf("%s cannot be trusted: %w", url, err), "Check that no proxy answers in its place. %s", byHand)
	}
	j.Script, j.Stages = policyScript, append(j.Stages, "add_policy_repository_"+system.Family.PackageManager())
	j.Variables["repository"], j.Variables["signing_key"] = s.Policy.folder(system), key.Armored
	return nil
}
