package oracle

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

const (
	basic, enhanced = "BASIC_CLUSTER", "ENHANCED_CLUSTER"
	flannel, native = "FLANNEL_OVERLAY", "OCI_VCN_IP_NATIVE"
)

var states = map[cloudsim.State]string{cloudsim.Creating: "CREATING", cloudsim.Ready: "ACTIVE",
	cloudsim.Updating: "UPDATING", cloudsim.Deleting: "DELETING", cloudsim.Failed: "FAILED"}

// A Cluster is what OKE keeps of one beyond a cloudsim.Cluster, and the faults that a test may give it.
type Cluster struct {
	Compartment, Type, CNI string
	Endpoint               Endpoint
	LoadBalancerSubnets    []string
	// Undrainable fails each change that removes a node, as a disruption budget can.
	Undrainable bool
	// BadImage keeps each new node from becoming Ready.
	BadImage bool
}

// An Endpoint is where the cluster's API is.
type Endpoint struct {
	Subnet         string   `json:"subnetId"`
	SecurityGroups []string `json:"nsgIds"`
	Public         bool     `json:"isPublicIpEnabled"`
}

// Settings returns those of a cluster of this stand-in.
func Settings(c *cloudsim.Cluster) *Cluster { return c.Extra.(*Cluster) }

// isAsked applies the filters that all lists share.
func isAsked(r *http.Request, c *cloudsim.Cluster) bool {
	id := ocid("cluster", c.ID)
	return c.Location == region(r) && Settings(c).Compartment == r.FormValue("compartmentId") && cmp.Or(r.FormValue("clusterId"), id) == id
}

func (s *server) isGone(c *cloudsim.Cluster) bool { return !slices.Contains(s.Clusters(), c) }

// withGone adds the deleted clusters to a list.
func (s *server) withGone(live []*cloudsim.Cluster) []*cloudsim.Cluster {
	return append(slices.DeleteFunc(slices.Clone(s.goneClusters), func(c *cloudsim.Cluster) bool { return !s.isGone(c) }), live...)
}

func (s *server) renderCluster(c *cloudsim.Cluster) object {
	settings, endpoints := Settings(c), object{}
	if c.State == cloudsim.Ready || c.State == cloudsim.Updating {
		if endpoints["privateEndpoint"] = "10.0.0.2:6443"; settings.Endpoint.Public {
			endpoints["publicEndpoint"] = "198.19.0.2:6443"
		}
	}
	rendered := object{"id": ocid("cluster", c.ID), "name": c.Name, "compartmentId": settings.Compartment, "vcnId": VCN,
		"kubernetesVersion": c.Version, "availableKubernetesUpgrades": upgradesFrom(c.Version), "type": settings.Type,
		"lifecycleState": states[c.State], "freeformTags": cloudsim.TagMap(c.Tags), "endpointConfig": settings.Endpoint, "endpoints": endpoints,
		"definedTags":              object{"Oracle-Tags": object{"CreatedBy": "admin"}},
		"options":                  object{"serviceLbSubnetIds": settings.LoadBalancerSubnets},
		"clusterPodNetworkOptions": []object{{"cniType": settings.CNI}}}
	if s.isGone(c) {
		rendered["lifecycleState"] = "DELETED"
	}
	return rendered
}

// listClusters matches any part of a name, since the specification does not promise more.
func (s *server) listClusters(w http.ResponseWriter, r *http.Request) *refusal {
	var all []object
	for _, c := range s.withGone(s.Listed()) {
		if isAsked(r, c) && strings.Contains(c.Name, r.FormValue("name")) {
			all = append(all, s.renderCluster(c))
		}
	}
	return replyPage(w, r, all)
}

// createCluster lets names repeat.
func (s *server) createCluster(w http.ResponseWriter, r *http.Request) *refusal {
	var in struct {
		Name, CompartmentID, VcnID, KubernetesVersion, Type string
		FreeformTags                                        map[string]string
		EndpointConfig                                      Endpoint
		Options                                             struct{ ServiceLbSubnetIDs []string }
		ClusterPodNetworkOptions                            []struct{ CniType string }
	}
	if refused := decode(r, &in); refused != nil {
		return refused
	}
	settings := &Cluster{Compartment: in.CompartmentID, Type: cmp.Or(in.Type, basic), CNI: flannel, Endpoint: in.EndpointConfig,
		LoadBalancerSubnets: in.Options.ServiceLbSubnetIDs}
	for _, option := range in.ClusterPodNetworkOptions {
		settings.CNI = option.CniType
	}
	if !isCompartment(in.CompartmentID) {
		return notFound()
	}
	if refused := cmp.Or(
		invalidUnless(in.Name != "" && len(in.Name) <= 255, "name"),
		invalidUnless(slices.Contains(versions, in.KubernetesVersion), "kubernetesVersion"),
		invalidUnless(settings.Type == basic || settings.Type == enhanced, "type"),
		invalidUnless(len(in.ClusterPodNetworkOptions) <= 1 && (settings.CNI == flannel || settings.CNI == native), "clusterPodNetworkOptions"),
		existing([]string{in.VcnID}, VCN), subnetsExist(settings.Endpoint.Subnet), subnetsExist(settings.LoadBalancerSubnets...),
		existing(settings.Endpoint.SecurityGroups, SecurityGroup), checkTags(in.FreeformTags),
	); refused != nil {
		return refused
	}
	c := s.Create(&cloudsim.Cluster{Name: in.Name, Location: region(r), Version: in.KubernetesVersion, Tags: cloudsim.TagList(in.FreeformTags), Extra: settings})
	return s.accept(w, "CLUSTER_CREATE", c, func() (bool, *refusal) {
		if c.State == cloudsim.Failed {
			return true, &refusal{code: "LimitExceeded", message: "The limit of public IP addresses has been exceeded."}
		}
		return c.State != cloudsim.Creating, nil
	})
}

