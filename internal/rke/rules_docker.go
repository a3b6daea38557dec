package rke

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

var (
	// dockerPrefix is what Docker reads as a registry and a path. It takes a first part without a dot or a port for
	// an account at Docker Hub.
	dockerPrefix = lazy.Regexp(`^(localhost|[^/]*[.:][^/]*)(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)
	// dockerVersionForm is not that of semantic versions: 19.03 keeps its zero.
	dockerVersionForm = lazy.Regexp(`^[vV]?(\d+\.\d+)(?:\.x|(\.\d+))?$`)
	// fingerprintForm leaves out key IDs, which are short enough to forge.
	fingerprintForm = lazy.Regexp(`^([0-9A-F]{40}|[0-9A-F]{64})$`)
)

func resolveDocker(c *config.Cluster, object *config.EngineObjections) {
	docker := &c.Docker
	if !object.Choose(&docker.Source, config.DockerCE, config.DockerDistro, config.DockerExisting) {
		return
	}
	onlyForCE := func(at any, given bool) {
		if given && docker.Source != config.DockerCE {
			object.Reject(at, "Remove it, or use the source docker-ce.", "does not apply to the Docker source %s", docker.Source)
		}
	}
	onlyForCE(&docker.Version, docker.Version != "")
	onlyForCE(&docker.Repository, docker.Repository != "")
	onlyForCE(&docker.KeyFingerprints, len(docker.KeyFingerprints) > 0)
	if docker.Source == config.DockerCE {
		resolveFingerprints(&docker.KeyFingerprints, object)
	}
	docker.Repository = strings.TrimSuffix(cmp.Or(docker.Repository, catalogue().DockerRepository), "/")
	object.CheckURL(&docker.Repository, "https", "http")
	if docker.Version == "" {
		return
	}
	parts, accepted := dockerVersionForm().FindStringSubmatch(docker.Version), DockerVersions(c.KubernetesVersion)
	var anyVersion bool
	object.Add(c.RKE.Get("ignore_docker_version").Decode(&anyVersion))
	if parts == nil || !anyVersion && !slices.Contains(accepted, parts[1]) {
		object.Reject(&docker.Version, "Use one of "+strings.Join(accepted, ", ")+", with or without a patch number.",
			"RKE does not accept Docker %q with Kubernetes %s", docker.Version, c.KubernetesVersion)
		return
	}
	docker.Version = parts[1] + parts[2]
}

// resolveFingerprints takes them as gpg prints them, and leaves upper-case digits without spaces.
func resolveFingerprints(given *[]string, object *config.EngineObjections) {
	all := strings.Join(*given, " ")
	if len(*given) == 0 {
		all = object.Getenv(given, config.FingerprintsVariable)
	}
	*given = joinGroups(strings.Fields(strings.ReplaceAll(all, ",", " ")))
	for i, text := range *given {
		if (*given)[i] = strings.TrimPrefix(strings.ToUpper(text), "0X"); !fingerprintForm().MatchString((*given)[i]) {
			object.Reject(given, "Give all 40 hexadecimal digits, as `gpg --show-keys FILE` prints them.",
				"%q is not the fingerprint of a signing key", text)
		}
	}
}

// joinGroups mends a fingerprint that was written as ten groups of four digits, and split like a list.
func joinGroups(words []string) (joined []string) {
	const group, whole = 4, 40
	for _, word := range words {
		if last := len(joined) - 1; last >= 0 && len(word) == group && len(joined[last]) < whole {
			joined[last] += word
		} else {
			joined = append(joined, word)
		}
	}
	return joined
}
