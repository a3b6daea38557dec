package gke

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

const (
	resourceName = `[a-z]([-a-z0-9]{0,38}[a-z0-9])?`
	// projectID also takes a project's number, and the older form with a domain.
	projectID    = `([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*`
	locationName = `[a-z]+-[a-z]+\d+(-[a-z][a-z0-9]*)?`
	nameHint     = "Use up to 40 lowercase letters, digits and dashes, with a letter first and no dash last."
	// maxTags leaves one of 64 for the owner.
	maxTags = 63
	// maxLabelText is for all of a pool's labels together.
	maxLabelText    = 1024
	maxNodesPerZone = 1000
)

// tagForm takes 8 MB to compile, which every command would pay at its start.
var tagForm = lazy.Regexp(`^[\p{Ll}\p{Lo}][-_\p{Ll}\p{Lo}\p{N}]{0,62}(=[-_\p{Ll}\p{Lo}\p{N}]{1,63})?$`)

func resolve(cluster *config.Cluster, report config.Objections) {
	var options Options
	report.Decode(&options)
	cloud.Require(report, &cluster.Name, resourceName, nameHint, "GKE refuses the name %q")
	cloud.RequireIfSet(report, &cluster.Project, projectID,
		"`gcloud projects list` shows it as PROJECT_ID.", "%q is not the ID of a project")
	resolveTags(cluster, report)
	if !cloud.Matches(locationName, cluster.Location) {
		report.Reject(&cluster.Location, "Name a zone such as europe-north1-a, or a region such as europe-north1.", "%q is not a location of GKE", cluster.Location)
		return
	}
	options.check(cluster, report)
	for i := range cluster.Pools {
		checkPool(&cluster.Pools[i], report)
		spread(&cluster.Pools[i], options.zoneCount(cluster.Location), report)
	}
}

// resolveTags makes them resource labels, which have no capitals.
func resolveTags(cluster *config.Cluster, report config.Objections) {
	for i, given := range cluster.Tags {
		cluster.Tags[i] = strings.TrimSuffix(strings.ToLower(given), "=")
		switch key, _, _ := strings.Cut(cluster.Tags[i], "="); {
		case !tagForm().MatchString(cluster.Tags[i]):
			report.Reject(&cluster.Tags[i], "Set tags whose keys and values have up to 63 letters, digits, dashes and underscores. A key starts with a letter.",
				"GKE refuses the tag %q", given)
		case isGoogleLabel(key):
			report.Reject(&cluster.Tags[i], "Choose another key.", "the tag %s is reserved", key)
		}
	}
	cloud.TagLimits{Cloud: "GKE", Max: maxTags}.Resolve(cluster, report)
}

func checkPool(pool *config.Pool, report config.Objections) {
	cloud.Require(report, &pool.Name, resourceName, nameHint, "GKE refuses the pool name %q")
	cloud.RequireIfSet(report, &pool.Type, `[a-z][a-z0-9]*(-[a-z0-9]+)+`,
		"Use S, M, L or a type such as e2-standard-4.", "%q is not a machine type of GKE")
	// These are the series of S, M and L. GKE judges the others.
	if pool.LocalSSDs > 0 && cloud.Matches(`(e2|t2a)-.*`, pool.Type) {
		report.Reject(&pool.LocalSSDs, "Give the pool a type such as n2-standard-4.", "machine type %s takes no local SSDs", pool.Type)
	}
	text := len(config.OwnerTag+"=0123456789abcdef,"+config.PoolLabel+"=") + len(pool.Name)
	for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
		text += len(",=") + len(key) + len(pool.Labels[key])
		domain, _, prefixed := strings.Cut(key, "/")
		if prefixed && (within(domain, "kubernetes.io") || within(domain, "k8s.io")) && !within(domain, "node.kubernetes.io") && !within(domain, "kubelet.kubernetes.io") {
			report.Reject(&pool.Labels, "Use a key of your own, or one under node.kubernetes.io.", "a node may not give itself the label %s", key)
		}
	}
	if text > maxLabelText {
		report.Reject(&pool.Labels, "Shorten or remove some.", "the labels of pool %s come to %d characters with bootstrap's two, and GKE takes %d", pool.Name, text, maxLabelText)
	}
}

// spread fits the bounds, which are totals, to GKE, which starts equally many nodes in each zone.
func spread(pool *config.Pool, zones int, report config.Objections) {
	switch start := perZone(pool.MinNodes, zones) * zones; {
	case pool.MaxNodes > maxNodesPerZone*zones:
		report.Reject(&pool.MaxNodes, "Split it into several pools.", "pool %s can have at most %d nodes in each zone", pool.Name, maxNodesPerZone)
	case start == pool.MinNodes:
	case !pool.Autoscales():
		report.Warn(&pool.MinNodes, "pool %s gets %d nodes, not %d: GKE puts equally many into each of its %d zones", pool.Name, start, pool.MinNodes, zones)
		pool.MinNodes, pool.MaxNodes = start, start
	case start > pool.MaxNodes:
		report.Reject(&pool.MaxNodes, fmt.Sprintf("Raise max_nodes to %d, or name fewer zones in gke.node_locations.", start),
			"pool %s would start with %d nodes, above max_nodes: GKE puts equally many into each of its %d zones", pool.Name, start, zones)
	default:
		report.Warn(&pool.MinNodes, "pool %s starts with %d nodes, not %d: GKE puts equally many into each of its %d zones", pool.Name, start, pool.MinNodes, zones)
	}
}
