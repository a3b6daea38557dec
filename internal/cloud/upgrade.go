package cloud

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// upgrade takes the control plane, and then each pool, to the configured version. Without one, versions are the cloud's affair.
func (p Provision) upgrade(todo *agenda, cluster Cluster, record Record) error {
	wanted := p.Config.KubernetesVersion
	if !pinned(wanted) {
		return nil
	}
	switch have, want := parseVersion(cluster.Version), parseVersion(wanted); {
	case want.Minor() < have.Minor() && pinned(record.Kubernetes) && want.Minor() >= parseVersion(record.Kubernetes).Minor():
		// Nothing newer was ordered from here. A file that follows the cloud's upgrades gets ahead of the record.
		todo.warnings = append(todo.warnings, fmt.Sprintf("the cloud has upgraded the cluster to %s. Set kubernetes_version to %s", cluster.Version, Minor(cluster.Version)))
		return nil
	case want.Major() != have.Major() || want.Minor() < have.Minor():
		return fail.Hint(fmt.Errorf("the cluster runs Kubernetes %s, and going to %s needs a new cluster", cluster.Version, wanted),
			"Set kubernetes_version to %s. The cloud may have upgraded the cluster by itself.", Minor(cluster.Version))
	case want.Minor() > have.Minor()+1:
		return fail.Hint(fmt.Errorf("the cluster runs Kubernetes %s, and %s skips a minor version", cluster.Version, wanted),
			"Set kubernetes_version to %d.%d first.", have.Major(), have.Minor()+1)
	case behind(cluster.Version, wanted):
		todo.add(versionChange("control plane", cluster.Version, wanted), func(ctx context.Context) error { return p.orderUpgrade(ctx, cluster, record) })
	case !startsWith(cluster.Version, wanted):
		todo.warnings = append(todo.warnings, fmt.Sprintf("the cloud has patched the cluster to %s, which is newer than kubernetes_version %s", cluster.Version, wanted))
	}
	for _, pool := range cluster.Pools {
		if pool.Version == "" && behind(cluster.Version, wanted) {
			todo.add(versionChange("nodes of pool "+pool.Name, cluster.Version, wanted), nil) // they follow the control plane
		} else if pool.Version != "" && pool.Status.Phase == AtRest && behind(pool.Version, wanted) {
			todo.add(versionChange("nodes of pool "+pool.Name, pool.Version, wanted), func(ctx context.Context) error { return p.api.UpgradePool(ctx, cluster, pool) })
		}
	}
	return nil
}

// orderUpgrade notes the version first, and takes the note back if the cloud refuses it.
func (p Provision) orderUpgrade(ctx context.Context, cluster Cluster, before Record) error {
	record := before
	record.Kubernetes = p.Config.KubernetesVersion
	if err := record.write(p.State); err != nil {
		return err
	}
	err := p.api.Upgrade(ctx, cluster)
	if err != nil && !mayHaveHappened(err) {
		return errors.Join(err, before.write(p.State))
	}
	return err
}

func behind(version, wanted string) bool {
	return !startsWith(version, wanted) && parseVersion(version).LessThan(parseVersion(wanted))
}

func versionChange(subject, from, to string) step.Change {
	return step.Change{Action: step.Update, Subject: subject, Fields: []step.Field{{Path: "version", From: from, To: to}}, Confirm: "upgrades Kubernetes, which replaces nodes and their local disks"}
}
