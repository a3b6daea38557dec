package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// upgrade takes the control plane, the cloud's add-ons and then each pool to the configured version.
// Without one, versions are the cloud's affair.
func (p Provision) upgrade(todo *agenda, cluster Cluster, addons []Addon) error {
	wanted := p.Config.KubernetesVersion
	if !pinned(wanted) {
		return nil
	}
	if err := CheckVersionPath(cluster.Version, wanted); err != nil {
		return err
	}
	if Behind(cluster.Version, wanted) {
		todo.add(versionChange("control plane", cluster.Version, wanted), func(ctx context.Context) error { return p.api.Upgrade(ctx, cluster) })
	}
	upgradeAddons(todo, addons)
	for _, pool := range cluster.Pools {
		if pool.Version == "" && Behind(cluster.Version, wanted) {
			todo.add(versionChange("nodes of pool "+pool.Name, cluster.Version, wanted), nil) // they follow the control plane
		} else if change := poolUpgrade(pool, wanted); pool.Version != "" && pool.Status.Phase == AtRest && len(change.Fields) > 0 {
			todo.add(change, func(ctx context.Context) error { return p.api.UpgradePool(ctx, cluster, pool) })
		}
	}
	return nil
}

// poolUpgrade has a field for each operation that is outstanding, so that the runner sees each as progress.
func poolUpgrade(pool Pool, wanted string) step.Change {
	change := versionChange("nodes of pool "+pool.Name, pool.Version, wanted)
	for _, node := range slices.Sorted(maps.Keys(pool.NodeVersions)) {
		change.Fields = append(change.Fields, step.Field{Path: "node " + node, From: pool.NodeVersions[node], To: wanted})
	}
	change.Fields = slices.DeleteFunc(change.Fields, func(field step.Field) bool { return !Behind(field.From, wanted) })
	return change
}

// CheckVersionPath refuses a skipped minor version. It also refuses one that the cluster has passed, whoever upgraded it:
// the file would no longer say what runs.
func CheckVersionPath(running, wanted string) error {
	switch have, want := parseVersion(running), parseVersion(wanted); {
	case want.Major() != have.Major() || want.Minor() < have.Minor():
		return fail.Hint(fmt.Errorf("the cluster runs Kubernetes %s, and going back to %s needs a new cluster", running, wanted),
			"The cloud or a colleague may have upgraded it. Set kubernetes_version to %s, "+
				"or to latest to follow the cloud's upgrades.", Minor(running))
	case want.Minor() > have.Minor()+1:
		return fail.Hint(fmt.Errorf("the cluster runs Kubernetes %s, and %s skips a minor version", running, wanted),
			"Set kubernetes_version to %d.%d first.", have.Major(), have.Minor()+1)
	case !Behind(running, wanted) && !startsWith(running, wanted):
		return fail.Hint(fmt.Errorf("the cluster runs Kubernetes %s, which is newer than kubernetes_version %s", running, wanted),
			"Set kubernetes_version to %s, which accepts every patch that the cloud installs.", Minor(running))
	}
	return nil
}

// Versions returns that of the cluster's control plane, and those that the cloud has for it. A cluster that does not exist has "".
func (h *Hosted) Versions(ctx context.Context) (running string, offered []string, err error) {
	if exists, err := h.Check(ctx); !exists {
		return "", nil, err
	}
	running = h.last.Load().cluster.Version
	offered, err = h.api.Versions(ctx)
	return running, offered, h.Provider.explain(err)
}

// Behind reports whether version is older than every one that starts with wanted.
func Behind(version, wanted string) bool {
	return !startsWith(version, wanted) && parseVersion(version).LessThan(parseVersion(wanted))
}

func versionChange(subject, from, to string) step.Change {
	return step.Change{Action: step.Update, Subject: subject, Fields: []step.Field{{Path: "version", From: from, To: to}}, Confirm: "upgrades Kubernetes, which replaces nodes and their local disks"}
}
