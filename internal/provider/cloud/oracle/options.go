package oracle

import (
	"slices"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// Options are the settings under the key oracle.
type Options struct {
	VCN                 string   `yaml:"vcn" doc:"The OCID of an existing virtual cloud network. Required."`
	APISubnet           string   `yaml:"api_subnet" doc:"The OCID of the regional subnet for the Kubernetes API. Required."`
	NodeSubnet          string   `yaml:"node_subnet" doc:"The OCID of the subnet for the nodes of new pools. Required."`
	LoadBalancerSubnet  string   `yaml:"load_balancer_subnet" doc:"The OCID of the regional subnet for the load balancers of Services. Default: none."`
	PodSubnet           string   `yaml:"pod_subnet" doc:"The OCID of a subnet that gives pods their addresses. Default: none, and pods use Flannel."`
	APISecurityGroups   []string `yaml:"api_security_groups" doc:"The OCIDs of the API's network security groups."`
	NodeSecurityGroups  []string `yaml:"node_security_groups" doc:"The OCIDs of the network security groups for the nodes and pods of new pools."`
	PrivateAPI          *bool    `yaml:"private_api" doc:"Gives the API no public address. Default: false."`
	Type                string   `yaml:"type" enum:"basic,enhanced" doc:"An enhanced cluster is billed, and adds a node before it replaces one. Default: basic."`
	AvailabilityDomains []int    `yaml:"availability_domains" doc:"The numbers, from 1 to 3, of those that new pools use. Default: all that offer the pool's shape."`
}

const (
	typeKey         = "type"
	basic, enhanced = "basic", "enhanced"
)

func (o Options) clusterType() oke.ClusterTypeEnum {
	if o.Type == enhanced {
		return oke.ClusterTypeEnhancedCluster
	}
	return oke.ClusterTypeBasicCluster
}

func isEnhanced(cluster oke.Cluster) bool { return cluster.Type == oke.ClusterTypeEnhancedCluster }

// hasNativePods reports whether pods take their addresses from a subnet.
func hasNativePods(cluster oke.Cluster) bool {
	return slices.ContainsFunc(cluster.ClusterPodNetworkOptions, func(option oke.ClusterPodNetworkOptionDetails) bool {
		_, native := option.(oke.OciVcnIpNativeClusterPodNetworkOptionDetails)
		return native
	})
}

func (o Options) drift(live oke.Cluster) []cloud.Drift {
	settings := []cloud.Drift{
		{Key: "vcn", Have: value(live.VcnId), Want: o.VCN, Fixed: true},
		{Key: "load_balancer_subnet", Have: cloud.Listed(value(live.Options).ServiceLbSubnetIds), Want: o.LoadBalancerSubnet, Fixed: true},
		{Key: typeKey, Have: basic, Want: o.Type},
	}
	if isEnhanced(live) {
		settings[2].Have, settings[2].Fixed = enhanced, true
	}
	if !hasNativePods(live) {
		settings = append(settings, cloud.Drift{Key: "pod_subnet", Want: o.PodSubnet, Fixed: true})
	}
	// The endpoint of a cluster from before 2021 is outside the VCN, and has no settings.
	if endpoint := live.EndpointConfig; endpoint != nil {
		settings = append(settings,
			cloud.Drift{Key: "api_subnet", Have: value(endpoint.SubnetId), Want: o.APISubnet, Fixed: true},
			cloud.Drift{Key: "api_security_groups", Have: cloud.Listed(endpoint.NsgIds), Want: cloud.Listed(o.APISecurityGroups)},
			cloud.Switch("private_api", !value(endpoint.IsPublicIpEnabled), o.PrivateAPI))
	}
	return cloud.Differing(settings...)
}

// endpointOver sends back what the file leaves out, since a field that is missing may be reset.
func (o Options) endpointOver(live oke.ClusterEndpointConfig) oke.UpdateClusterEndpointConfigDetails {
	change := oke.UpdateClusterEndpointConfigDetails{
		NsgIds: live.NsgIds, IsPublicIpEnabled: live.IsPublicIpEnabled, SecurityAttributes: live.SecurityAttributes}
	if len(o.APISecurityGroups) > 0 {
		change.NsgIds = cloud.SortedSet(o.APISecurityGroups)
	}
	if o.PrivateAPI != nil {
		change.IsPublicIpEnabled = new(!*o.PrivateAPI)
	}
	return change
}
