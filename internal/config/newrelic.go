package config

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

const (
	newRelicAddon = "newrelic"

	varLicenseKey       = "newrelic_license_key"
	varChartName        = "newrelic_service_name"
	varChartVersion     = "newrelic_service_version"
	varRegistryHost     = "helm_v3_registry_host"
	varRegistryPath     = "helm_v3_namespace"
	varRegistryUser     = "helm_v3_registry_user"
	varRegistryPassword = "helm_v3_registry_password"
)

// newRelicDefaults are ranchhand's. They name a private build of the chart in its maker's registry.
func newRelicDefaults() map[string]string {
	return map[string]string{
		"newrelic_namespace": "monitoring",
		varChartName:         "nri-bundle",
		varChartVersion:      "1.11.3-0.1.0",
		varRegistryHost:      "gcr.io",
		varRegistryPath:      "domino-eng-service-artifacts",
		varRegistryUser:      "_json_key",
		varRegistryPassword:  "",
	}
}

func (g given) orDefault(name string) string { return cmp.Or(g.text(name), newRelicDefaults()[name]) }

func (g given) changed(name string) bool { return g.orDefault(name) != newRelicDefaults()[name] }

// newRelic turns ranchhand's variables into the newrelic add-on, or into settings of the one in the file.
func (o *overlay) newRelic() {
	addons := slices.Clone(asList(o.cluster.Get("addons")).Items)
	i := slices.IndexFunc(addons, isNewRelic)
	if key := o.given[varLicenseKey]; i < 0 && key != nil {
		i, addons = len(addons), append(addons, tree.Text(key.At, newRelicAddon))
	}
	if i < 0 {
		for _, name := range slices.Sorted(maps.Keys(newRelicDefaults())) {
			if o.given.changed(name) {
				o.warn(o.given[name].At, "%s has no effect without %s", name, varLicenseKey)
			}
		}
		return
	}
	with := o.newRelicSettings()
	if with == nil {
		return
	}
	if addons[i].Kind == tree.Scalar {
		addons[i] = tree.Nest(addons[i], "use")
	}
	addons[i] = tree.Merge(addons[i], tree.Nest(with, "with"))
	o.put("addons", &tree.Node{At: with.At, Kind: tree.List, Items: addons})
}

func isNewRelic(entry *tree.Node) bool {
	return cmp.Or(entry.Get("use"), entry.Get("id"), entry).Text == newRelicAddon
}

// newRelicSettings returns nil when no variable concerns New Relic.
func (o *overlay) newRelicSettings() *tree.Node {
	var with *tree.Node
	add := func(key string, value *tree.Node) {
		if value != nil {
			with = tree.Merge(with, tree.Nest(value, key))
		}
	}
	if key := o.given[varLicenseKey]; key != nil {
		o.secretText(key)
		add("license_key", key)
	}
	add("namespace", o.given["newrelic_namespace"])
	if i := slices.IndexFunc(registryVariables(), o.given.changed); i >= 0 {
		at, value := o.given[registryVariables()[i]].At, o.given.orDefault
		add("repository", tree.Text(at, "oci://"+path.Join(strings.TrimPrefix(value(varRegistryHost), "oci://"), value(varRegistryPath))))
		add("chart", tree.Text(at, value(varChartName)))
		if strings.HasPrefix(value(varChartVersion), "1.") {
			// Charts that old know the bundle's parts only by these names.
			for _, part := range []string{"ksm", "kubeEvents", "logging", "prometheus"} {
				add("values", tree.Nest(&tree.Node{At: at, Kind: tree.Scalar, Bare: true, Text: "true"}, part, "enabled"))
			}
		}
		add("version", tree.Text(at, value(varChartVersion)))
		if password := o.registryPassword(); password != nil {
			add("username", tree.Text(at, value(varRegistryUser)))
			add("password", password)
		}
	} else {
		add("version", o.publicChartVersion())
	}
	if o.given.changed(varRegistryUser) && o.given[varRegistryPassword] == nil {
		o.Add(o.given[varRegistryUser].At.Errorf("Add "+varRegistryPassword+", or drop the user.", "a registry user without a password"))
	}
	return with
}

// registryVariables choose a private registry when one of them differs from its default.
func registryVariables() []string {
	return []string{varRegistryHost, varRegistryPath, varRegistryPassword}
}

func (o *overlay) publicChartVersion() *tree.Node {
	if o.given.changed(varChartName) {
		o.Add(o.given[varChartName].At.Errorf("Name your registry with "+varRegistryHost+", or drop "+varChartName+".",
			"the public New Relic chart is always nri-bundle"))
	}
	version := o.given[varChartVersion]
	if version != nil && !o.given.changed(varChartVersion) {
		o.warn(version.At, "chart %s exists only in a private registry, and %s is empty; using the public chart", version.Text, varRegistryPassword)
		return nil
	}
	return version
}

func (o *overlay) registryPassword() *tree.Node {
	n := o.given[varRegistryPassword]
	if n == nil {
		return nil
	}
	encoded := strings.TrimRight(strings.Join(strings.Fields(o.secretText(n)), ""), "=")
	decoded, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		o.Add(n.At.Errorf("Encode it with `base64`, as for ranchhand.", "%s is not base64", varRegistryPassword))
		return nil
	}
	// echo adds a line end before base64 sees the password.
	password := strings.TrimRight(string(decoded), "\r\n")
	o.vault.Remember(password)
	return tree.Text(n.At, password)
}

// secretText resolves a secret variable now, so that it is redacted however the add-on reads it.
func (o *overlay) secretText(n *tree.Node) string {
	text, err := textOf(n)
	o.Add(err)
	o.vault.Remember(text)
	return text
}
