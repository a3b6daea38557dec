package oracle

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// A Pool is what OKE keeps of one beyond a cloudsim.Pool.
type Pool struct {
	Image          Image
	BootVolume     int
	Size           *Size
	Network        Network
	Tags, Metadata map[string]string
	Cycling        *Cycling
	// Launched counts all nodes that it has ever had.
	Launched int

	instances      []*instance
	needsAttention bool
}

// A Size is that of a flexible shape.
type Size struct {
	OCPUs     float64 `json:"ocpus"`
	Gigabytes float64 `json:"memoryInGBs"`
}

// A Network is a pool's nodeConfigDetails.
type Network struct {
	Nodes          *int     `json:"size"`
	SecurityGroups []string `json:"nsgIds"`
	Placements     []struct {
		Domain string `json:"availabilityDomain"`
		Subnet string `json:"subnetId"`
	} `json:"placementConfigs"`
	Pods struct {
		CNI            string   `json:"cniType"`
		Subnets        []string `json:"podSubnetIds,omitempty"`
		SecurityGroups []string `json:"podNsgIds,omitempty"`
	} `json:"nodePoolPodNetworkOptionDetails"`
}

// Cycling says whether an update replaces the nodes. It is kept for the next update.
type Cycling struct {
	Enabled bool   `json:"isNodeCyclingEnabled"`
	Surge   string `json:"maximumSurge,omitempty"`
}

// poolChange has what a create and an update share. What is missing stays as it is.
type poolChange struct {
	KubernetesVersion string
	InitialNodeLabels []struct{ Key, Value string }
	NodeSourceDetails *struct {
		SourceType, ImageID string
		BootVolumeSizeInGBs int
	}
	NodeConfigDetails          *Network
	NodeMetadata, FreeformTags map[string]string
	NodePoolCyclingDetails     *Cycling
}

// applyTo changes a pool, and then says whether OKE would have it so.
func (in poolChange) applyTo(c *cloudsim.Cluster, pool *cloudsim.Pool, p *Pool) *refusal {
	pool.Version, p.Cycling = cmp.Or(in.KubernetesVersion, pool.Version), cmp.Or(in.NodePoolCyclingDetails, p.Cycling)
	if in.InitialNodeLabels != nil {
		pool.Labels = map[string]string{}
		for _, label := range in.InitialNodeLabels {
			pool.Labels[label.Key] = label.Value
		}
	}
	if source := in.NodeSourceDetails; source != nil {
		all := images()
		i := slices.IndexFunc(all, func(image Image) bool { return image.ID() == source.ImageID })
		if i < 0 || source.SourceType != "IMAGE" {
			return invalidUnless(false, "nodeSourceDetails")
		}
		p.Image, p.BootVolume = all[i], source.BootVolumeSizeInGBs
	}
	if in.NodeConfigDetails != nil {
		pool.Nodes = *cmp.Or(in.NodeConfigDetails.Nodes, &pool.Nodes)
	}
	if in.NodeMetadata != nil {
		p.Metadata = in.NodeMetadata
	}
	if in.FreeformTags != nil {
		p.Tags = in.FreeformTags
	}
	readAsOthersDo(pool, p)
	own, clusters := slices.Index(versions, pool.Version), slices.Index(versions, c.Version)
	return cmp.Or(
		invalidUnless(own >= 0 && own <= clusters && minorOf(c.Version)-minorOf(pool.Version) <= 3, "kubernetesVersion"),
		invalidUnless(p.Image.Name != "", "nodeSourceDetails"),
		invalidUnless(p.Image.variant == shapes[pool.Type].variant, "nodeShape: Node shape and image are not compatible."),
		invalidUnless(cmp.Or(p.Image.kubernetes, pool.Version) == pool.Version, "nodeSourceDetails: The image has another Kubernetes version."),
		invalidUnless(p.Cycling == nil || !p.Cycling.Enabled || Settings(c).Type == enhanced, "nodePoolCyclingDetails: The cluster is not enhanced."),
		invalidUnless(pool.Nodes >= 0 && pool.Nodes <= 1000, "nodeConfigDetails.size"), checkTags(p.Tags))
}

