package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/client-go/kubernetes"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// The labels of the revisions that we make. Helm hands labels down to later revisions, whoever makes them.
const (
	ownerLabel = kube.Domain + "owner"
	// revisionLabel holds the revision's own number, so that an inherited one shows as such.
	revisionLabel = kube.Domain + "revision"
	chartLabel    = kube.Domain + "chart"
)

const (
	keptRevisions = 10
	// abandonedAfter is twice the time that the helm command allows one operation by default.
	abandonedAfter = 10 * time.Minute
)

// openStore returns Helm's usual storage, in Secrets. Its requests end with ctx.
func openStore(ctx context.Context, cluster *kube.Cluster, namespace string) (*storage.Storage, error) {
	config, err := cluster.BoundConfig(ctx)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	store := storage.Init(driver.NewSecrets(client.CoreV1().Secrets(namespace)))
	store.MaxHistory = keptRevisions
	return store, nil
}

// A history is the revisions of a release, newest first.
type history []*release.Release

func readHistory(ctx context.Context, cluster *kube.Cluster, namespace, name string) (history, error) {
	store, err := openStore(ctx, cluster, namespace)
	if err != nil {
		return nil, err
	}
	revisions, err := store.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, kube.Classify(fmt.Errorf("reading %s: %w", subject(namespace, name), err))
	}
	slices.SortFunc(revisions, func(a, b *release.Release) int { return b.Version - a.Version })
	return revisions, nil
}

func subject(namespace, name string) string { return "release " + namespace + "/" + name }

// last returns the newest revision, or nil if the release is absent or uninstalled.
func (h history) last() *release.Release {
	if len(h) == 0 || h[0].Info.Status == release.StatusUninstalled {
		return nil
	}
	return h[0]
}

// split returns the newest revision that was ever deployed, if any, and the attempts made since.
func (h history) split() (base *release.Release, attempts history) {
	for i, revision := range h {
		switch revision.Info.Status {
		case release.StatusDeployed, release.StatusSuperseded, release.StatusUninstalling:
			return revision, h[:i]
		case release.StatusUninstalled:
			return nil, h[:i]
		}
	}
	return nil, h
}

func (h history) nextNumber() int {
	if len(h) == 0 {
		return 1
	}
	return h[0].Version + 1
}

func isOurs(revision *release.Release) bool {
	return revision.Labels[revisionLabel] == strconv.Itoa(revision.Version)
}

func isUnfinished(revision *release.Release) bool {
	return revision.Info.Status.IsPending() || revision.Info.Status == release.StatusUninstalling
}

// busy says what another program may still be doing to the release. A pending revision of our own
// is dead, since a run holds the cluster's lock.
func (h history) busy(now time.Time) string {
	last := h.last()
	if last == nil || !isUnfinished(last) || isOurs(last) && last.Info.Status.IsPending() {
		return ""
	}
	signs := []time.Time{last.Info.LastDeployed.Time, last.Info.Deleted.Time}
	for _, hook := range last.Hooks {
		signs = append(signs, hook.LastRun.StartedAt.Time)
	}
	until := slices.MaxFunc(signs, time.Time.Compare).Add(abandonedAfter)
	if now.After(until) {
		return ""
	}
	return fmt.Sprintf("another helm to finish: revision %d of %s is %s, and counts as abandoned at %s",
		last.Version, subject(last.Namespace, last.Name), last.Info.Status, until.Local().Format(time.TimeOnly))
}
