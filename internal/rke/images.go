package rke

import (
	"slices"

	v3 "github.com/rancher/rke/types"
	"github.com/rancher/rke/util"
)

// imagesOf lists the images that these settings make the nodes pull.
func imagesOf(settings *v3.RancherKubernetesEngineConfig) []string {
	i, s := settings.SystemImages, settings.Services
	byProvider := map[string][]string{
		"canal":          {i.CanalNode, i.CanalCNI, i.CanalControllers, i.CanalFlannel},
		"calico":         {i.CalicoNode, i.CalicoCNI, i.CalicoControllers},
		"flannel":        {i.Flannel, i.FlannelCNI},
		"weave":          {i.WeaveNode, i.WeaveCNI},
		"aci":            {i.AciCniDeployContainer, i.AciHostContainer, i.AciOpflexContainer, i.AciMcastContainer, i.AciOpenvSwitchContainer, i.AciControllerContainer},
		"coredns":        {i.CoreDNS, i.CoreDNSAutoscaler},
		"kube-dns":       {i.KubeDNS, i.DNSmasq, i.KubeDNSSidecar, i.KubeDNSAutoscaler},
		"metrics-server": {i.MetricsServer},
		"nginx":          {i.Ingress, i.IngressWebhook},
	}
	images := slices.Concat(
		[]string{s.Etcd.Image, s.KubeAPI.Image, s.Kubelet.Image, s.Kubelet.InfraContainerImage, i.Alpine, i.NginxProxy, i.CertDownloader, i.KubernetesServicesSidecar},
		byProvider[settings.Network.Plugin], byProvider[settings.DNS.Provider], byProvider[settings.Monitoring.Provider], byProvider[settings.Ingress.Provider])
	if local := settings.DNS.Nodelocal; local != nil && local.IPAddress != "" {
		images = append(images, i.Nodelocal)
	}
	if settings.Version < "v1.25" { // later manifests have no FlexVolume driver
		images = append(images, map[string]string{"canal": i.CanalFlexVol, "calico": i.CalicoFlexVol}[settings.Network.Plugin])
	}
	// Snapshots use the tools of RKE's default version, whatever the cluster's.
	tableInUse.RLock()
	defer tableInUse.RUnlock()
	if snapshots, err := util.GetDefaultRKETools(i.Alpine); err == nil {
		images = append(images, snapshots)
	}
	if backend := settings.Ingress.DefaultBackend; backend != nil && *backend {
		images = append(images, i.IngressBackend)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(images))), func(image string) bool { return image == "" })
}
