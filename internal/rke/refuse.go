package rke

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v3 "github.com/rancher/rke/types"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// refuse stops what RKE would do without asking and the cluster might not survive.
func refuse(o *Observation) error {
	if o.restoring {
		return engine.ErrRestoring
	}
	if !built(o.stored) && !o.halfBuilt() {
		return nil
	}
	if switchesCA(o.stored) {
		return engine.ErrRekeying
	}
	if err := engine.CheckStrangers(o.strangers); err != nil {
		return err
	}
	known := o.stored.DesiredState.RancherKubernetesEngineConfig
	errs := slices.Concat(refuseNodeChanges(o, known), refuseFixedSettings(known, o.wanted))
	if built(o.stored) {
		errs = append(errs, refuseBlankEtcd(o), refuseVersionJump(o), refuseUnsafeUpgrade(o))
	}
	return errors.Join(errs...)
}

func refuseNodeChanges(o *Observation, known *v3.RancherKubernetesEngineConfig) (errs []error) {
	errs = fail.Split(engine.CheckMembers(nodesOf(known), nodesOf(o.wanted)))
	strays := slices.DeleteFunc(slices.Clone(o.machines), func(m machine) bool {
		return indexOf(known.Nodes, m.spec.InternalAddress) >= 0 || !m.etcdData && m.version() == ""
	})
	errs = append(errs, engine.CheckStrays(namesOf(strays)))
	if o.halfBuilt() && len(o.wanted.Nodes) > len(known.Nodes) {
		errs = append(errs, fail.Hint(errors.New("nodes were added while the first build is unfinished"),
			"Run `bootstrap up` with the original %d nodes, then add the others.", len(known.Nodes)))
	}
	return errs
}

func refuseFixedSettings(from, to *v3.RancherKubernetesEngineConfig) (errs []error) {
	for _, setting := range []struct{ key, from, to string }{
		{"network.plugin", from.Network.Plugin, to.Network.Plugin},
		{"services.kube-controller.cluster_cidr", from.Services.KubeController.ClusterCIDR, to.Services.KubeController.ClusterCIDR},
		{"services.kube-api.service_cluster_ip_range", from.Services.KubeAPI.ServiceClusterIPRange, to.Services.KubeAPI.ServiceClusterIPRange},
		{"services.kubelet.cluster_domain", from.Services.Kubelet.ClusterDomain, to.Services.Kubelet.ClusterDomain},
	} {
		errs = append(errs, engine.CheckFixed("rke."+setting.key, setting.from, setting.to))
	}
	return errs
}

// refuseBlankEtcd catches a rebuilt VM. RKE would start an empty member under the old one's name, or a whole empty cluster.
func refuseBlankEtcd(o *Observation) error {
	applied := o.stored.CurrentState.RancherKubernetesEngineConfig.Nodes
	members := slices.DeleteFunc(slices.Clone(o.machines), func(m machine) bool {
		return !m.Has(config.RoleEtcd) || indexOf(applied, m.spec.InternalAddress) < 0
	})
	blank := slices.DeleteFunc(slices.Clone(members), func(m machine) bool { return m.etcdData })
	return engine.CheckEtcdData(namesOf(blank), len(members))
}

// refuseUnsafeUpgrade stops before RKE, which upgrades all unready nodes at once.
func refuseUnsafeUpgrade(o *Observation) error {
	if !o.beginsUpgrade() {
		return nil
	}
	applied := o.stored.CurrentState.RancherKubernetesEngineConfig
	if err := engine.CheckUpgradeStart(len(o.wanted.Nodes) > len(applied.Nodes), cmp.Or(o.waiting, o.ingressWaiting)); err != nil {
		return err
	}
	if o.wanted.SystemImages.Kubernetes == applied.SystemImages.Kubernetes {
		return fail.Hint(fmt.Errorf("the new version would keep the image %s", applied.SystemImages.Kubernetes), "Remove rke.system_images.")
	}
	return nil
}

// refuseVersionJump goes by the running containers, which an upgrade by hand may have moved past the stored state.
func refuseVersionJump(o *Observation) error {
	for _, m := range o.machines {
		if err := engine.CheckVersionPath(m.Name, m.version(), o.wanted.Version); err != nil {
			return err
		}
	}
	return nil
}