func etagOf(rendered object) string {
	text, _ := json.Marshal(rendered) // it holds nothing that JSON lacks
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// checkEtag sets the header on a read, and holds any other request to its if-match.
func checkEtag(w http.ResponseWriter, r *http.Request, rendered object) *refusal {
	if r.Method == http.MethodGet {
		w.Header().Set("etag", etagOf(rendered))
	} else if wanted := r.Header.Get("if-match"); wanted != "" && wanted != etagOf(rendered) {
		return &refusal{http.StatusPreconditionFailed, "NoEtagMatch", "The resource has been modified."}
	}
	return nil
}

func (s *server) clusterWithID(r *http.Request, id string) *cloudsim.Cluster {
	for _, c := range s.withGone(s.Clusters()) {
		if ocid("cluster", c.ID) == id && c.Location == region(r) {
			return c
		}
	}
	return nil
}

func (s *server) onCluster(h func(http.ResponseWriter, *http.Request, *cloudsim.Cluster) *refusal) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		c := s.clusterWithID(r, r.PathValue("id"))
		if c == nil {
			return notFound()
		}
		if refused := checkEtag(w, r, s.renderCluster(c)); refused != nil {
			return refused
		}
		return h(w, r, c)
	}
}

func (s *server) getCluster(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster) *refusal {
	return ok(w, s.renderCluster(c))
}

func (s *server) requireRest(c *cloudsim.Cluster) *refusal {
	if c.State != cloudsim.Ready || s.isWorkingOn(c) {
		return incorrectState("cluster")
	}
	return nil
}

func (s *server) updateCluster(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) *refusal {
	var in struct {
		KubernetesVersion, Type string
		FreeformTags            map[string]string
	}
	if refused := cmp.Or(decode(r, &in), s.requireRest(c)); refused != nil {
		return refused
	}
	settings := Settings(c)
	if refused := cmp.Or(
		invalidUnless(in.KubernetesVersion == "" || slices.Contains(upgradesFrom(c.Version), in.KubernetesVersion), "kubernetesVersion"),
		invalidUnless(slices.Contains([]string{"", settings.Type, enhanced}, in.Type), "type"), checkTags(in.FreeformTags),
	); refused != nil {
		return refused
	}
	schedule := s.Aside // only an upgrade shows in the cluster's state
	if in.KubernetesVersion != "" {
		schedule = c.Update
	}
	return s.start(w, "CLUSTER_UPDATE", c, schedule, func() *refusal {
		if c.Version, settings.Type = cmp.Or(in.KubernetesVersion, c.Version), cmp.Or(in.Type, settings.Type); in.FreeformTags != nil {
			c.Tags = cloudsim.TagList(in.FreeformTags)
		}
		return nil
	})
}

// updateEndpoint resets what the request leaves out.
func (s *server) updateEndpoint(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) *refusal {
	var in Endpoint
	if refused := decode(r, &in); refused != nil {
		return refused
	}
	if refused := cmp.Or(s.requireRest(c), invalidUnless(in.Subnet == "", "subnetId"), existing(in.SecurityGroups, SecurityGroup)); refused != nil {
		return refused
	}
	return s.start(w, "CLUSTER_UPDATE", c, s.Aside, func() *refusal {
		endpoint := &Settings(c).Endpoint
		endpoint.SecurityGroups, endpoint.Public = in.SecurityGroups, in.Public
		return nil
	})
}

func (s *server) deleteCluster(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster) *refusal {
	if c.State == cloudsim.Deleting || s.isWorkingOn(c) {
		return incorrectState("cluster")
	}
	s.goneClusters = append(s.goneClusters, c)
	c.Delete()
	return s.accept(w, "CLUSTER_DELETE", c, func() (bool, *refusal) { return s.isGone(c), nil })
}

// kubeconfig holds no credentials: it runs the oci command. Both endpoints lead to the same server.
func kubeconfig(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) *refusal {
	var in struct{ TokenVersion, Endpoint string }
	if refused := decode(r, &in); refused != nil {
		return refused
	}
	if c.State != cloudsim.Ready && c.State != cloudsim.Updating {
		return incorrectState("cluster")
	}
	hasEndpoint := in.Endpoint == "PRIVATE_ENDPOINT" || Settings(c).Endpoint.Public && (in.Endpoint == "" || in.Endpoint == "PUBLIC_ENDPOINT")
	if refused := cmp.Or(invalidUnless(cmp.Or(in.TokenVersion, "2.0.0") == "2.0.0", "tokenVersion"), invalidUnless(hasEndpoint, "endpoint")); refused != nil {
		return refused
	}
	text, _ := clientcmd.Write(clientcmdapi.Config{ // it fails for no value of these types
		Clusters: map[string]*clientcmdapi.Cluster{"cluster": {Server: c.URL(), CertificateAuthorityData: c.CA()}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"user": {Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1",
			Command: "oci", Args: []string{"ce", "cluster", "generate-token", "--cluster-id", ocid("cluster", c.ID), "--region", c.Location}}}},
		Contexts:       map[string]*clientcmdapi.Context{"context": {Cluster: "cluster", AuthInfo: "user"}},
		CurrentContext: "context",
	})
	w.Header().Set("Content-Type", "application/x-yaml")
	_, _ = w.Write(text)
	return nil
}
