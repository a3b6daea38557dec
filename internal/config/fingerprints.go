package config

import (
	"regexp"
	"strings"
)

// fingerprintsVariable is for a site whose mirror serves every configuration, perhaps under Docker's own name.
const fingerprintsVariable = "BOOTSTRAP_DOCKER_KEY_FINGERPRINTS"

// fingerprintForm leaves out key IDs, which are short enough to forge.
var fingerprintForm = regexp.MustCompile(`^([0-9A-F]{40}|[0-9A-F]{64})$`)

// resolveFingerprints takes them as gpg prints them, and leaves upper-case digits without spaces.
func (r *resolver) resolveFingerprints(docker *Docker) {
	given := &docker.KeyFingerprints
	if docker.Source != DockerCE {
		if len(*given) > 0 {
			r.reject(given, "Remove it, or use the source docker-ce.", "does not apply to the Docker source %s", docker.Source)
		}
		return
	}
	if fromEnv, _ := r.process.LookupEnv(fingerprintsVariable); len(*given) == 0 && strings.TrimSpace(fromEnv) != "" {
		*given, r.origins[given] = []string{fromEnv}, origin{at: r.flagPosition(fingerprintsVariable)}
	}
	*given = joinGroups(strings.Fields(strings.ReplaceAll(strings.Join(*given, " "), ",", " ")))
	for i, text := range *given {
		if (*given)[i] = strings.TrimPrefix(strings.ToUpper(text), "0X"); !fingerprintForm.MatchString((*given)[i]) {
			r.reject(given, "Give all 40 hexadecimal digits, as `gpg --show-keys FILE` prints them.",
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
