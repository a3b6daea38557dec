package options

import (
	"cmp"
	"flag"
	"os"
	"strings"
)

// The flags of RKE2 v1.35 that the stand-in accepts without acting on them. A "?" marks a switch.
const (
	idleEverywhere = `config c debug? log alsologtostderr?`
	idleOnNodes    = `v vmodule bind-address with-node-id? image-credential-provider-bin-dir image-credential-provider-config
		container-runtime-endpoint nonroot-devices? default-runtime node-internal-dns node-external-dns resolv-conf snapshotter
		selinux? lb-server-port airgap-extra-registry enable-pprof? kube-apiserver-image kube-controller-manager-image
		cloud-controller-manager-image kube-proxy-image kube-scheduler-image pause-image runtime-image etcd-image kubelet-path
		cloud-provider-name cloud-provider-config node-name-from-cloud-provider-metadata? audit-policy-file
		control-plane-resource-requests control-plane-resource-limits control-plane-probe-configuration disable-default-registry-endpoint?`
	idleOnServers = `tls-san-security? disable-agent? write-kubeconfig-group kube-cloud-controller-manager-arg datastore-endpoint
		datastore-cafile datastore-certfile datastore-keyfile disable-apiserver? disable-etcd? etcd-disable-snapshots?
		etcd-snapshot-schedule-cron etcd-snapshot-reconcile-interval agent-token-file secrets-encryption? etcd-expose-metrics?
		helm-job-image helm-controller-arg servicelb-namespace prime?`
	s3 = `s3? s3-access-key s3-bucket s3-bucket-lookup-type s3-config-secret s3-endpoint s3-endpoint-ca s3-folder s3-insecure?
		s3-proxy s3-region s3-secret-key s3-session-token s3-skip-ssl-verify? s3-timeout s3-retention`
	components = `kube-apiserver kube-scheduler kube-controller-manager kube-proxy etcd cloud-controller-manager`

	// unplayed are those of them that would change too much to be passed over.
	unplayed = `with-node-id container-runtime-endpoint disable-agent datastore-endpoint disable-apiserver disable-etcd
		agent-token-file etcd-s3 s3 cloud-provider-name node-name-from-cloud-provider-metadata lb-server-port`
)

func idle(flags *flag.FlagSet, prefix, names, suffix string) {
	for _, name := range strings.Fields(names) {
		if name, isSwitch := strings.CutSuffix(name, "?"); isSwitch {
			flags.Bool(prefix+name+suffix, false, "")
		} else {
			flags.String(prefix+name+suffix, "", "")
		}
	}
}

func alias(flags *flag.FlagSet, name string, others ...string) {
	for _, other := range others {
		flags.Var(flags.Lookup(name).Value, other, "")
	}
}

func (o *Options) define(flags *flag.FlagSet, command string) {
	idle(flags, "", idleEverywhere, "")
	flags.StringVar(&o.DataDir, "data-dir", cmp.Or(os.Getenv("RKE2_DATA_DIR"), "/var/lib/rancher/rke2"), "")
	alias(flags, "data-dir", "d")
	switch command {
	case "server":
		o.defineServer(flags)
		o.defineSnapshots(flags, "etcd-snapshot")
		fallthrough
	case "agent":
		o.defineNode(flags)
	case "etcd-snapshot":
		o.defineSnapshots(flags, "on-demand")
		idle(flags, "", "node-name "+s3, "")
		alias(flags, "etcd-snapshot-name", "name")
		alias(flags, "etcd-snapshot-dir", "dir")
		alias(flags, "etcd-snapshot-compress", "snapshot-compress")
		alias(flags, "etcd-snapshot-retention", "snapshot-retention")
		flags.StringVar(&o.Server, "etcd-server", "https://127.0.0.1:9345", "")
		flags.StringVar(&o.Token, "etcd-token", os.Getenv("RKE2_TOKEN"), "")
		flags.StringVar(&o.Output, "output", "table", "")
		alias(flags, "output", "o")
	case "certificate":
		flags.Var(&o.Services, "service", "")
		flags.StringVar(&o.Output, "output", "text", "")
		alias(flags, "service", "s")
		alias(flags, "output", "o")
	case "rotate-ca":
		o.defineSupervisor(flags)
		flags.StringVar(&o.Path, "path", "", "")
		flags.BoolVar(&o.Force, "force", false, "")
	case "token":
		o.defineSupervisor(flags)
		o.defineToken(flags)
		idle(flags, "", "kubeconfig", "")
		flags.StringVar(&o.NewToken, "new-token", "", "") // no variable stands for it
	case "secrets-encrypt":
		o.defineSupervisor(flags)
		o.defineToken(flags)
		flags.StringVar(&o.Output, "output", "text", "")
		flags.BoolVar(&o.Force, "force", false, "")
		flags.BoolVar(&o.Skip, "skip", false, "")
		alias(flags, "output", "o")
		alias(flags, "force", "f")
	}
}

