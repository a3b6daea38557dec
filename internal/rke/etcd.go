package rke

import (
	"context"
	"crypto/tls"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Etcd asks every member over SSH, so it works while the API is down. A member that cannot be reached is unhealthy.
func (e *Engine) Etcd(ctx context.Context) ([]engine.EtcdMember, error) {
	stored, err := e.load(ctx)
	if stored == nil {
		return nil, err
	}
	nodes := e.WithRole(config.RoleEtcd)
	members, err := parallel.Each(ctx, nodes, func(ctx context.Context, node host.Node) (engine.EtcdMember, error) {
		written, err := newestSnapshot(ctx, node)
		if err == nil {
			err = etcdHealth(ctx, node, stored)
		}
		member := engine.MemberOf(node.Name, err)
		member.Snapshot = written
		return member, nil
	})
	if err == nil && built(stored) {
		markJoining(ctx, members, nodes, stored)
	}
	return members, err
}

// markJoining finds the nodes that a run set out to add, and that etcd does not count towards its quorum.
func markJoining(ctx context.Context, members []engine.EtcdMember, nodes []host.Node, stored *cluster.FullState) {
	applied, begun := stored.CurrentState.RancherKubernetesEngineConfig, stored.DesiredState.RancherKubernetesEngineConfig
	healthy := slices.IndexFunc(members, func(m engine.EtcdMember) bool { return m.Healthy })
	if healthy < 0 || len(begun.Nodes) == len(applied.Nodes) {
		return
	}
	peers, err := peersOn(ctx, nodes[healthy], stored)
	if err != nil {
		return
	}
	for i, node := range nodes {
		address, err := host.ClusterAddress(ctx, node)
		if peer, listed := peers.at(address); err == nil && (!listed || peer.IsLearner) {
			members[i].Joining, members[i].Healthy, members[i].Problem = true, false, "it has not finished joining"
		}
	}
}

func newestSnapshot(ctx context.Context, node host.Node) (time.Time, error) {
	const script = `find /opt/rke/etcd-snapshots -type f ! -name 'pki.bundle*' -exec stat -c %Y {} + 2>/dev/null | sort -n | tail -n 1`
	result, err := node.SSH.Run(ctx, ssh.Command{Script: script, Root: true})
	if err != nil || len(result.Stdout) == 0 {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(result.Stdout)), 10, 64)
	return time.Unix(seconds, 0).UTC(), err
}

// etcdAccess returns where a node's etcd listens, and what it lets in.
func etcdAccess(ctx context.Context, node host.Node, stored *cluster.FullState) (address string, _ *tls.Config, err error) {
	bundle := stored.DesiredState.CertificatesBundle
	client, err := tls.X509KeyPair([]byte(bundle[pki.KubeNodeCertName].CertificatePEM), []byte(bundle[pki.KubeNodeCertName].KeyPEM))
	if err != nil {
		return "", nil, err
	}
	roots := certs.Pool(bundle[pki.CACertName].Certificate)
	address, err = host.ClusterAddress(ctx, node)
	return address, &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{client}}, err
}

func etcdHealth(ctx context.Context, node host.Node, stored *cluster.FullState) error {
	address, credentials, err := etcdAccess(ctx, node, stored)
	if err != nil {
		return err
	}
	return engine.EtcdHealth(ctx, node, "https://"+address+":2379/health", credentials)
}

// LeadsEtcd implements engine.LeaderFinder.
func (e *Engine) LeadsEtcd(ctx context.Context, node host.Node) (bool, error) {
	stored, err := e.peek(ctx)
	if stored == nil {
		return false, err
	}
	address, credentials, err := etcdAccess(ctx, node, stored)
	if err != nil {
		return false, err
	}
	return engine.LeadsEtcd(ctx, node, "https://"+address+":2379/metrics", credentials)
}

func (m member) etcdName() string { return "etcd-" + m.spec.HostnameOverride }

func peerURL(address string) string { return "https://" + address + ":2380" }
