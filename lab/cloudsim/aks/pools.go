package aks

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

type agentPool struct {
	Name       string     `json:"name"`
	Properties Properties `json:"properties"`
}

func isSystem(pool *cloudsim.Pool) bool {
	return field[string](pool.Extra.(Properties), "mode") == "System"
}

func describePool(pool *cloudsim.Pool) Properties {
	p := maps.Clone(pool.Extra.(Properties))
	var taints []string
	for _, taint := range pool.Taints {
		taints = append(taints, taint.Key+"="+taint.Value+":"+string(taint.Effect))
	}
	p.set("count", pool.Nodes)
	p.set("nodeLabels", pool.Labels)
	p.set("nodeTaints", taints)
	p.set("orchestratorVersion", pool.Version)
	p.set("currentOrchestratorVersion", pool.Version)
	p.set("provisioningState", stateName(pool.State))
	p.set("eTag", p.newETag())
	return p
}

func readPool(name string, p Properties, clusterVersion string) (*cloudsim.Pool, *answer) {
	if p == nil || !regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`).MatchString(name) {
		return nil, invalid("Agent Pool '%s' has an invalid name, or no properties", name)
	}
	if delete(p, "name"); p["count"] == nil {
		p.set("count", 1)
	}
	p.set("osDiskSizeGB", cmp.Or(field[int](p, "osDiskSizeGB"), 128))
	pool := &cloudsim.Pool{Name: name, Type: field[string](p, "vmSize"), Version: cmp.Or(field[string](p, "orchestratorVersion"), clusterVersion), Extra: p,
		Nodes: field[int](p, "count"), Autoscale: field[bool](p, "enableAutoScaling"), Min: field[int](p, "minCount"), Max: field[int](p, "maxCount"),
		Labels: field[map[string]string](p, "nodeLabels")}
	for _, text := range field[[]string](p, "nodeTaints") {
		parts := regexp.MustCompile(`^([^=:]+)=([^=:]*):(NoSchedule|PreferNoSchedule|NoExecute)$`).FindStringSubmatch(text)
		if parts == nil {
			return nil, invalid("The taint %s is invalid", text)
		}
		pool.Taints = append(pool.Taints, corev1.Taint{Key: parts[1], Value: parts[2], Effect: corev1.TaintEffect(parts[3])})
	}
	switch {
	case !strings.HasPrefix(strings.ToLower(pool.Type), "standard_"):
		return nil, invalid("The VM size %s is not allowed", pool.Type)
	case minorIndex(pool.Version) < 0 || minorIndex(pool.Version) > minorIndex(clusterVersion):
		return nil, invalid("Node pool version %s and control plane version %s are incompatible", pool.Version, clusterVersion)
	case pool.Autoscale && (pool.Nodes < pool.Min || pool.Nodes > pool.Max), pool.Nodes > 1000:
		return nil, invalid("The count of pool %s is out of its range", name)
	case !pool.Autoscale && pool.Min+pool.Max > 0:
		return nil, invalid("minCount and maxCount of pool %s must be null without autoscaling", name)
	case isSystem(pool):
		return pool, checkSystem(pool)
	}
	return pool, nil
}

// checkSystem holds to what Microsoft documents, though the real service has been seen to take less.
func checkSystem(pool *cloudsim.Pool) *answer {
	if pool.Nodes < 2 || regexp.MustCompile(`^(?i)standard_(b|[a-z]+[12][a-z_])`).MatchString(pool.Type) {
		return &answer{http.StatusBadRequest, problem{"SystemPoolSkuTooLow", "A system pool needs 2 nodes of 4 vCPUs, outside the B series"}}
	}
	for _, taint := range pool.Taints {
		if taint.Key != "CriticalAddonsOnly" && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return &answer{http.StatusBadRequest, problem{"SystemPoolHasRestrictedTaint", "Placing custom taints on system pool is not supported"}}
		}
	}
	return nil
}

func replacePool(pool, next *cloudsim.Pool) {
	next.ID, next.State = pool.ID, pool.State
	*pool = *next
}

func getPool(r *http.Request, c *cloudsim.Cluster) *answer {
	if pool := c.PoolNamed(r.PathValue("pool")); pool != nil {
		return ok(agentPool{pool.Name, describePool(pool)})
	}
	return &answer{http.StatusNotFound, problem{"NotFound", "Could not find the agentpool"}}
}

func putPool(r *http.Request, c *cloudsim.Cluster) *answer {
	var order agentPool
	if !cloudsim.Decodes(r, &order) {
		return invalid("The request is no JSON")
	}
	old, eTag := c.PoolNamed(r.PathValue("pool")), ""
	if old != nil {
		eTag = field[string](describePool(old), "eTag")
	}
	next, refused := readPool(r.PathValue("pool"), order.Properties, c.Version)
	switch refused = cmp.Or(refused, precondition(r, eTag), busy(c)); {
	case refused != nil:
		return refused
	case (c.Pools[0].Extra.(Properties)["vnetSubnetID"] == nil) != (order.Properties["vnetSubnetID"] == nil):
		return invalid("All or none of the agent pools must name a subnet")
	case old == nil:
		return &answer{http.StatusCreated, agentPool{next.Name, describePool(c.AddPool(next))}}
	case !strings.EqualFold(old.Type, next.Type):
		return &answer{http.StatusBadRequest, problem{"PropertyChangeNotAllowed", "Changing property 'vmSize' is not allowed."}}
	}
	c.UpdatePool(old, func() { replacePool(old, next) })
	return getPool(r, c)
}

func deletePool(r *http.Request, c *cloudsim.Cluster) *answer {
	pool := c.PoolNamed(r.PathValue("pool"))
	switch {
	case pool == nil:
		return &answer{status: http.StatusNoContent}
	case c.Busy():
		return busy(c)
	case c.Pool(func(other *cloudsim.Pool) bool { return other != pool && isSystem(other) }) == nil:
		return &answer{http.StatusBadRequest, problem{"OperationNotAllowed", "There has to be at least one system agent pool."}}
	}
	c.DeletePool(pool)
	return &answer{status: http.StatusAccepted}
}
