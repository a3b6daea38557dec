package rke2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A chartPlan is what the bundled charts are to get, apart from the ingress controller. The zero one changes nothing.
type chartPlan struct {
	values map[string]values
	// text is chartsFile, or "" to leave it as it is. It is never removed, since RKE2 would then keep its objects.
	text string
	// setsAddress says that bootstrap, and not the user, chooses the address of the pod network.
	setsAddress bool
	warning     string
}

// planCharts needs the machines and, for a cluster that exists, what its API has said about the charts.
func (o *observation) planCharts() {
	o.charts = chartPlan{}
	isNew := len(o.machines.where((*machine).hasEtcdData)) == 0
	if o.live == nil && !isNew {
		return
	}
	current, policy, inUse := o.currentChartValues()
	plan := chartPlan{values: map[string]values{}}
	given := o.chartValues
	if o.keeps {
		given = current
	} else {
		policy = failurePolicy(o.cluster.EngineVersion)
	}
	for chart, v := range given {
		plan.values[chart] = merged(v)
	}
	if chart := o.networkChart(); chart != "" && o.manages(partPodNetwork) {
		v := merged(plan.values[chart])
		if !o.keeps {
			v = merged(o.networkDefaults(), v)
		}
		plan.setsAddress = o.setPodAddress(v, current[chart], isNew)
		switch own := o.usersChartConfig(chart); {
		case own != "" && given[chart] == nil:
			plan.setsAddress = false
			if len(v) > 0 {
				text, _ := json.Marshal(v) // it holds only text and switches
				plan.warning = fmt.Sprintf("%s is left as it is, so see to it that it has what bootstrap would set: %s. Or move its values to rke2.%s",
					own, text, keyChartValues)
			}
		case len(v) > 0:
			plan.values[chart] = v
		}
	}
	if inUse || len(plan.values) > 0 {
		plan.text = chartsText(plan.values, policy)
	}
	o.charts = plan
}

// currentChartValues goes by a server's file, which the API follows late. Only after a restore may no server have one.
func (o *observation) currentChartValues() (byChart map[string]values, policy string, inUse bool) {
	var configs []chartConfig
	if servers := o.machines.servers().where(func(m *machine) bool { return m.seen.Has("charts") }); len(servers) > 0 {
		configs, inUse = chartConfigsIn(servers[0].decoded("charts")), true
	} else if o.live != nil {
		configs = slices.DeleteFunc(slices.Collect(maps.Values(o.live.configs)), func(c chartConfig) bool { return !c.isOurs() })
	}
	byChart = map[string]values{}
	for _, c := range configs {
		byChart[c.Metadata.Name] = c.values()
		if c.Spec.FailurePolicy == retryFailed {
			policy = retryFailed
		}
	}
	return byChart, policy, inUse || len(configs) > 0
}

// usersChartConfig names a HelmChartConfig for the chart that bootstrap has not written, or returns "".
func (o *observation) usersChartConfig(chart string) string {
	if file := o.usersChartFile(chart); file != "" {
		return "the HelmChartConfig in " + file
	}
	if o.live != nil {
		if c, exists := o.live.configs[chart]; exists && !c.isOurs() {
			return "the HelmChartConfig kube-system/" + chart
		}
	}
	return ""
}

func (o *observation) usersChartFile(chart string) string {
	for _, m := range o.machines.servers() {
		for _, f := range m.shown("chart-config") {
			if slices.ContainsFunc(chartConfigsIn([]byte(f.text)), func(c chartConfig) bool { return c.Metadata.Name == chart }) {
				return f.path + " on " + m.Name
			}
		}
	}
	return ""
}

// refuseChartFiles keeps two manifests from overwriting each other's HelmChartConfig.
func (o *observation) refuseChartFiles() error {
	// A cluster that has run with both files is not locked out.
	written := slices.ContainsFunc(o.machines, func(m *machine) bool { return m.seen.Pairs("file").Has(ingressFile) })
	if file := o.usersChartFile(o.ingress().chart); file != "" && o.managesIngress() && !written && !o.keeps {
		return fail.Hint(fmt.Errorf("%s gives values to %s, and so does bootstrap", file, o.ingress().chart),
			"Move the file's values to rke2.%s, and delete the file on every server. Or add %s to rke2.%s.", keyIngressValues, partIngress, keyUnmanaged)
	}
	for _, chart := range slices.Sorted(maps.Keys(o.chartValues)) {
		if file := o.usersChartFile(chart); file != "" && !o.keeps {
			return fail.Hint(fmt.Errorf("%s gives values to %s, and so does rke2.%s", file, chart, keyChartValues),
				"Move the file's values there, and delete the file on every server. That changes nothing in the cluster.")
		}
	}
	return nil
}

func (o *observation) chartWarnings() (warnings []string) {
	if o.charts.warning != "" {
		warnings = append(warnings, o.charts.warning)
	}
	if slices.ContainsFunc(o.chartChanges(), func(c step.Change) bool { return c.Subject == "chart "+canal && c.Confirm != "" }) {
		warnings = append(warnings, "Canal reads its interface and its backend only when a pod starts. "+
			"If those change, follow this run with `kubectl -n kube-system rollout restart daemonset "+canal+"`")
	}
	return warnings
}

// chartChanges lists the charts that will be upgraded because the servers get another chartsFile.
func (o *observation) chartChanges() (changes []step.Change) {
	if o.live == nil || !slices.ContainsFunc(o.machines, func(m *machine) bool { return o.workOn(m).writes(chartsFile) }) {
		return nil
	}
	charts := slices.Collect(maps.Keys(o.charts.values))
	for chart, c := range o.live.configs {
		if c.isOurs() {
			charts = append(charts, chart)
		}
	}
	for _, chart := range slices.Compact(slices.Sorted(slices.Values(charts))) {
		from, to := o.live.configs[chart].values(), merged(parseDocument([]byte(yamlText(o.charts.values[chart]))))
		if reflect.DeepEqual(from, to) {
			continue
		}
		change := step.Change{Action: step.Update, Subject: "chart " + chart, Fields: maskOf(from, to).ValueFields(from, to)}
		if own := o.usersChartConfig(chart); own != "" {
			change.Detail = "replace " + own + ", which bootstrap has not written"
		}
		change.Detail = cmp.Or(change.Detail, "new values")
		if !o.onlyMovesCanal(chart, from, to) {
			change.Confirm = "upgrades a bundled chart, which may restart its pods"
		}
		changes = append(changes, change)
	}
	return changes
}
