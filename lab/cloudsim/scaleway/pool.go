package scaleway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

var (
	// machines are those with enough memory, as the API spells them.
	machines   = []string{"dev1_m", "dev1_l", "dev1_xl", "play2_nano", "gp1_xs", "pro2_xxs", "pro2_xs", "pop2_2c_8g", "basic2_a2c_4g", "basic2_a2c_8g"}
	poolStates = map[cloudsim.State]string{cloudsim.Creating: "scaling", cloudsim.Ready: "ready",
		cloudsim.Updating: "scaling", cloudsim.Deleting: "deleting", cloudsim.Failed: "warning"}
)

type poolRequest struct {
	Name        string            `json:"name"`
	Type        string            `json:"node_type"`
	Zone        string            `json:"zone"`
	Version     string            `json:"version"`
	Autoscaling *bool             `json:"autoscaling"`
	Size        *int              `json:"size"`
	Min         *int              `json:"min_size"`
	Max         *int              `json:"max_size"`
	Labels      map[string]string `json:"labels"`
	Taints      []corev1.Taint    `json:"taints"`
}

// sized is pool with the numbers that the request has.
func (in poolRequest) sized(pool cloudsim.Pool) *cloudsim.Pool {
	pool.Autoscale, pool.Nodes = *cmp.Or(in.Autoscaling, &pool.Autoscale), *cmp.Or(in.Size, &pool.Nodes)
	pool.Min, pool.Max = *cmp.Or(in.Min, &pool.Min), *cmp.Or(in.Max, &pool.Max)
	return &pool
}

func sizeFault(pool *cloudsim.Pool) string {
	return faultUnless(!pool.Autoscale || pool.Min <= pool.Nodes && pool.Nodes <= pool.Max, "size")
}

// build keeps the zone in the pool's Extra.
func (in poolRequest) build(c *cloudsim.Cluster) *cloudsim.Pool {
	return in.sized(cloudsim.Pool{Name: in.Name, Type: strings.ToLower(strings.ReplaceAll(in.Type, "-", "_")), Version: c.Version,
		Max: *cmp.Or(in.Size, new(0)), Labels: in.Labels, Taints: in.Taints, Extra: cmp.Or(in.Zone, c.Location+"-1")})
}

func (in poolRequest) fault(c *cloudsim.Cluster) string {
	pool := in.build(c)
	return cmp.Or(faultUnless(in.Name != "" && c.PoolNamed(in.Name) == nil, "name"),
		faultUnless(slices.Contains(machines, pool.Type), "node_type"),
		faultUnless(in.Zone == "" || strings.HasPrefix(in.Zone, c.Location+"-"), "zone"), sizeFault(pool))
}

func renderPool(c *cloudsim.Cluster, pool *cloudsim.Pool) object {
	rendered := object{"id": cloudsim.UUID(pool.ID), "cluster_id": cloudsim.UUID(c.ID), "region": c.Location, "zone": pool.Extra, "name": pool.Name,
		"status": poolStates[pool.State], "version": pool.Version, "node_type": pool.Type, "labels": pool.Labels, "taints": pool.Taints,
		"autoscaling": pool.Autoscale, "size": pool.Nodes, "min_size": pool.Min, "max_size": pool.Max}
	if pool.State == cloudsim.Failed {
		rendered["error_message"] = "quota exceeded for this Instance type"
	}
	return rendered
}

func listPools(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var all []object
	for _, pool := range c.Pools {
		all = append(all, renderPool(c, pool))
	}
	replyPage(w, r, "pools", all)
}

func addPool(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
	var in poolRequest
	if decode(w, r, &in) && valid(w, in.fault(c)) {
		ok(w, renderPool(c, c.AddPool(in.build(c))))
	}
}

// A poolChange is made only to a pool at rest. It returns the argument at fault, or "".
type poolChange func(in poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string

func (s *server) onPool(change poolChange) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked := func(p *cloudsim.Pool) bool { return cloudsim.UUID(p.ID) == r.PathValue("id") }
		c := s.Find(func(c *cloudsim.Cluster) bool { return c.Location == r.PathValue("region") && c.Pool(asked) != nil })
		if c == nil {
			notFound(w, "k8s_pool", r.PathValue("id"))
			return
		}
		var in poolRequest
		switch pool := c.Pool(asked); {
		case c.State != cloudsim.Ready:
			busy(w, "k8s_cluster", c.ID, states[c.State])
		case pool.State != cloudsim.Ready && pool.State != cloudsim.Failed:
			busy(w, "k8s_pool", pool.ID, poolStates[pool.State])
		case (r.Method == http.MethodDelete || decode(w, r, &in)) && valid(w, change(in, c, pool)):
			ok(w, renderPool(c, pool))
		}
	}
}

func resize(in poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string {
	sized := in.sized(*pool)
	if fault := sizeFault(sized); fault != "" {
		return fault
	}
	*pool = *sized
	c.UpdatePool(pool, func() {})
	return ""
}

func (s *server) setLabels(in poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string {
	s.Writes++
	pool.Labels = in.Labels
	c.SyncNodes()
	return ""
}

func (s *server) setTaints(in poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string {
	s.Writes++
	pool.Taints = in.Taints
	c.SyncNodes()
	return ""
}

func upgradePool(in poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string {
	if in.Version != c.Version {
		return "version"
	}
	c.UpdatePool(pool, func() { pool.Version = in.Version })
	return ""
}

func deletePool(_ poolRequest, c *cloudsim.Cluster, pool *cloudsim.Pool) string {
	c.DeletePool(pool)
	return ""
}