func (o *Options) defineSupervisor(flags *flag.FlagSet) {
	flags.StringVar(&o.Server, "server", cmp.Or(os.Getenv("RKE2_URL"), "https://127.0.0.1:9345"), "")
	alias(flags, "server", "s")
}

func (o *Options) defineToken(flags *flag.FlagSet) {
	flags.StringVar(&o.Token, "token", os.Getenv("RKE2_TOKEN"), "")
	alias(flags, "token", "t")
}

func (o *Options) defineSnapshots(flags *flag.FlagSet, name string) {
	idle(flags, "etcd-", s3, "")
	flags.StringVar(&o.SnapshotName, "etcd-snapshot-name", name, "")
	flags.StringVar(&o.SnapshotDir, "etcd-snapshot-dir", "", "")
	flags.IntVar(&o.SnapshotRetention, "etcd-snapshot-retention", 5, "")
	flags.BoolVar(&o.SnapshotCompress, "etcd-snapshot-compress", false, "")
}

func (o *Options) defineNode(flags *flag.FlagSet) {
	idle(flags, "", idleOnNodes, "")
	idle(flags, "", components, "-extra-mount")
	idle(flags, "", components, "-extra-env")
	flags.StringVar(&o.Server, "server", os.Getenv("RKE2_URL"), "")
	o.defineToken(flags)
	flags.StringVar(&o.TokenFile, "token-file", os.Getenv("RKE2_TOKEN_FILE"), "")
	flags.StringVar(&o.NodeName, "node-name", os.Getenv("RKE2_NODE_NAME"), "")
	flags.StringVar(&o.Profile, "profile", "", "")
	flags.StringVar(&o.PrivateRegistry, "private-registry", "/etc/rancher/rke2/registries.yaml", "")
	flags.StringVar(&o.Registry, "system-default-registry", "", "")
	flags.StringVar(&o.PodSecurityFile, "pod-security-admission-config-file", "", "")
	flags.BoolVar(&o.ProtectKernelDefaults, "protect-kernel-defaults", false, "")
	for name, list := range map[string]*List{
		"node-ip": &o.NodeIP, "node-external-ip": &o.NodeExternalIP, "node-label": &o.NodeLabels, "node-taint": &o.NodeTaints,
		"kubelet-arg": &o.KubeletArgs, "kube-proxy-arg": &o.ProxyArgs,
	} {
		flags.Var(list, name, "")
	}
	alias(flags, "server", "s")
	alias(flags, "node-ip", "i")
}

func (o *Options) defineServer(flags *flag.FlagSet) {
	idle(flags, "", idleOnServers, "")
	flags.StringVar(&o.AgentToken, "agent-token", os.Getenv("RKE2_AGENT_TOKEN"), "")
	flags.StringVar(&o.AdvertiseAddress, "advertise-address", "", "")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", "cluster.local", "")
	flags.StringVar(&o.EgressMode, "egress-selector-mode", "agent", "")
	flags.StringVar(&o.EncryptionProvider, "secrets-encryption-provider", "aescbc", "")
	flags.StringVar(&o.NodePorts, "service-node-port-range", "30000-32767", "")
	flags.StringVar(&o.Kubeconfig, "write-kubeconfig", "/etc/rancher/rke2/rke2.yaml", "")
	flags.StringVar(&o.KubeconfigMode, "write-kubeconfig-mode", "600", "")
	flags.StringVar(&o.RestorePath, "cluster-reset-restore-path", "", "")
	for name, list := range map[string]*List{
		"tls-san": &o.SANs, "cluster-cidr": &o.ClusterCIDR, "service-cidr": &o.ServiceCIDR, "cluster-dns": &o.ClusterDNS,
		"cni": &o.CNI, "ingress-controller": &o.Ingress, "disable": &o.Disable, "kube-apiserver-arg": &o.APIServerArgs,
		"etcd-arg": &o.EtcdArgs, "kube-scheduler-arg": &o.SchedulerArgs, "kube-controller-manager-arg": &o.ControllerArgs,
	} {
		flags.Var(list, name, "")
	}
	for name, on := range map[string]*bool{
		"cluster-reset": &o.ClusterReset, "disable-cloud-controller": &o.NoCloudController, "disable-kube-proxy": &o.NoProxy,
		"disable-scheduler": &o.NoScheduler, "disable-controller-manager": &o.NoControllerManager,
		"embedded-registry": &o.EmbeddedRegistry, "enable-servicelb": &o.ServiceLB, "supervisor-metrics": &o.SupervisorMetrics,
	} {
		flags.BoolVar(on, name, false, "")
	}
}
