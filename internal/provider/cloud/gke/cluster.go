package gke

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"google.golang.org/api/container/v1"
	"k8s.io/utils/ptr"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

func (a *api) Create(ctx context.Context, owner string, pools []config.Pool) error {
	channel, version, err := a.firstVersion(ctx)
	if err != nil {
		return cloud.NotSent(err)
	}
	system := []string{"SYSTEM_COMPONENTS"}
	cluster := &container.Cluster{
		Name: a.spec.Name, ResourceLabels: cloud.TagMap(a.spec.Tags, owner),
		InitialClusterVersion: version, ReleaseChannel: &container.ReleaseChannel{Channel: channel},
		Network: a.options.Network, Subnetwork: a.options.Subnetwork, Locations: a.options.zones(a.spec.Location),
		IpAllocationPolicy: &container.IPAllocationPolicy{UseIpAliases: true},
		MasterAuth:         &container.MasterAuth{ClientCertificateConfig: &container.ClientCertificateConfig{ForceSendFields: []string{"IssueClientCertificate"}}},
		MaintenancePolicy:  &container.MaintenancePolicy{Window: dailyWindow(cmp.Or(a.options.MaintenanceWindow, defaultWindow))},
		// Workloads' logs and managed Prometheus are on unless turned off, and are billed by volume.
		LoggingConfig: &container.LoggingConfig{ComponentConfig: &container.LoggingComponentConfig{EnableComponents: system}},
		MonitoringConfig: &container.MonitoringConfig{ComponentConfig: &container.MonitoringComponentConfig{EnableComponents: system},
			ManagedPrometheusConfig: &container.ManagedPrometheusConfig{ForceSendFields: []string{"Enabled"}}},
	}
	if len(a.options.AuthorizedNetworks) > 0 {
		cluster.ControlPlaneEndpointsConfig = &container.ControlPlaneEndpointsConfig{IpEndpointsConfig: &container.IPEndpointsConfig{
			Enabled: true, EnablePublicEndpoint: true, AuthorizedNetworksConfig: a.authorizedNetworks(nil)}}
	}
	for _, pool := range pools {
		cluster.NodePools = append(cluster.NodePools, a.newPool(pool, a.options.zoneCount(a.spec.Location)))
	}
	return a.start("creating the cluster", a.clusters.Create(a.parent(), &container.CreateClusterRequest{Cluster: cluster}).Context(ctx))
}

// firstVersion picks the channel too. Left to GKE, a minor's newest patch would put the cluster on the rapid one.
func (a *api) firstVersion(ctx context.Context) (channel, version string, err error) {
	channels := []string{"REGULAR", "STABLE", "RAPID"}
	if a.options.ReleaseChannel != "" {
		channels = []string{strings.ToUpper(a.options.ReleaseChannel)}
	}
	if a.spec.Version == "" {
		return channels[0], "", nil
	}
	server, err := a.serverConfig(ctx)
	if err != nil {
		return "", "", err
	}
	var offered []string
	for _, channel = range channels {
		offered = append(offered, versionsIn(server, channel)...)
		if version, err = cloud.PickVersion(a.spec.Version, cloud.SortedSet(offered)); err == nil {
			break
		}
	}
	return channel, version, err
}

func (a *api) serverConfig(ctx context.Context) (*container.ServerConfig, error) {
	server, err := a.locations.GetServerConfig(a.parent()).Context(ctx).Do()
	return server, failure("listing versions", err)
}

// Versions lists those of the cluster's release channel.
func (a *api) Versions(ctx context.Context) ([]string, error) {
	live, err := a.get(ctx)
	if err != nil {
		return nil, err
	}
	server, err := a.serverConfig(ctx)
	if err != nil {
		return nil, err
	}
	return versionsIn(server, channelOf(live)), nil
}

func versionsIn(server *container.ServerConfig, channel string) []string {
	for _, c := range server.Channels {
		if c.Channel == channel {
			return c.ValidVersions
		}
	}
	return server.ValidMasterVersions
}

func channelOf(cluster *container.Cluster) string {
	return ptr.Deref(cluster.ReleaseChannel, container.ReleaseChannel{}).Channel
}

func (a *api) Upgrade(ctx context.Context, _ cloud.Cluster) error {
	offered, err := a.Versions(ctx)
	if err != nil {
		return err
	}
	version, err := cloud.PickVersion(a.spec.Version, offered)
	if err != nil {
		return err
	}
	return a.update(ctx, "upgrading the control plane", &container.ClusterUpdate{DesiredMasterVersion: version})
}

func (a *api) update(ctx context.Context, doing string, update *container.ClusterUpdate) error {
	return a.start(doing, a.clusters.Update(a.path(), &container.UpdateClusterRequest{Update: update}).Context(ctx))
}

// Update starts one change, as GKE takes no more in a request.
func (a *api) Update(ctx context.Context, cluster cloud.Cluster, tags []string) error {
	live, err := a.get(ctx)
	if err != nil {
		return err
	}
	labels := cloud.TagMap(tags, cluster.Owner)
	for key, value := range live.ResourceLabels {
		if isGoogleLabel(key) {
			labels[key] = value
		}
	}
	if !maps.Equal(labels, live.ResourceLabels) {
		request := &container.SetLabelsRequest{ResourceLabels: labels, LabelFingerprint: live.LabelFingerprint, ForceSendFields: []string{"ResourceLabels"}}
		return a.start("setting the tags", a.clusters.SetResourceLabels(a.path(), request).Context(ctx))
	}
	for _, s := range a.settings(live) {
		if s.differs() && s.set != nil {
			return s.set(ctx, live)
		}
	}
	return nil
}

func (a *api) Delete(ctx context.Context, _ cloud.Cluster) error {
	return a.remove("deleting the cluster", a.clusters.Delete(a.path()).Context(ctx))
}
