package gke

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

var (
	validName  = regexp.MustCompile(`^[a-z](?:[-a-z0-9]{0,38}[a-z0-9])?$`)
	validLabel = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}=[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

// settingsOf also serves a cluster that a test has put into the Account by itself.
func settingsOf(c *cloudsim.Cluster) *container.Cluster {
	if c.Extra == nil {
		c.Extra = withDefaults(&container.Cluster{}, c.Location)
	}
	return c.Extra.(*container.Cluster)
}

func withDefaults(c *container.Cluster, location string) *container.Cluster {
	if len(c.Locations) == 0 {
		if c.Locations = []string{location}; strings.Count(location, "-") == 1 {
			c.Locations = []string{location + "-a", location + "-b", location + "-c"}
		}
	}
	c.Network = path.Base(cmp.Or(c.Network, "default"))
	c.Subnetwork = path.Base(cmp.Or(c.Subnetwork, c.Network))
	c.ReleaseChannel = cmp.Or(c.ReleaseChannel, &container.ReleaseChannel{Channel: "REGULAR"})
	c.LoggingConfig = cmp.Or(c.LoggingConfig, &container.LoggingConfig{ComponentConfig: &container.LoggingComponentConfig{EnableComponents: []string{"SYSTEM_COMPONENTS", "WORKLOADS"}}})
	c.MonitoringConfig = cmp.Or(c.MonitoringConfig, &container.MonitoringConfig{})
	c.MonitoringConfig.ManagedPrometheusConfig = cmp.Or(c.MonitoringConfig.ManagedPrometheusConfig, &container.ManagedPrometheusConfig{Enabled: true})
	c.MaintenancePolicy = cmp.Or(c.MaintenancePolicy, &container.MaintenancePolicy{})
	c.MaintenancePolicy.ResourceVersion = "0"
	c.ControlPlaneEndpointsConfig = cmp.Or(c.ControlPlaneEndpointsConfig,
		&container.ControlPlaneEndpointsConfig{IpEndpointsConfig: &container.IPEndpointsConfig{Enabled: true, EnablePublicEndpoint: true}})
	return c
}

// pickVersion resolves an alias within a channel.
func pickVersion(channel, alias string) (string, *refusal) {
	for _, c := range serverConfig().Channels {
		for _, version := range c.ValidVersions {
			fits := alias == "latest" || version == cmp.Or(alias, c.DefaultVersion) || strings.HasPrefix(version, alias+".") || strings.HasPrefix(version, alias+"-")
			if c.Channel == channel && fits {
				return version, nil
			}
		}
	}
	return "", invalid("Master version %q is unsupported in the %s channel.", alias, channel)
}

func toTags(labels map[string]string) (tags []string, refused *refusal) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !validLabel.MatchString(key+"="+labels[key]) || len(labels) > 64 {
			return nil, invalid("Invalid field 'cluster.resource_labels': %q.", key)
		}
		tags = append(tags, strings.TrimSuffix(key+"="+labels[key], "="))
	}
	return tags, nil
}

func checkZones(location string, zones []string) *refusal {
	if strings.Count(location, "-") == 2 && !slices.Contains(zones, location) {
		return invalid("The locations must include the cluster's primary zone %q.", location)
	}
	return nil
}

func (s *server) create(r *http.Request) any {
	return with(r, func(request *container.CreateClusterRequest) any {
		location := r.PathValue("location")
		asked := withDefaults(cmp.Or(request.Cluster, &container.Cluster{}), location)
		version, badVersion := pickVersion(asked.ReleaseChannel.Channel, asked.InitialClusterVersion)
		tags, badTags := toTags(asked.ResourceLabels)
		switch refused := cmp.Or(badVersion, badTags, checkZones(location, asked.Locations)); {
		case refused != nil:
			return refused
		case !validName.MatchString(asked.Name):
			return invalid("Invalid value for field \"cluster.name\": %q.", asked.Name)
		case len(asked.NodePools) == 0:
			return invalid("Cluster.initial_node_count must be greater than zero.")
		case s.find(location, asked.Name) != nil:
			return refuse(http.StatusConflict, "ALREADY_EXISTS", "Already exists: projects/%s/locations/%s/clusters/%s.", Project, location, asked.Name)
		}
		c := &cloudsim.Cluster{Name: asked.Name, Location: location, Version: version, Tags: tags, Extra: asked}
		for _, askedPool := range asked.NodePools {
			pool, refused := newPool(c, askedPool)
			if refused != nil {
				return refused
			}
			c.Pools = append(c.Pools, pool)
		}
		return s.begin("CREATE_CLUSTER", s.Create(c), c.Name == s.Failing)
	})
}

func statusOf(state cloudsim.State) string {
	return map[cloudsim.State]string{cloudsim.Creating: "PROVISIONING", cloudsim.Ready: "RUNNING", cloudsim.Updating: "RECONCILING",
		cloudsim.Deleting: "STOPPING", cloudsim.Failed: "ERROR"}[state]
}

func fingerprint(c *cloudsim.Cluster) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.Join(c.Tags, ","))))
}

// describe leaves the reason of a failure to its operation.
func describe(c *cloudsim.Cluster) *container.Cluster {
	out := *settingsOf(c)
	out.Id, out.Name, out.Location, out.Status, out.CurrentMasterVersion = strconv.Itoa(c.ID), c.Name, c.Location, statusOf(c.State), c.Version
	out.ResourceLabels, out.LabelFingerprint, out.NodePools = cloudsim.TagMap(c.Tags), fingerprint(c), nil
	if c.State != cloudsim.Creating {
		out.Endpoint = strings.TrimPrefix(c.URL(), "https://")
		out.MasterAuth = &container.MasterAuth{ClusterCaCertificate: base64.StdEncoding.EncodeToString(c.CA())}
	}
	for _, pool := range c.Pools {
		out.NodePools = append(out.NodePools, describePool(c, pool))
	}
	return &out
}

func (s *server) delete(_ *http.Request, c *cloudsim.Cluster) any {
	c.Delete()
	return s.begin("DELETE_CLUSTER", c, false)
}
