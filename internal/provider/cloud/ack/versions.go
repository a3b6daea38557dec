package ack

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// A release is a version of Kubernetes, and what goes with it.
type release struct {
	Version  string   `json:"version"`
	Upgrades []string `json:"upgradable_versions"`
	Images   []struct {
		Type string `json:"image_type"`
	} `json:"images"`
	Runtimes []struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"runtimes"`
}

func (a *api) releases(ctx context.Context, query url.Values) (releases []release, err error) {
	query.Set("Region", a.spec.Location)
	query.Set("ClusterType", managed)
	err = a.call(ctx, "listing versions", a.cs("DescribeKubernetesVersionMetadata", http.MethodGet, "/api/v1/metadata/versions", query, nil), &releases)
	return releases, err
}

func (a *api) release(ctx context.Context, version string) (release, error) {
	releases, err := a.releases(ctx, url.Values{"KubernetesVersion": {version}, "QueryUpgradableVersion": {"true"}})
	if err != nil {
		return release{}, err
	}
	if i := slices.IndexFunc(releases, func(r release) bool { return r.Version == version }); i >= 0 {
		return releases[i], nil
	}
	return release{}, fail.Hint(fmt.Errorf("ACK no longer describes the cluster's version, %s", version), "Upgrade the cluster in the console.")
}

func (a *api) firstVersion(ctx context.Context) (string, error) {
	if a.spec.Version == "" {
		return "", nil
	}
	versions, err := a.Versions(ctx)
	if err != nil {
		return "", err
	}
	return cloud.PickVersion(a.spec.Version, versions)
}

func (a *api) Versions(ctx context.Context) ([]string, error) {
	releases, err := a.releases(ctx, url.Values{"Mode": {"creatable"}})
	versions := make([]string, len(releases))
	for i, r := range releases {
		versions[i] = r.Version
	}
	return versions, err
}

// armType matches the families with Yitian and Ampere processors, such as g8y and c6r.
var armType = regexp.MustCompile(`^ecs\.[a-z]+\d+[yr]\.`)

// imageFor prefers Alibaba Cloud Linux's edition for containers, which has the cgroup v2 that new kubelets need.
func (r release) imageFor(machine string) (image string, err error) {
	for _, offered := range r.Images {
		fits := strings.HasPrefix(offered.Type, "AliyunLinux") && strings.Contains(strings.ToLower(offered.Type), "arm64") == armType.MatchString(machine)
		switch {
		case fits && strings.Contains(offered.Type, "ContainerOptimized"):
			return offered.Type, nil
		case fits && !strings.Contains(offered.Type, "Security") && !strings.Contains(offered.Type, "UEFI"):
			image = max(image, offered.Type) // the newest
		}
	}
	if image == "" {
		return "", fail.Hint(fmt.Errorf("ACK has no Alibaba Cloud Linux for %s with Kubernetes %s", machine, r.Version), "Choose another machine type.")
	}
	return image, nil
}

// containerd is the newest version of it, or "" for ACK's choice.
func (r release) containerd() string {
	var versions []string
	for _, runtime := range r.Runtimes {
		if runtime.Name == "containerd" {
			versions = append(versions, runtime.Version)
		}
	}
	newest, _ := cloud.PickVersion("", versions)
	return newest
}
