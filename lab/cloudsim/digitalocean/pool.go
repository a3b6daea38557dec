package digitalocean

import (
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

var sizes = []string{"s-1vcpu-2gb", "s-2vcpu-2gb", "s-2vcpu-4gb", "s-4vcpu-8gb", "s-8vcpu-16gb", "c-2", "c-4", "g-2vcpu-8gb", "m-2vcpu-16gb"}

type poolRequest struct {
	Name      string            `json:"name"`
	Size      string            `json:"size"`
	Count     *int              `json:"count"`
	AutoScale bool              `json:"auto_scale"`
	Min       int               `json:"min_nodes"`
	Max       int               `json:"max_nodes"`
	Tags      []string          `json:"tags"`
	Labels    map[string]string `json:"labels"`
	Taints    []corev1.Taint    `json:"taints"`
}

func (in poolRequest) problem() string {
	switch {
	case !validName.MatchString(in.Name):
		return "the node pool's name is invalid"
	case in.Count == nil || *in.Count < 0:
		return "the node pool's count is required"
	case in.AutoScale && (*in.Count < in.Min || *in.Count > in.Max):
		return "count must lie between min_nodes and max_nodes"
	case slices.ContainsFunc(in.Taints, cloudsim.BadEffect):
		return "invalid taint effect"
	}
	return ""
}

func (in poolRequest) problemAsNew(c *cloudsim.Cluster) string {
	switch {
	case !slices.Contains(sizes, in.Size):
		return "invalid droplet size"
	case c.PoolNamed(in.Name) != nil:
		return "a node pool with this name already exists"
	}
	return in.problem()
}

// applyTo keeps the labels and taints if the request leaves them out. The tags, which are the pool's Extra, it always replaces.
func (in poolRequest) applyTo(pool *cloudsim.Pool) *cloudsim.Pool {
	pool.Extra = in.Tags
	if pool.Name, pool.Autoscale, pool.Min, pool.Max = in.Name, in.AutoScale, 0, 0; in.AutoScale {
		pool.Min, pool.Max = in.Min, in.Max
	}
	if in.Count != nil {
		pool.Nodes = *in.Count
	}
	if in.Labels != nil {
		pool.Labels = in.Labels
	}
	if in.Taints != nil {
		pool.Taints = in.Taints
	}
	return pool
}

func renderPool(c *cloudsim.Cluster, pool *cloudsim.Pool) object {
	state, nodes := "provisioning", []object{}
	switch pool.State {
	case cloudsim.Ready:
		state = "running"
	case cloudsim.Deleting:
		state = "draining"
	}
	for i := range pool.Nodes {
		nodes = append(nodes, object{"name": fmt.Sprintf("%s-%d", pool.Name, i), "status": object{"state": state}})
	}
	tags, _ := pool.Extra.([]string)
	return object{"id": cloudsim.UUID(pool.ID), "name": pool.Name, "size": pool.Type, "count": pool.Nodes, "tags": append([]string{"k8s", "k8s:" + cloudsim.UUID(c.ID), "k8s:worker"}, tags...),
		"labels": pool.Labels, "taints": pool.Taints, "auto_scale": pool.Autoscale, "min_nodes": pool.Min, "max_nodes": pool.Max, "nodes": nodes}
}

func addPool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var in poolRequest
	if !decode(w, r, &in) {
		return
	}
	if problem := in.problemAsNew(c); problem != "" {
		invalid(w, problem)
		return
	}
	cloudsim.Reply(w, http.StatusCreated, object{"node_pool": renderPool(c, c.AddPool(in.applyTo(&cloudsim.Pool{Type: in.Size})))})
}

func poolOf(r *http.Request, c *cloudsim.Cluster) *cloudsim.Pool {
	return c.Pool(func(p *cloudsim.Pool) bool { return cloudsim.UUID(p.ID) == r.PathValue("pool") })
}

func getPool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	if pool := poolOf(r, c); pool != nil {
		cloudsim.Reply(w, http.StatusOK, object{"node_pool": renderPool(c, pool)})
	} else {
		notFound(w)
	}
}

// updatePool shows the new values at once. The nodes follow later.
func updatePool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var in poolRequest
	if !decode(w, r, &in) {
		return
	}
	switch pool, problem := poolOf(r, c), in.problem(); {
	case pool == nil || pool.State == cloudsim.Deleting:
		notFound(w)
	case problem != "":
		invalid(w, problem)
	default:
		c.UpdatePool(in.applyTo(pool), func() {})
		cloudsim.Reply(w, http.StatusAccepted, object{"node_pool": renderPool(c, pool)})
	}
}

func deletePool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	switch pool := poolOf(r, c); {
	case pool == nil || pool.State == cloudsim.Deleting:
		notFound(w)
	case len(c.Pools) == 1:
		invalid(w, "the last node pool cannot be deleted")
	default:
		c.DeletePool(pool)
		w.WriteHeader(http.StatusNoContent)
	}
}
