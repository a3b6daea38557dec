package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// An AddonUpgrader is an API whose cloud puts software into a cluster, and leaves it behind in an upgrade.
type AddonUpgrader interface {
	// OutdatedAddons lists those that are too old for the Spec's version, and those that are not at rest.
	OutdatedAddons(ctx context.Context, cluster Cluster, inside *kube.Cluster) ([]Addon, error)
}

// An Addon is one of the cloud's own, such as its kube-proxy. One that is Broken cannot be upgraded.
type Addon struct {
	Name, Version, Wanted string
	Status                Status
	// Upgrade starts the next operation on the way to Wanted.
	Upgrade func(ctx context.Context) error
}

// outdatedAddons looks only during an upgrade: a cloud's defaults move, and that must not restart a cluster's network.
// Add-ons go before the pools, so an interrupted upgrade is known by a pool that is behind.
func (h *Hosted) outdatedAddons(ctx context.Context, cluster *Cluster) ([]Addon, error) {
	upgrader, ok := h.api.(AddonUpgrader)
	wanted := h.Config.KubernetesVersion
	if !ok || !pinned(wanted) || cluster == nil || cluster.Status.Phase != AtRest {
		return nil, nil
	}
	lags := func(pool Pool) bool { return pool.Version != "" && Behind(pool.Version, wanted) }
	isNext := parseVersion(wanted).Minor() == parseVersion(cluster.Version).Minor()+1
	if isNext || startsWith(cluster.Version, wanted) && slices.ContainsFunc(cluster.Pools, lags) {
		h.upgrading.Store(true)
	}
	if !h.upgrading.Load() {
		return nil, nil
	}
	addons, err := upgrader.OutdatedAddons(ctx, *cluster, kube.New(h.RESTConfig))
	return addons, h.Provider.explain(err)
}

func upgradeAddons(todo *agenda, addons []Addon) {
	for _, addon := range addons {
		if addon.Status.Phase == Broken {
			todo.Warnings = append(todo.Warnings, fmt.Sprintf(
				"add-on %s is not upgraded (%s). Upgrade it yourself, or settle that in the cloud's console", addon.Name, addon.Status.Detail))
			continue
		}
		todo.add(step.Change{
			Action: step.Update, Subject: "add-on " + addon.Name, Confirm: "restarts its pods",
			Fields: []step.Field{{Path: "version", From: addon.Version, To: addon.Wanted}},
		}, addon.Upgrade)
	}
}