func (n Network) check(r *http.Request, c *cloudsim.Cluster, shape string) *refusal {
	for _, placement := range n.Placements {
		if refused := cmp.Or(subnetsExist(placement.Subnet),
			invalidUnless(!slices.Contains(Settings(c).LoadBalancerSubnets, placement.Subnet), "subnetId: It is the load balancers'."),
			invalidUnless(hasShape(r, placement.Domain, shape), "nodeShape: Node shape is unavailable in subnet availability domain(s)."),
		); refused != nil {
			return refused
		}
	}
	return cmp.Or(invalidUnless(n.Nodes != nil && len(n.Placements) > 0, "nodeConfigDetails"),
		invalidUnless(n.Pods.CNI == Settings(c).CNI && (n.Pods.CNI == native) == (len(n.Pods.Subnets) > 0), "nodePoolPodNetworkOptionDetails"),
		subnetsExist(n.Pods.Subnets...), existing(slices.Concat(n.SecurityGroups, n.Pods.SecurityGroups), SecurityGroup))
}

func (s *Size) fits(of shape) bool {
	if s == nil || of.ocpus == 0 {
		return s == nil && of.ocpus == 0
	}
	return s.OCPUs >= 1 && s.OCPUs <= of.ocpus && s.Gigabytes >= s.OCPUs && s.Gigabytes <= 64*s.OCPUs
}

func (s *server) createPool(w http.ResponseWriter, r *http.Request) *refusal {
	var in struct {
		poolChange
		CompartmentID, ClusterID, Name, NodeShape string
		NodeShapeConfig                           *Size
	}
	if refused := decode(r, &in); refused != nil {
		return refused
	}
	c := s.clusterWithID(r, in.ClusterID)
	if c == nil || in.CompartmentID != Settings(c).Compartment {
		return notFound()
	}
	pool := &cloudsim.Pool{Name: in.Name, Type: in.NodeShape, Version: c.Version}
	p := &Pool{Size: in.NodeShapeConfig, Network: *cmp.Or(in.NodeConfigDetails, &Network{})}
	p.Network.Pods.CNI = cmp.Or(p.Network.Pods.CNI, flannel)
	if refused := cmp.Or(s.requireRest(c), invalidUnless(in.Name != "" && len(in.Name) <= 255, "name"),
		invalidUnless(p.Size.fits(shapes[pool.Type]), "nodeShapeConfig"), p.Network.check(r, c, pool.Type), in.applyTo(c, pool, p),
	); refused != nil {
		return refused
	}
	pool.Extra = p
	c.AddPool(pool)
	return s.accept(w, "NODEPOOL_CREATE", c, func() (bool, *refusal) { return pool.State != cloudsim.Creating, nil })
}

// PoolSettings returns those of a pool of this stand-in.
func PoolSettings(pool *cloudsim.Pool) *Pool { return pool.Extra.(*Pool) }

// renderSummary calls a pool ACTIVE while it is updated, so that only the work request tells.
func renderSummary(c *cloudsim.Cluster, pool *cloudsim.Pool) object {
	p, state, labels := PoolSettings(pool), states[pool.State], []object{}
	switch {
	case !slices.Contains(c.Pools, pool):
		state = "DELETED"
	case pool.State == cloudsim.Updating:
		state = "ACTIVE"
	case pool.State == cloudsim.Ready && p.needsAttention:
		state = "NEEDS_ATTENTION"
	}
	for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
		labels = append(labels, object{"key": key, "value": pool.Labels[key]})
	}
	network, source := p.Network, object{"sourceType": "IMAGE", "imageId": p.Image.ID()}
	if network.Nodes = &pool.Nodes; p.BootVolume != 0 {
		source["bootVolumeSizeInGBs"] = p.BootVolume
	}
	return object{"id": ocid("nodepool", pool.ID), "clusterId": ocid("cluster", c.ID), "compartmentId": Settings(c).Compartment,
		"name": pool.Name, "lifecycleState": state, "kubernetesVersion": pool.Version, "initialNodeLabels": labels,
		"nodeShape": pool.Type, "nodeShapeConfig": cmp.Or(p.Size, &Size{2, 30}), "nodeSource": p.Image.render(), "nodeSourceDetails": source,
		"nodeConfigDetails": network, "freeformTags": p.Tags, "nodePoolCyclingDetails": p.Cycling}
}

