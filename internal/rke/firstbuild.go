package rke

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/cmd"
	"github.com/rancher/rke/hosts"
	"github.com/rancher/rke/k8s"
	"github.com/rancher/rke/pki"
	"github.com/rancher/rke/services"
	v3 "github.com/rancher/rke/types"
	"github.com/rancher/rke/util"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A firstBuild calls the phases of RKE's ClusterUp itself, so that nodes need not go one at a time and sleeps overlap with work.
// It is only for machines without etcd data, where nothing runs that this would protect. It starts the same
// containers as ClusterUp, which therefore can finish whatever it leaves.
type firstBuild struct {
	*session
	api   *kube.Cluster
	rke   *cluster.Cluster
	state *cluster.FullState
	// plans holds the containers of each node, by RKE's address.
	plans map[string]v3.RKEConfigNodePlan
}

// waitedOut matches a failure that ClusterUp would only wait for a second time.
var waitedOut = regexp.MustCompile(`Failed to verify healthcheck|etcd cluster is unhealthy|` + jobsUnfinished)

// withFallback runs the ordinary way if the shortcut fails.
func withFallback(ctx context.Context, shortcut, ordinary func(context.Context) error) error {
	err := shortcut(ctx)
	if err == nil || ctx.Err() != nil || waitedOut.MatchString(err.Error()) {
		return err
	}
	step.Logf(ctx, "going on in RKE's own order, after: %v", err)
	return ordinary(ctx)
}

func (s *session) clusterUp(ctx context.Context) error {
	step.BeginLap(ctx, "rke up")
	_, _, _, _, _, err := cmd.ClusterUp(ctx, s.dialers, s.flags, s.templates)
	return err
}

func (s *session) buildFirst(ctx context.Context, api *kube.Cluster) error {
	b := &firstBuild{session: s, api: api}
	for _, phase := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"connect", b.connect},
		{"certificates and files", b.placeFiles},
		{"etcd", b.startEtcd},
		{"Kubernetes image", b.awaitImage},
		{"control plane", b.startControlPlane},
		{"kubelets", b.startWorkers},
		{"network job and snapshots", b.finish},
		{"state", b.record},
	} {
		step.BeginLap(ctx, phase.name)
		if err := phase.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *firstBuild) connect(ctx context.Context) (err error) {
	if b.state, err = cluster.ReadStateFile(ctx, b.statePath()); err != nil {
		return err
	}
	dialers := b.dialers
	dialers.K8sWrapTransport = oneTransport(dialers.K8sWrapTransport)
	dialers.LocalConnDialerFactory = holdUntilHealthy(ctx, dialers.LocalConnDialerFactory, b.healthy)
	if b.rke, err = b.session.connect(ctx, b.state, dialers); err != nil {
		return err
	}
	b.plans = map[string]v3.RKEConfigNodePlan{}
	for _, h := range b.hosts() {
		if h.DClient, err = hurry(h.DClient); err != nil {
			return err
		}
		if b.plans[h.Address], err = b.planOf(ctx, h); err != nil {
			return err
		}
	}
	return b.rke.RunSELinuxCheck(ctx)
}

func (b *firstBuild) planOf(ctx context.Context, h *hosts.Host) (v3.RKEConfigNodePlan, error) {
	options, err := b.rke.GetKubernetesServicesOptions(h.DockerInfo.OSType, nil)
	if err != nil {
		return v3.RKEConfigNodePlan{}, err
	}
	return cluster.BuildRKEConfigNodePlan(ctx, b.rke, h, options), nil
}

func (b *firstBuild) hosts() []*hosts.Host {
	return hosts.GetUniqueHostList(b.rke.EtcdHosts, b.rke.ControlPlaneHosts, b.rke.WorkerHosts)
}

func (b *firstBuild) member(h *hosts.Host) member {
	return b.members[slices.IndexFunc(b.members, func(m member) bool { return m.spec.Address == h.Address })]
}

// placeFiles shows RKE one node at a time, all at once: given several, it writes each file to one after another.
func (b *firstBuild) placeFiles(ctx context.Context) error {
	views := map[*hosts.Host]*cluster.Cluster{}
	for i, h := range b.hosts() {
		only := func(all []*hosts.Host) []*hosts.Host {
			return slices.DeleteFunc(slices.Clone(all), func(other *hosts.Host) bool { return other != h })
		}
		view := *b.rke
		view.EtcdHosts, view.ControlPlaneHosts, view.WorkerHosts = only(view.EtcdHosts), only(view.ControlPlaneHosts), only(view.WorkerHosts)
		// Each view writes a kubeconfig and notes it in the bundle. The later phases use the first API server's.
		if h != b.rke.ControlPlaneHosts[0] {
			view.Certificates, view.LocalKubeConfigPath = maps.Clone(view.Certificates), fmt.Sprintf("%s.%d", view.LocalKubeConfigPath, i)
		}
		views[h] = &view
	}
	return parallel.EachDo(ctx, b.hosts(), func(ctx context.Context, h *hosts.Host) error {
		b.pull(ctx, b.member(h).Node, &b.rke.RancherKubernetesEngineConfig, b.rke.SystemImages.CertDownloader)
		return views[h].SetUpHosts(ctx, b.flags)
	})
}

