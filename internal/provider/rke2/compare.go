package rke2

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// Compare needs no copy of the record in the cluster: the nodes and the API say all that it holds.
func (d driver) Compare(ctx context.Context, api *kube.Cluster) (engine.Comparison, error) {
	stored, err := d.load()
	if stored == nil {
		return engine.Comparison{}, err
	}
	found, _ := d.inspectAll(ctx, stored)
	reached := found.where(func(m *machine) bool { return m != nil })
	if admin := stored.adminAmong(reached); admin != stored.Admin {
		// Ours may have expired since a colleague renewed it.
		api = kube.New(func(context.Context) (*rest.Config, error) { return d.RESTConfigWith(admin.tls()), nil })
	}
	ctx, cancel := context.WithTimeout(ctx, provider.AnswerTime)
	defer cancel()
	nodes, _ := api.Nodes(ctx) // it may be what is to be repaired
	current := stored.updated(reached, nodes)
	if s, err := readSettings(d.Cluster); err == nil { // Check reports the error
		current.APINames = reached.keptNames(stored, s)
	}
	compared := engine.Comparison{Version: cmp.Or(reached.newestVersion(), current.Version),
		Changed: current.Version != stored.Version || current.Token != stored.Token || !reflect.DeepEqual(current.known(), stored.known())}
	if !reflect.DeepEqual(current, stored) {
		compared.Current = current.text()
	}
	return compared, nil
}

// updated returns the record with what is seen on the members that were reached, and in the API if nodes is not empty.
// Work that this folder has begun stays in it.
func (r *record) updated(reached machines, nodes []corev1.Node) *record {
	current := *r
	current.Admin = r.adminAmong(reached)
	// A colleague may have made a rekey, or restored a backup from before one.
	if agreed := reached.token(); r.Rekey == nil && agreed != r.Token && agreed.identity() == r.Token.identity() {
		current.takeToken(agreed, reached)
		current.Format = current.format()
	}
	current.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(known member) bool {
		// A machine that still runs registers itself again.
		alive := slices.ContainsFunc(reached, func(m *machine) bool { return m.InternalAddress == known.InternalAddress })
		return len(nodes) > 0 && known.Joined && !known.Leaving && !alive &&
			!slices.ContainsFunc(nodes, func(node corev1.Node) bool {
				return node.Name == known.Name && engine.InternalIP(node) == known.InternalAddress
			})
	})
	for _, node := range nodes {
		address := engine.InternalIP(node)
		taken := slices.ContainsFunc(current.Nodes, func(known member) bool { return known.Name == node.Name || known.InternalAddress == address })
		if !taken && address != "" && node.DeletionTimestamp == nil && runsRKE2(node.Status.NodeInfo.KubeletVersion) {
			current.Nodes = append(current.Nodes, memberBehind(node))
		}
	}
	if !reflect.DeepEqual(current.Nodes, r.Nodes) {
		current.sorted()
	}
	if oldest := reached.oldestVersion(); r.Version != "" && oldest != "" && (r.Upgrading == "" || isOlder(r.Upgrading, oldest)) {
		current.Version, current.Upgrading = oldest, ""
	}
	return &current
}

// versions are those of the machines that have run, oldest first.
func (all machines) versions() (versions []string) {
	for _, m := range all {
		if m.hasRun() && m.version() != "" {
			versions = append(versions, m.version())
		}
	}
	slices.SortFunc(versions, func(a, b string) int {
		switch {
		case isOlder(a, b):
			return -1
		case isOlder(b, a):
			return 1
		}
		return strings.Compare(a, b) // the builds of one release, such as +rke2r1 and +rke2r2
	})
	return versions
}

// oldestVersion is the cluster's, since an upgrade ends with the last node.
func (all machines) oldestVersion() string { return cmp.Or(all.versions()...) }

func (all machines) newestVersion() string {
	versions := all.versions()
	slices.Reverse(versions)
	return cmp.Or(versions...)
}
