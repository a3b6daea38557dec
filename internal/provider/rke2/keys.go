package rke2

import (
	"slices"
	"strings"
)

// The keys of config.yaml that the code reads or writes.
const (
	keyServer       = "server"
	keyToken        = "token"
	keyAgentToken   = "agent-token"
	keyPods         = "cluster-cidr"
	keyServices     = "service-cidr"
	keyDNS          = "cluster-dns"
	keyDomain       = "cluster-domain"
	keyCNI          = "cni"
	keyIngress      = "ingress-controller"
	keyProfile      = "profile"
	keySANs         = "tls-san"
	keyTaints       = "node-taint"
	keyAdmission    = "pod-security-admission-config-file"
	keyBalancerPort = "lb-server-port"
	keyDisable      = "disable"
	keySELinux      = "selinux"
)

// These keys under rke2 are bootstrap's own, and are spelt like its others.
const (
	keyIngressValues = "ingress_values"
	keyChartValues   = "chart_values"
	keyExempt        = "exempt_namespaces"
	keyUnmanaged     = "unmanaged"
)

var bootstrapKeys = []string{keyIngressValues, keyChartValues, keyExempt, keyUnmanaged}

// The keys that users may set, from the flags of `rke2 server` and `rke2 agent` in v1.36.3+rke2r1.
// RKE2 itself skips an unknown key with a line in its journal.
var (
	everyNodeSwitches = strings.Fields(`alsologtostderr debug disable-default-registry-endpoint enable-pprof nonroot-devices
		protect-kernel-defaults selinux`)
	everyNodeValues = strings.Fields(`airgap-extra-registry cloud-provider-config cloud-provider-name container-runtime-endpoint
		default-runtime image-credential-provider-bin-dir image-credential-provider-config kube-proxy-arg kube-proxy-extra-env
		kube-proxy-extra-mount kube-proxy-image kubelet-arg kubelet-path lb-server-port log node-label node-taint pause-image profile
		resolv-conf runtime-image snapshotter v vmodule control-plane-probe-configuration control-plane-resource-limits
		control-plane-resource-requests`)
	serverSwitches = strings.Fields(`disable-cloud-controller disable-kube-proxy disable-scheduler embedded-registry enable-servicelb
		etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure etcd-s3-skip-ssl-verify etcd-snapshot-compress prime
		supervisor-metrics tls-san-security`)
	serverValues = strings.Fields(`audit-policy-file cloud-controller-manager-extra-env cloud-controller-manager-extra-mount
		cloud-controller-manager-image cluster-cidr cluster-dns cluster-domain cni disable egress-selector-mode etcd-arg etcd-extra-env
		etcd-extra-mount etcd-image etcd-s3-access-key etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-config-secret etcd-s3-endpoint
		etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-proxy etcd-s3-region etcd-s3-retention etcd-s3-secret-key etcd-s3-session-token
		etcd-s3-timeout etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-reconcile-interval etcd-snapshot-retention
		etcd-snapshot-schedule-cron helm-controller-arg helm-job-image ingress-controller kube-apiserver-arg kube-apiserver-extra-env
		kube-apiserver-extra-mount kube-apiserver-image kube-cloud-controller-manager-arg kube-controller-manager-arg
		kube-controller-manager-extra-env kube-controller-manager-extra-mount kube-controller-manager-image kube-scheduler-arg
		kube-scheduler-extra-env kube-scheduler-extra-mount kube-scheduler-image pod-security-admission-config-file
		secrets-encryption-provider service-cidr service-node-port-range servicelb-namespace system-default-registry tls-san
		write-kubeconfig-group write-kubeconfig-mode`)
)

func allowedKeys() []string {
	return slices.Concat(everyNodeSwitches, everyNodeValues, serverSwitches, serverValues, bootstrapKeys)
}

func isSwitch(key string) bool {
	return slices.Contains(everyNodeSwitches, key) || slices.Contains(serverSwitches, key)
}

func forAgents(key string) bool {
	return slices.Contains(everyNodeSwitches, key) || slices.Contains(everyNodeValues, key)
}

// ownedKey says what to do instead of setting a key that RKE2 knows and bootstrap keeps to itself, or "".
func ownedKey(key string) string {
	if slices.Contains(perNodeKeys, key) {
		return "Every node would get the same value. Put it in a file in " + configFile + ".d on each node."
	}
	switch key {
	case keyToken, "token-file", keyAgentToken, "agent-token-file", keyServer:
		return "Remove it: bootstrap generates the tokens, and joins each node through a healthy server."
	case "node-name", "node-ip", "with-node-id", "node-name-from-cloud-provider-metadata":
		return "Use each node's name and internal_address."
	case "bind-address":
		return "Remove it: bootstrap reaches RKE2 on each node's loopback address."
	case "disable-etcd", "disable-apiserver", "disable-controller-manager", "disable-agent":
		return "Use each node's roles."
	case "datastore-endpoint", "datastore-cafile", "datastore-certfile", "datastore-keyfile":
		return "Remove it: backups, restores and the quorum rules need RKE2's own etcd."
	case "cluster-reset", "cluster-reset-restore-path":
		return "Use `bootstrap restore`: RKE2 would repeat the reset at every start."
	case "config", "data-dir", "write-kubeconfig":
		return "Remove it: bootstrap looks for RKE2's files in their usual places. To use another disk, mount it at " + dataDir + "."
	case "private-registry":
		return "Use the cluster's registry key."
	case "secrets-encryption":
		return "Remove it: RKE2 always encrypts Secrets."
	}
	return ""
}

// fixedKeys cannot change on a live cluster: a server refuses to join others that differ in one,
// or the pods' network rests on it. Each has RKE2's default.
var fixedKeys = map[string]string{
	keyPods: "10.42.0.0/16", keyServices: "10.43.0.0/16", keyDNS: "", keyDomain: "cluster.local", keyCNI: "canal",
	"cloud-provider-name": "none", "disable-cloud-controller": "false", "disable-kube-proxy": "false", "egress-selector-mode": "agent",
	"embedded-registry": "false", "enable-servicelb": "false", "secrets-encryption-provider": "aescbc", "supervisor-metrics": "false",
}

// choices are the values that RKE2 accepts. It would refuse another only once it is installed.
var choices = map[string][]string{
	keyIngress: {"traefik", "ingress-nginx", "none"},
	keyProfile: {"cis", "etcd"},
	keyCNI: {"canal", "calico", "cilium", "flannel", "none",
		"multus,canal", "multus,calico", "multus,cilium", "multus,flannel", "multus,none"},
	"egress-selector-mode":        {"agent", "cluster", "pod", "disabled"},
	"secrets-encryption-provider": {"aescbc", "secretbox"},
}
