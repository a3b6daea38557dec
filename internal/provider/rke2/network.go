package rke2

import (
	"slices"
	"strings"
)

// The charts of the network plugins.
const (
	canal   = "rke2-canal"
	calico  = "rke2-calico"
	cilium  = "rke2-cilium"
	flannel = "rke2-flannel"
)

const keyNoProxy = "disable-kube-proxy"

// networkDaemonSets have each plugin's namespace and name.
var networkDaemonSets = map[string][2]string{
	canal: {"kube-system", "rke2-canal"}, calico: {"calico-system", "calico-node"},
	cilium: {"kube-system", "cilium"}, flannel: {"kube-system", "kube-flannel-ds"},
}

// pluginChart returns the chart for a value of cni, or "" if RKE2 installs none.
func (s *settings) pluginChart(cni string) string {
	chart := "rke2-" + strings.TrimPrefix(cni, "multus,")
	if _, bundled := networkDaemonSets[chart]; !bundled || s.disables(chart) {
		return ""
	}
	return chart
}

func (o *observation) networkChart() string { return o.pluginChart(o.effective(keyCNI)) }

// checkKubeProxy refuses a cluster in which nothing would serve the Services, and so not the API to its pods.
func (s *settings) checkKubeProxy() error {
	if s.value(keyNoProxy) != "true" || !s.manages(partPodNetwork) {
		return nil
	}
	chart := s.pluginChart(s.value(keyCNI))
	given, under := s.chartValues[chart], "Under rke2."+keyChartValues+"."+chart
	switch replaces := valueAt(given, "kubeProxyReplacement"); {
	case chart == canal || chart == flannel:
		return s.refuse(keyNoProxy, "Remove it, or set cni to cilium.", "leaves Services without a proxy, since %s has none", chart)
	case chart == calico && (valueAt(given, "installation.calicoNetwork.linuxDataplane") != "BPF" ||
		valueAt(given, "kubernetesServiceEndpoint.host") == nil):
		return s.refuse(keyNoProxy, under+", set installation.calicoNetwork.linuxDataplane to BPF, and kubernetesServiceEndpoint.host "+
			"to an address at which pods reach the API. Or remove it.", "needs Calico's eBPF data plane, with the API's address")
	case chart == cilium && replaces != nil && scalarText(replaces) == "false":
		return s.refuse(keyNoProxy, under+", remove kubeProxyReplacement.", "leaves Services without a proxy, since Cilium's is off")
	case chart == cilium && s.agentAPIPort() != apiPort && valueAt(given, "k8sServiceHost") == nil:
		return s.refuse(keyNoProxy, under+", set k8sServiceHost and k8sServicePort. Or remove "+keyBalancerPort+".",
			"needs one address of the API for all nodes, and %s moves it on agents", keyBalancerPort)
	}
	return nil
}

// networkDefaults are the values without which the plugin would not come up on this cluster.
func (o *observation) networkDefaults() values {
	v := values{}
	switch chart := o.networkChart(); {
	case chart == cilium && o.value(keyNoProxy) == "true":
		// Cilium cannot reach the API through a Service that it has yet to provide.
		v["kubeProxyReplacement"], v["k8sServiceHost"], v["k8sServicePort"] = true, "127.0.0.1", apiPort
	case chart == flannel && slices.ContainsFunc(o.machines, o.evictsPods):
		// The chart's own cover no NoExecute taint, such as serverTaint.
		setValue(v, "flannel.tolerations", []any{values{"operator": "Exists"}})
	}
	return v
}
