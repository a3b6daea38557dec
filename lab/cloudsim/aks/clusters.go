package aks

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// Properties are those of a cluster or pool, as JSON. A PUT replaces them all, so what it leaves out is lost.
type Properties map[string]json.RawMessage

// Settings are a cluster's Extra. A pool's is its Properties.
type Settings struct {
	Group, Tier string
	Properties  Properties
}

func settingsOf(c *cloudsim.Cluster) Settings { return c.Extra.(Settings) }

func (s Settings) entraOnly() bool { return field[bool](s.Properties, "disableLocalAccounts") }

// field is zero for what is absent or of another type.
func field[T any](p Properties, key string) (value T) {
	_ = json.Unmarshal(p[key], &value)
	return value
}

func (p Properties) set(key string, value any) { p[key], _ = json.Marshal(value) }

// newETag drops the eTag that a client sent back, and returns one that changes with the content.
func (p Properties) newETag() string {
	delete(p, "eTag")
	text, _ := json.Marshal(p)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

type cluster struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Location string            `json:"location"`
	ETag     string            `json:"eTag"`
	Tags     map[string]string `json:"tags"`
	SKU      struct {
		Name string `json:"name"`
		Tier string `json:"tier"`
	} `json:"sku"`
	Identity struct {
		Type string `json:"type"`
	} `json:"identity"`
	Properties Properties `json:"properties"`
}

// patches are the versions that the free tier gets, by minor.
func patches() [][]string {
	return [][]string{{"1.31.9", "1.31.10"}, {"1.32.5", "1.32.6"}, {"1.33.1", "1.33.2"}}
}

func minorIndex(version string) int {
	return slices.IndexFunc(patches(), func(minor []string) bool { return slices.Contains(minor, version) })
}

func versions(*http.Request) *answer {
	type minor struct {
		Version      string              `json:"version"`
		Preview      bool                `json:"isPreview"`
		Capabilities map[string][]string `json:"capabilities"`
		Patches      map[string]struct{} `json:"patchVersions"`
	}
	all := []minor{
		{"1.30", false, map[string][]string{"supportPlan": {"AKSLongTermSupport"}}, map[string]struct{}{"1.30.100": {}}},
		{"1.34", true, map[string][]string{"supportPlan": {"KubernetesOfficial"}}, map[string]struct{}{"1.34.0": {}}},
	}
	for _, p := range patches() {
		all = append(all, minor{p[0][:4], false, map[string][]string{"supportPlan": {"KubernetesOfficial", "AKSLongTermSupport"}}, map[string]struct{}{p[0]: {}, p[1]: {}}})
	}
	return ok(map[string][]minor{"values": all})
}

func (s *server) cluster(r *http.Request) *cloudsim.Cluster {
	return s.Find(func(c *cloudsim.Cluster) bool {
		return strings.EqualFold(c.Name, r.PathValue("name")) && settingsOf(c).Group == r.PathValue("group")
	})
}

func (s *server) onCluster(next func(*http.Request, *cloudsim.Cluster) *answer) handler {
	return s.onGroup(func(r *http.Request, _ *group) *answer {
		if c := s.cluster(r); c != nil {
			return next(r, c)
		}
		return refuse(http.StatusNotFound, "ResourceNotFound", "The Resource '%s/%s' was not found.", clusterType, r.PathValue("name"))
	})
}

func describe(c *cloudsim.Cluster) cluster {
	settings := settingsOf(c)
	d := cluster{Name: c.Name, Location: c.Location, Tags: cloudsim.TagMap(c.Tags), Properties: maps.Clone(settings.Properties),
		ID: "/subscriptions/" + Subscription + "/resourcegroups/" + settings.Group + "/providers/" + clusterType + "/" + c.Name}
	d.SKU.Name, d.SKU.Tier, d.Identity.Type = "Base", settings.Tier, "SystemAssigned"
	var profiles []Properties
	for _, pool := range c.Pools {
		profile := describePool(pool)
		profile.set("name", pool.Name)
		profiles = append(profiles, profile)
	}
	d.Properties.set("agentPoolProfiles", profiles)
	d.Properties.set("resourceUID", fmt.Sprintf("%024x", c.ID))
	d.Properties.set("kubernetesVersion", c.Version)
	d.Properties.set("currentKubernetesVersion", c.Version)
	d.Properties.set("provisioningState", stateName(c.State))
	if c.State == cloudsim.Failed {
		d.Properties.set("status", map[string]problem{"provisioningError": {"QuotaExceeded", "The quota of regional cores is used up."}})
	}
	d.ETag = d.Properties.newETag()
	return d
}