// startEtcd leaves the snapshots to finish, because RKE sleeps five seconds after starting them.
func (b *firstBuild) startEtcd(ctx context.Context) error {
	c, settings := b.rke, b.rke.Services.Etcd
	settings.Snapshot = new(false)
	return parallel.EachDo(ctx, c.EtcdHosts, func(ctx context.Context, h *hosts.Host) error {
		b.pull(ctx, b.member(h).Node, &c.RancherKubernetesEngineConfig, settings.Image)
		return services.RunEtcdPlane(ctx, []*hosts.Host{h}, b.plans, c.LocalConnDialerFactory, c.PrivateRegistriesMap, false,
			c.SystemImages.Alpine, settings, c.Certificates, c.Version)
	})
}

func (b *firstBuild) awaitImage(ctx context.Context) error {
	return parallel.EachDo(ctx, b.members, func(ctx context.Context, m member) error {
		b.pull(ctx, m.Node, &b.rke.RancherKubernetesEngineConfig, kubernetesImages(&b.rke.RancherKubernetesEngineConfig)...)
		return nil
	})
}

func (b *firstBuild) startControlPlane(ctx context.Context) error {
	c := b.rke
	if err := c.PrePullK8sImages(ctx); err != nil {
		return err
	}
	if err := services.RunControlPlane(ctx, c.ControlPlaneHosts, c.LocalConnDialerFactory, c.PrivateRegistriesMap, b.plans, false,
		c.SystemImages.Alpine, c.Certificates, c.Version); err != nil {
		return err
	}
	return cluster.ApplyAuthzResources(ctx, c.RancherKubernetesEngineConfig, b.flags, b.heldDialers())
}

func (b *firstBuild) heldDialers() hosts.DialersOptions {
	return hosts.GetDialerOptions(b.rke.DockerDialerFactory, b.rke.LocalConnDialerFactory, b.rke.K8sWrapTransport)
}

func (b *firstBuild) startWorkers(ctx context.Context) error {
	_, err := b.rke.DeployWorkerPlane(ctx, nil, false)
	return err
}

// finish does side by side what needs only running services.
func (b *firstBuild) finish(ctx context.Context) error {
	api, err := k8s.NewClient(b.rke.LocalKubeConfigPath, b.rke.K8sWrapTransport)
	if err != nil {
		return err
	}
	awaitNodes(ctx, api, b.members, func(corev1.Node) bool { return true })
	return parallel.Together(ctx,
		func(ctx context.Context) error { return b.rke.SyncLabelsAndTaints(ctx, nil) },
		func(ctx context.Context) error { return b.deployAddons(ctx, api) },
		func(ctx context.Context) error { return parallel.EachDo(ctx, b.hosts(), b.finishNode) })
}

func (b *firstBuild) finishNode(ctx context.Context, h *hosts.Host) error {
	if c := b.rke; h.IsEtcd && *c.Services.Etcd.Snapshot {
		image, err := util.GetDefaultRKETools(c.SystemImages.Alpine)
		if err != nil {
			return err
		}
		if err := parallel.Together(ctx, func(ctx context.Context) error {
			return services.RunEtcdSnapshotSave(ctx, h, c.PrivateRegistriesMap, image, services.EtcdSnapshotContainerName, false, c.Services.Etcd, c.Version)
		}, func(ctx context.Context) error {
			return pki.SaveBackupBundleOnHost(ctx, h, image, services.EtcdSnapshotPath, c.PrivateRegistriesMap, c.Version)
		}); err != nil {
			return err
		}
	}
	return linkLogs(ctx, b.member(h), &b.rke.RancherKubernetesEngineConfig)
}

// record comes last, so that ClusterUp takes a build that failed for a new cluster too.
func (b *firstBuild) record(ctx context.Context) error {
	api, err := k8s.NewClient(b.rke.LocalKubeConfigPath, b.rke.K8sWrapTransport)
	if err != nil {
		return err
	}
	if err := b.rke.UpdateClusterCurrentState(ctx, b.state); err != nil {
		return err
	}
	return cluster.SaveFullStateToK8s(ctx, api, b.state)
}
