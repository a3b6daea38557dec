package rke2

import (
	"context"
	"errors"
	"slices"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const etcdLabel = "node-role.kubernetes.io/etcd"

// Pull reads the token and the administrator from a server, and the members from the nodes and the API.
// The cluster holds no copy of the record that could be out of date.
func (d driver) Pull(ctx context.Context) error {
	found, faults := d.inspectAll(ctx, nil)
	reached := found.where(func(m *machine) bool { return m != nil })
	if len(reached) == 0 {
		return faults
	}
	// Until the first run has given them our files, the nodes of an adopted cluster hold less than its record.
	lacksFiles := func(t token) bool {
		return t.isAdopted() && slices.ContainsFunc(reached, func(m *machine) bool {
			return m.identity() == t.identity() && m.hasRun() && !m.hasInputsScript()
		})
	}
	if stored, _ := d.load(); stored != nil && stored.Adopted != nil && lacksFiles(stored.Token) { // a damaged one is replaced
		return nil
	}
	pulled, err := recordOf(reached)
	if err == nil && lacksFiles(pulled.Token) {
		err = fail.Hint(errors.New("the first run after `bootstrap adopt` has not ended"),
			"Run `bootstrap up` in the folder that adopted the cluster, or adopt it again in an empty one.")
	}
	if err != nil {
		return errors.Join(err, faults)
	}
	if err := (&engine.Engine{Machines: d.Machines, Driver: d}).Expect(ctx, []byte(pulled.Token.identity())); err != nil {
		return err
	}
	nodes, err := kube.New(func(context.Context) (*rest.Config, error) { return d.RESTConfigWith(pulled.Admin.tls()), nil }).Nodes(ctx)
	if err != nil {
		if faults != nil {
			return fail.Hint(errors.Join(err, faults), "The members are known from the API, or else from every listed node. Repair one of the two.")
		}
		step.Warnf(ctx, "the API does not answer, so only the listed nodes are known: %v", err)
	}
	for _, node := range nodes {
		if pulled.member(engine.InternalIP(node)) == nil && runsRKE2(node.Status.NodeInfo.KubeletVersion) {
			pulled.Nodes = append(pulled.Nodes, memberBehind(node))
		}
	}
	return d.save(pulled.sorted())
}

func recordOf(reached machines) (*record, error) {
	servers := reached.where(func(m *machine) bool {
		return m.hasEtcdData() && m.admin().Key != "" && !m.token().isZero()
	})
	if len(servers) == 0 {
		return nil, fail.Hint(errors.New("no listed server holds a cluster that bootstrap has built with RKE2"),
			"Give the nodes of such a cluster. One that was set up by other means is taken over with `bootstrap adopt`.")
	}
	source := servers[0]
	r := &record{Token: source.token(), Fixed: source.config.fixed(), Admin: servers.admin(source.admin()),
		APINames: servers.recordedNames(nil)}
	ours := reached.where(func(m *machine) bool { return m.identity() == r.Token.identity() })
	r.Version = ours.oldestVersion()
	r.takeToken(r.Token, ours)
	for _, m := range ours {
		known := memberOf(m.Node.Node, m.hasRun())
		known.Name, known.Roles = m.config.text("node-name"), rolesOf(m.config.text(keyAgentToken) != "", slices.Contains(m.config.list(keyTaints), serverTaint))
		r.Nodes = append(r.Nodes, known)
	}
	if r.Version == "" {
		return nil, fail.Hint(errors.New("no listed node has the program rke2"), "Get the state directory from whoever built the cluster.")
	}
	return r, nil
}

// memberBehind describes a Node whose machine was not reached.
func memberBehind(node corev1.Node) member {
	_, server := node.Labels[etcdLabel]
	tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.ToString() == serverTaint })
	address := engine.InternalIP(node)
	return member{Name: node.Name, Address: address, InternalAddress: address, Roles: rolesOf(server, tainted), Joined: true}
}

func rolesOf(server, tainted bool) []string {
	switch {
	case !server:
		return []string{config.RoleWorker}
	case tainted:
		return []string{config.RoleControlPlane, config.RoleEtcd}
	}
	return []string{config.RoleControlPlane, config.RoleEtcd, config.RoleWorker}
}

func isOlder(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}
