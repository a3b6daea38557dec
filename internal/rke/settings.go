package rke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	playbooks "github.com/bootstrap-k8s/bootstrap/playbooks-equivalent"
)

// unusedLogin fills a field that RKE requires. It never logs in, and a colleague's user name must not look like a change.
const unusedLogin = "bootstrap"

// reservedKey returns what to use in place of an RKE setting that bootstrap manages, or "".
func reservedKey(key string) string {
	switch key {
	case "nodes", "kubernetes_version":
		return "Use the cluster's own " + key + " key."
	case "bastion_host", "ssh_key_path", "ssh_cert_path", "ssh_agent_auth":
		return "Use the cluster's ssh key: RKE runs over bootstrap's connections."
	case "addons", "addons_include":
		return "Use the cluster's addons key: RKE deletes every object of its add-ons when the text is emptied."
	case "restore", "rotate_certificates", "rotate_encryption_key":
		return "Remove it: RKE would repeat that operation on every run."
	case "prefix_path":
		return "Remove it: bootstrap recognises its nodes by the files in /etc/kubernetes."
	}
	return ""
}

// settings returns RKE's complete configuration: ours, the user's over it, and RKE's defaults under both.
func (e *Engine) settings(ctx context.Context, nodes []v3.RKEConfigNode, sans []string) (*v3.RancherKubernetesEngineConfig, error) {
	if err := loadVersions(); err != nil {
		return nil, err
	}
	tableInUse.RLock()
	defer tableInUse.RUnlock()
	parsed, err := e.parseSettings()
	if err != nil {
		return nil, err
	}
	parsed.Version, parsed.Nodes = e.Cluster.EngineVersion, nodes
	parsed.Authentication.SANs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(parsed.Authentication.SANs, sans))))
	complete, err := cluster.InitClusterObject(ctx, parsed, cluster.ExternalFlags{}, "")
	if err != nil {
		return nil, e.badSettings(err)
	}
	return &complete.RancherKubernetesEngineConfig, nil
}

// wantedSettings is settings for a cluster that may have a past.
func (e *Engine) wantedSettings(ctx context.Context, stored *cluster.FullState, members []member, sans []string) (*v3.RancherKubernetesEngineConfig, error) {
	wanted, err := e.settings(ctx, specsOf(members), sans)
	if err == nil && stored != nil && stored.DesiredState.RancherKubernetesEngineConfig.Addons != "" {
		wanted.Addons = harmlessAddons
	}
	return wanted, err
}

func defaultSettings() (config.Settings, error) {
	text, err := playbooks.Files.ReadFile("rke.yaml")
	if err != nil {
		return config.Settings{}, err
	}
	return config.SettingsOf(string(text))
}

func (e *Engine) parseSettings() (*v3.RancherKubernetesEngineConfig, error) {
	defaults, err := defaultSettings()
	if err != nil {
		return nil, err
	}
	values, err := e.Cluster.RKE.Over(defaults)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(e.checkKeys("rke", values, reflect.TypeFor[v3.RancherKubernetesEngineConfig]())...); err != nil {
		return nil, err
	}
	merged, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	parsed, err := cluster.ParseConfig(string(merged))
	if err != nil {
		return nil, e.badSettings(err)
	}
	if r := e.Cluster.Rancher; r != nil && !servesOurCertificate(parsed) {
		return nil, e.badSettings(errors.New("for Rancher, ingress.provider and its default-ssl-certificate must stay as they are"))
	} else if r != nil && r.TLSTermination == config.TLSAtBalancer {
		// Without this nginx tells Rancher that the request came over HTTP, and Rancher redirects for ever.
		options := map[string]string{"use-forwarded-headers": "true"}
		maps.Copy(options, parsed.Ingress.Options)
		parsed.Ingress.Options = options
	}
	return parsed, e.addRegistry(parsed)
}

func servesOurCertificate(settings *v3.RancherKubernetesEngineConfig) bool {
	return settings.Ingress.Provider != "none" && settings.Ingress.ExtraArgs["default-ssl-certificate"] == IngressNamespace+"/"+IngressSecret
}

func (e *Engine) badSettings(err error) error {
	if e.Cluster.RKE.IsZero() {
		return fail.Hint(fmt.Errorf("RKE refuses this cluster: %w", err), "Correct the nodes and their roles.")
	}
	return fail.Hint(fmt.Errorf("%s: RKE refuses these settings: %w", e.Cluster.RKE.Position(), err), "Correct them under the rke key.")
}

// checkKeys finds the keys that RKE would drop without a word. It stops at Kubernetes' own types, which RKE reads by other rules.
func (e *Engine) checkKeys(path string, value any, t reflect.Type) (errs []error) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if list, ok := value.([]any); ok {
		for _, item := range list {
			errs = append(errs, e.checkKeys(path, item, t)...)
		}
	}
	object, ok := value.(map[string]any)
	if !ok || t.Kind() != reflect.Struct || t.PkgPath() != reflect.TypeFor[v3.RKEConfigNode]().PkgPath() {
		return errs
	}
	fields := yamlFields(t)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field, known := fields[key]
		switch {
		case path == "rke" && reservedKey(key) != "":
			errs = append(errs, fail.Hint(fmt.Errorf("%s: rke.%s cannot be set", e.Cluster.RKE.Position(), key), "%s", reservedKey(key)))
		case !known:
			errs = append(errs, fail.Hint(fmt.Errorf("%s: RKE has no setting %s.%s", e.Cluster.RKE.Position(), path, key),
				"The nearest valid key is %s.", config.Nearest(key, slices.Sorted(maps.Keys(fields)))))
		default:
			errs = append(errs, e.checkKeys(path+"."+key, object[key], field)...)
		}
	}
	return errs
}

func yamlFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case options == "inline":
			maps.Copy(fields, yamlFields(field.Type))
		case name == "":
			fields[strings.ToLower(field.Name)] = field.Type
		default:
			fields[name] = field.Type
		}
	}
	return fields
}
