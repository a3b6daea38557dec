package rke2

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// flags are a node's settings as RKE2 passes them to its command: for each key, the texts that it is given.
type flags map[string][]string

// readFlags reads config.yaml and then its drop-ins as RKE2 does, with the YAML 1.1 of RKE2's parser.
func readFlags(files []file) (flags, error) {
	all := flags{}
	for _, f := range files {
		var entries yaml.MapSlice
		// The parser's message could quote a secret.
		if yaml.Unmarshal([]byte(f.text), &entries) != nil {
			return nil, fmt.Errorf("%s is not a YAML map", f.path)
		}
		for _, entry := range entries {
			spelt, appends := strings.CutSuffix(flagText(entry.Key), "+")
			key := longKey(spelt)
			if !appends {
				all[key] = nil
			}
			items, isList := entry.Value.([]any)
			if !isList {
				items = []any{entry.Value}
			}
			for _, item := range items {
				all[key] = append(all[key], flagText(item))
			}
		}
	}
	return all, nil
}

func flagText(value any) string {
	if value == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(value))
}

func longKey(key string) string {
	if long, isShort := shortKeys[key]; isShort {
		return long
	}
	return key
}

const (
	// argsAnnotation is where RKE2 records, at each start, the flags that it has made of its files. It leaves out
	// the keys that it does not know, and puts maskedArg in the place of a secret.
	argsAnnotation = "rke2.io/node-args"
	maskedArg      = "********"
)

// flagsInArgs reads that annotation. It returns nil for other text.
func flagsInArgs(annotation string) flags {
	var args []string
	if json.Unmarshal([]byte(annotation), &args) != nil || len(args) == 0 {
		return nil
	}
	all := flags{}
	for args = args[1:]; len(args) > 0; args = args[1:] {
		// Only a key of one letter stays joined to its value.
		name, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		if !joined && len(args) > 1 {
			args, value = args[1:], args[1]
		}
		all[longKey(name)] = append(all[longKey(name)], value)
	}
	return all
}

var (
	// joinKeys say who a node is and how it gets in. They are compared with the Node and the servers' passwords instead.
	joinKeys = []string{keyServer, keyToken, "token-file", keyAgentToken, "agent-token-file", "node-name", "node-ip"}
	// setKeys are the lists whose order means nothing.
	setKeys = []string{keySANs, keyTaints, keyLabels, keyDisable}
	// agentsOwnedKeys are the further ones that an agent reads, of those that bootstrap keeps to itself.
	agentsOwnedKeys = strings.Fields(`config data-dir private-registry bind-address with-node-id node-name-from-cloud-provider-metadata
		node-external-ip node-internal-dns node-external-dns`)
	// ownedDefaults are the values with which a key that bootstrap keeps to itself changes nothing.
	ownedDefaults = map[string]string{
		"config": configFile, "data-dir": dataDir, "write-kubeconfig": etcDir + "/rke2.yaml", "private-registry": registriesFile,
		"bind-address": "0.0.0.0", "secrets-encryption": "true", "cluster-reset": "false", "with-node-id": "false",
		"node-name-from-cloud-provider-metadata": "false", "disable-etcd": "false", "disable-apiserver": "false",
		"disable-controller-manager": "false", "disable-agent": "false",
	}
)

func isKnownKey(key string) bool {
	return ownedKey(key) != "" || slices.Contains(allowedKeys(), key) && !slices.Contains(bootstrapKeys, key)
}

// effective returns the flags that decide how a node runs, in a form that is equal for two spellings of the same
// settings. implied, which may be nil, has what RKE2 takes where a key is left out.
func (f flags) effective(server bool, implied flags) flags {
	all := flags{}
	maps.Copy(all, implied)
	for key, texts := range f {
		idle := !server && !forAgents(key) && !slices.Contains(agentsOwnedKeys, key)
		if texts = normalTexts(key, texts); len(texts) > 0 && isKnownKey(key) && !idle && !slices.Contains(joinKeys, key) {
			all[key] = texts
		}
	}
	maps.DeleteFunc(all, func(key string, texts []string) bool {
		text := strings.Join(texts, ",")
		return text == fixedKeys[key] && key != "cloud-provider-name" || text == ownedDefaults[key] || key == keySELinux && text == "false"
	})
	if chosen := all[keyIngress]; len(chosen) == 1 && slices.Contains(all[keyDisable], "rke2-"+chosen[0]) {
		all[keyIngress] = []string{"none"}
	}
	return all
}

func normalTexts(key string, given []string) (texts []string) {
	for _, text := range given {
		if slices.Contains(setKeys, key) || key == keyCNI || key == keyIngress {
			texts = append(texts, strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })...)
		} else if text != "" {
			texts = append(texts, text)
		}
	}
	switch usual := ownedDefaults[key]; {
	case len(texts) == 0:
	case key == keyLabels: // of two with one key, the later wins
		byKey := map[string]string{}
		for _, label := range texts {
			name, _, _ := strings.Cut(label, "=")
			byKey[name] = label
		}
		return slices.Sorted(maps.Values(byKey))
	case slices.Contains(setKeys, key):
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	case key == "data-dir":
		return []string{strings.TrimSuffix(texts[len(texts)-1], "/")}
	case isSwitch(key) || usual == "true" || usual == "false":
		if on, err := strconv.ParseBool(texts[len(texts)-1]); err == nil {
			return []string{strconv.FormatBool(on)}
		}
	}
	return texts
}

// differingKeys names those whose texts are not the same in both.
func (f flags) differingKeys(other flags) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(f)), maps.Keys(other))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool { return slices.Equal(f[key], other[key]) })
}

func (f flags) changesTo(wanted flags) []step.Field { return f.document().changesTo(wanted.document()) }

// document spells the flags as people do: switches as such, and lists as lists.
func (f flags) document() document {
	d := document{}
	for key, texts := range f {
		items := make([]any, len(texts))
		for i, text := range texts {
			if items[i] = text; isSwitch(key) && (text == "true" || text == "false") {
				items[i] = text == "true"
			}
		}
		if d[key] = items; len(items) == 1 && !isAddedTo(key) {
			d[key] = items[0]
		}
	}
	return d
}

// isAddedTo reports a list of which one node may have more items than another.
func isAddedTo(key string) bool {
	_, fixed := fixedKeys[key]
	return isList(key) && !fixed && key != keyIngress
}