func renderPool(c *cloudsim.Cluster, pool *cloudsim.Pool) object {
	rendered := renderSummary(c, pool)
	rendered["nodeMetadata"], rendered["nodes"] = PoolSettings(pool).Metadata, renderNodes(c, pool)
	return rendered
}

// poolsOf has the deleted ones too.
func (s *server) poolsOf(c *cloudsim.Cluster) []*cloudsim.Pool {
	gone := slices.DeleteFunc(slices.Clone(s.gonePools[c]), func(pool *cloudsim.Pool) bool { return slices.Contains(c.Pools, pool) })
	return append(gone, c.Pools...)
}

func (s *server) listPools(w http.ResponseWriter, r *http.Request) *refusal {
	var all []object
	for _, c := range s.Clusters() {
		for _, pool := range s.poolsOf(c) {
			if isAsked(r, c) {
				all = append(all, renderSummary(c, pool))
			}
		}
	}
	return replyPage(w, r, all)
}

func (s *server) onPool(h func(http.ResponseWriter, *http.Request, *cloudsim.Cluster, *cloudsim.Pool) *refusal) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		for _, c := range s.Clusters() {
			for _, pool := range s.poolsOf(c) {
				if ocid("nodepool", pool.ID) != r.PathValue("id") || c.Location != region(r) {
					continue
				}
				refused := checkEtag(w, r, renderPool(c, pool))
				if refused == nil && r.Method != http.MethodGet {
					if refused = s.requireRest(c); pool.State == cloudsim.Deleting {
						refused = incorrectState("node pool")
					}
				}
				if refused != nil {
					return refused
				}
				return h(w, r, c, pool)
			}
		}
		return notFound()
	}
}

func (s *server) getPool(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) *refusal {
	return ok(w, renderPool(c, pool))
}

// updatePool leaves the running nodes as they are, unless it is to cycle them.
func (s *server) updatePool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) *refusal {
	var in poolChange
	if refused := decode(r, &in); refused != nil {
		return refused
	}
	p := PoolSettings(pool)
	if refused := in.applyTo(c, new(*pool), new(*p)); refused != nil {
		return refused
	}
	return s.start(w, "NODEPOOL_UPDATE", c, func(f func()) { c.UpdatePool(pool, f) }, func() *refusal {
		_ = in.applyTo(c, pool, p) // it was tried on a copy
		cycles, running := p.Cycling != nil && p.Cycling.Enabled, p.running()
		return terminate(c, p, func(i *instance) bool { return cycles && !i.isLike(pool) || slices.Index(running, i) >= pool.Nodes })
	})
}

func (s *server) deletePool(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) *refusal {
	s.gonePools[c] = append(s.gonePools[c], pool)
	c.DeletePool(pool)
	return s.accept(w, "NODEPOOL_DELETE", c, func() (bool, *refusal) { return !slices.Contains(c.Pools, pool), nil })
}

// deleteNode shrinks the pool, unless it is told not to.
func (s *server) deleteNode(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) *refusal {
	p, id, shrinks := PoolSettings(pool), r.PathValue("node"), r.FormValue("isDecrementSize") != "false"
	isAsked := func(i *instance) bool { return i.ProviderID == id }
	if !slices.ContainsFunc(p.running(), isAsked) {
		return notFound()
	}
	return s.start(w, "NODEPOOL_UPDATE", c, func(f func()) { c.UpdatePool(pool, f) }, func() *refusal {
		if shrinks {
			pool.Nodes--
		}
		return terminate(c, p, isAsked)
	})
}
