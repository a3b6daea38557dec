package rke2

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// RKE2 reads the files in config.yaml.d after config.yaml. A key there replaces the earlier value, unless it ends
// in +. Then RKE2 repeats the flag, which adds to a list and replaces anything else.

// shortKeys are other names of flags that bootstrap keeps to itself.
var shortKeys = map[string]string{"c": "config", "d": "data-dir", "i": "node-ip", "o": "write-kubeconfig", "s": keyServer, "t": keyToken}

// perNodeKeys differ between nodes, so a drop-in is their only place.
var perNodeKeys = []string{"node-external-ip", "node-internal-dns", "node-external-dns", "advertise-address"}

func isList(key string) bool {
	return strings.HasSuffix(key, "-arg") || strings.Contains(key, "-extra-") || strings.HasPrefix(key, "control-plane-") ||
		slices.Contains([]string{keySANs, keyTaints, keyIngress, keyCNI, keyPods, keyServices, keyDNS, keyLabels, "node-ip", keyDisable}, key)
}

// refuseDropIns keeps a node from running with other settings than the plan shows.
func (o *observation) refuseDropIns(m *machine) error {
	for _, f := range o.dropIns(m) {
		var dropIn document
		// The parser's message could quote a secret.
		if yaml.Unmarshal([]byte(f.text), &dropIn) != nil {
			return fail.Hint(fmt.Errorf("%s on %s is not a YAML map, so RKE2 would not start", f.path, m.Name),
				"Correct the file, or move it out of that folder.")
		}
		ours := o.workOn(m).config
		for _, spelt := range slices.Sorted(maps.Keys(dropIn)) {
			key, appends := strings.CutSuffix(spelt, "+")
			long, isShort := shortKeys[key]
			if isShort {
				key = long
			}
			_, written := ours[key]
			harmless := appends && isList(key) || slices.Equal(dropIn.list(spelt), ours.list(key)) || slices.Contains(perNodeKeys, key)
			if isShort || (written || ownedKey(key) != "") && !harmless {
				return fail.Hint(fmt.Errorf("%s on %s overrides the key %s", f.path, m.Name, key), "%s", dropInHint(key))
			}
		}
	}
	return nil
}

func dropInHint(key string) string {
	switch {
	case strings.HasPrefix(ownedKey(key), "Remove"):
		return ownedKey(key)
	case ownedKey(key) != "":
		return "Take the key out of that file. " + ownedKey(key)
	case isList(key):
		return "Take the key out of that file, and set it under rke2 in the configuration. " +
			"To add to the list, write it as " + key + "+ there."
	}
	return "Take the key out of that file, and set it under rke2 in the configuration."
}

// effective is value, unless a server's drop-in sets the key for the cluster.
func (o *observation) effective(key string) string {
	value := o.value(key)
	for _, m := range o.machines.servers() {
		for _, f := range o.dropIns(m) {
			if text := parseDocument([]byte(f.text)).text(key); text != "" {
				value = text
			}
		}
	}
	return value
}