func getCluster(_ *http.Request, c *cloudsim.Cluster) *answer { return ok(describe(c)) }

func (s *server) listClusters(r *http.Request) *answer {
	var all []cluster
	for _, c := range s.Listed() {
		all = append(all, describe(c))
	}
	return page(r, all)
}

func (s *server) putCluster(r *http.Request, g *group) *answer {
	var order cluster
	if !cloudsim.Decodes(r, &order) || order.Location == "" || order.Identity.Type == "" || !regexp.MustCompile(`^[a-z0-9]([\w-]{0,61}[a-z0-9])?$`).MatchString(r.PathValue("name")) {
		return invalid("A cluster needs a valid name, a location and an identity")
	}
	next := &cloudsim.Cluster{Name: r.PathValue("name"), Location: order.Location, Version: cmp.Or(field[string](order.Properties, "kubernetesVersion"), "1.32.6"),
		Extra: Settings{g.Name, cmp.Or(order.SKU.Tier, "Free"), order.Properties}}
	if refused := fill(next, order); refused != nil {
		return refused
	}
	if old := s.cluster(r); old != nil {
		return replaceCluster(r, old, next)
	}
	if refused := precondition(r, ""); refused != nil {
		return refused
	}
	return &answer{http.StatusCreated, describe(s.Create(next))}
}

// fill checks an order, and gives the cluster its tags and pools.
func fill(c *cloudsim.Cluster, order cluster) (refused *answer) {
	switch nodeGroup := cmp.Or(field[string](order.Properties, "nodeResourceGroup"), "MC_"+settingsOf(c).Group+"_"+c.Name+"_"+c.Location); {
	case len(nodeGroup) > 80:
		return invalid("The length of the node resource group name is too long")
	case !regexp.MustCompile(`^(?i)[a-z0-9]([a-z0-9-]{0,52}[a-z0-9])?$`).MatchString(field[string](order.Properties, "dnsPrefix")):
		return invalid("The value of parameter dnsPrefix is invalid")
	case minorIndex(c.Version) < 0:
		return invalid("Version %s is not supported in this region and tier", c.Version)
	}
	for _, profile := range field[[]Properties](order.Properties, "agentPoolProfiles") {
		pool, refused := readPool(field[string](profile, "name"), profile, c.Version)
		if refused != nil {
			return refused
		}
		c.Pools = append(c.Pools, pool)
	}
	if c.Pool(isSystem) == nil {
		return invalid("Must define at least one system pool")
	}
	c.Tags, refused = tagList(order.Tags)
	return refused
}

func replaceCluster(r *http.Request, c, next *cloudsim.Cluster) *answer {
	if refused := cmp.Or(precondition(r, describe(c).ETag), busy(c)); refused != nil {
		return refused
	}
	if step := minorIndex(next.Version) - minorIndex(c.Version); step < 0 || step > 1 {
		return invalid("Upgrading from %s to %s is not allowed", c.Version, next.Version)
	}
	if !slices.EqualFunc(c.Pools, next.Pools, func(a, b *cloudsim.Pool) bool { return a.Name == b.Name }) {
		return invalid("Adding or removing agent pools needs the agent pool API")
	}
	c.Update(func() {
		c.Version, c.Tags, c.Extra = next.Version, next.Tags, next.Extra
		for i, pool := range c.Pools {
			replacePool(pool, next.Pools[i])
		}
	})
	return getCluster(r, c)
}

func retag(r *http.Request, c *cloudsim.Cluster) *answer {
	var change cluster
	if !cloudsim.Decodes(r, &change) {
		return invalid("The request is no JSON")
	}
	tags, refused := tagList(change.Tags)
	if refused = cmp.Or(refused, precondition(r, describe(c).ETag), busy(c)); refused != nil {
		return refused
	}
	c.Update(func() { c.Tags = tags })
	return getCluster(r, c)
}

func deleteCluster(_ *http.Request, c *cloudsim.Cluster) *answer {
	if c.State != cloudsim.Deleting {
		c.Delete()
	}
	return &answer{status: http.StatusAccepted}
}
