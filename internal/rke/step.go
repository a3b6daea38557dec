package rke

import (
	"context"
	"slices"
	"strings"

	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// Kubernetes is the step that builds the cluster. It is done when the nodes are Ready and DNS answers,
// whatever RKE printed.
type Kubernetes struct {
	*Engine
	API *kube.Cluster
	// SANs are further names for the API's certificate.
	SANs []string
}

// Observation is the cluster as it is, beside the settings that it should have.
type Observation struct {
	stored   *cluster.FullState
	wanted   *v3.RancherKubernetesEngineConfig
	machines []machine
	addons   []systemAddon
	waiting  string
}

// Observe reads the containers on every node and then, if the cluster has been built, the API.
func (k *Kubernetes) Observe(ctx context.Context) (*Observation, error) {
	stored, err := k.load(ctx)
	if err != nil {
		return nil, err
	}
	members, err := k.members(ctx, stored)
	if err != nil {
		return nil, err
	}
	o := &Observation{stored: stored}
	if o.machines, err = each(ctx, members, inspect); err != nil {
		return nil, err
	}
	sans := k.SANs
	if o.halfBuilt() {
		// RKE replaces no certificate on a first build, so new names wait for the round after it.
		sans = stored.DesiredState.RancherKubernetesEngineConfig.Authentication.SANs
	}
	if o.wanted, err = k.settings(ctx, specsOf(members), sans); err != nil {
		return nil, err
	}
	if built(stored) {
		if err := k.observeAPI(ctx, o, members); fail.IsTransient(kube.Classify(err)) {
			o.waiting = "the API: " + err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (k *Kubernetes) observeAPI(ctx context.Context, o *Observation, members []member) error {
	applied := o.stored.CurrentState.RancherKubernetesEngineConfig
	unready, err := unreadyNodes(ctx, k.API, members)
	if err != nil {
		return err
	}
	addons, err := each(ctx, systemAddonsOf(applied), func(ctx context.Context, name string) (systemAddon, error) {
		return inspectAddon(ctx, k.API, name)
	})
	if err != nil {
		return err
	}
	o.addons = addons
	slow := slices.IndexFunc(addons, func(a systemAddon) bool { return len(a.unready) > 0 })
	switch {
	// Without a network plugin no node is Ready until an add-on, which comes later, brings one.
	case len(unready) > 0 && applied.Network.Plugin != "none":
		o.waiting = strings.Join(unready, ", ") + " to be Ready"
	case slow >= 0 && applied.Network.Plugin != "none":
		o.waiting = addons[slow].unready[0]
	default:
		if err := checkDNS(ctx, members, applied); err != nil {
			o.waiting = fail.Split(err)[0].Error()
		}
	}
	return nil
}

// halfBuilt reports whether a first run was cut off after it had started etcd.
func (o *Observation) halfBuilt() bool {
	return o.stored != nil && !built(o.stored) && slices.ContainsFunc(o.machines, func(m machine) bool { return m.etcdData })
}

// Apply runs RKE.
func (k *Kubernetes) Apply(ctx context.Context, o *Observation) error {
	for _, addon := range o.addons {
		if len(addon.missing) > 0 {
			if err := forgetAddon(ctx, k.API, addon.name); err != nil {
				return err
			}
		}
	}
	return k.up(ctx, o)
}

// Explain shows the logs of stopped services, and the state of the system pods.
func (k *Kubernetes) Explain(ctx context.Context) string {
	o, err := k.Observe(ctx)
	if err != nil || o.stored == nil {
		return ""
	}
	var evidence []string
	for _, m := range o.machines {
		evidence = append(evidence, m.stoppedLogs(ctx, o.wanted))
	}
	if conn, err := k.DialAPI(ctx); err == nil {
		_ = conn.Close()
		evidence = append(evidence, k.API.Explain(ctx, "kube-system", ""), k.API.Explain(ctx, IngressNamespace, ""))
	}
	return strings.Join(slices.DeleteFunc(evidence, func(text string) bool { return text == "" }), "\n")
}
