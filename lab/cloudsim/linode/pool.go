package linode

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

const mostNodes = 100

var types = []string{"g6-standard-1", "g6-standard-2", "g6-standard-4", "g6-standard-6", "g6-standard-8", "g6-dedicated-2", "g6-dedicated-4", "g7-highmem-1"}

// PoolDetails are what a pool has in its Extra.
type PoolDetails struct {
	Tags []string
	// FirstMachine is the ID of the first node's Linode. The others count on from it.
	FirstMachine int
}

func detailsOf(pool *cloudsim.Pool) PoolDetails {
	details, _ := pool.Extra.(PoolDetails)
	return details
}

type autoscaler struct {
	Enabled bool `json:"enabled"`
	Min     int  `json:"min"`
	Max     int  `json:"max"`
}

type poolRequest struct {
	Label      string            `json:"label"`
	Type       string            `json:"type"`
	Count      *int              `json:"count"`
	Autoscaler *autoscaler       `json:"autoscaler"`
	Tags       []string          `json:"tags"`
	Labels     map[string]string `json:"labels"`
	Taints     []corev1.Taint    `json:"taints"`
}

func (in poolRequest) problem() reason {
	switch scale := in.Autoscaler; {
	case in.Count != nil && (*in.Count < 1 || *in.Count > mostNodes):
		return reason{"count", "Must be 1-100"}
	case scale != nil && (scale.Min < 1 || scale.Max < scale.Min || scale.Max > mostNodes):
		return reason{"autoscaler", "min and max must be 1-100"}
	case slices.ContainsFunc(in.Taints, cloudsim.BadEffect):
		return reason{"taints", "effect is not valid"}
	}
	return tagProblem(in.Tags)
}

func (in poolRequest) problemAsNew() reason {
	switch {
	case !slices.Contains(types, in.Type):
		return reason{"type", "A valid plan type by that ID was not found"}
	case in.Count == nil:
		return reason{"count", "count is required"}
	}
	return in.problem()
}

// applyTo keeps what the request leaves out.
func (in poolRequest) applyTo(pool *cloudsim.Pool) *cloudsim.Pool {
	pool.Name, pool.Nodes = cmp.Or(in.Label, pool.Name), *cmp.Or(in.Count, &pool.Nodes)
	if scale := in.Autoscaler; scale != nil {
		pool.Autoscale, pool.Min, pool.Max = scale.Enabled, scale.Min, scale.Max
	}
	if in.Tags != nil {
		pool.Extra = PoolDetails{in.Tags, detailsOf(pool).FirstMachine}
	}
	if in.Labels != nil {
		pool.Labels = in.Labels
	}
	if in.Taints != nil {
		pool.Taints = in.Taints
	}
	return pool
}

func (s server) newMachines() int { return s.NewID() * mostNodes }

// newPool does not mind a name that another pool has.
func (s server) newPool(c *cloudsim.Cluster, in poolRequest) *cloudsim.Pool {
	return in.applyTo(&cloudsim.Pool{Type: in.Type, Version: c.Version, Min: *in.Count, Max: *in.Count, Extra: PoolDetails{FirstMachine: s.newMachines()}})
}

// renderPool gives the first pools their machines at once, so that only the kubeconfig tells that the cluster is not up.
func renderPool(c *cloudsim.Cluster, pool *cloudsim.Pool) object {
	details, nodes := detailsOf(pool), []object{}
	for i := range pool.Nodes {
		node := object{"id": fmt.Sprintf("%d-%d", pool.ID, i), "instance_id": max(details.FirstMachine, 1) + i, "status": "ready"}
		if pool.State == cloudsim.Creating {
			if node["status"] = "not_ready"; c.State != cloudsim.Creating {
				node["instance_id"] = nil
			}
		}
		nodes = append(nodes, node)
	}
	return object{"id": pool.ID, "label": pool.Name, "type": pool.Type, "count": pool.Nodes, "nodes": nodes, "tags": details.Tags,
		"labels": pool.Labels, "taints": pool.Taints, "autoscaler": autoscaler{pool.Autoscale, pool.Min, pool.Max}}
}

func listPools(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var all []object
	for _, pool := range c.Pools {
		all = append(all, renderPool(c, pool))
	}
	replyPage(w, r, all)
}

func getPool(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) {
	ok(w, renderPool(c, pool))
}

func (s server) addPool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var in poolRequest
	if decode(w, r, &in) && valid(w, in.problemAsNew()) {
		ok(w, renderPool(c, c.AddPool(s.newPool(c, in))))
	}
}

func (s server) updatePool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) {
	var in poolRequest
	if decode(w, r, &in) && valid(w, in.problem()) {
		s.Writes++
		ok(w, renderPool(c, in.applyTo(pool)))
		c.SyncNodes()
	}
}

// recycle shows nothing until the machines are replaced.
func (s server) recycle(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) {
	c.UpdatePool(pool, func() { pool.Version, pool.Extra = c.Version, PoolDetails{detailsOf(pool).Tags, s.newMachines()} })
	ok(w, object{})
}

func (s server) deletePool(w http.ResponseWriter, _ *http.Request, c *cloudsim.Cluster, pool *cloudsim.Pool) {
	if len(c.Pools) == 1 {
		refuse(w, http.StatusBadRequest, reason{Reason: "A cluster must have at least one node pool"})
		return
	}
	s.Writes++
	c.Pools = slices.DeleteFunc(c.Pools, func(p *cloudsim.Pool) bool { return p == pool })
	c.SyncNodes()
	ok(w, object{})
}
