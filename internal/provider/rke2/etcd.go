package rke2

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	// RKE2's etcd speaks only gRPC to its clients, and answers health checks on loopback without TLS.
	etcdClientAddress = "127.0.0.1:2379"
	etcdHealthURL     = "http://127.0.0.1:2381/health"
	etcdTimeout       = 10 * time.Second
)

func etcdHealth(ctx context.Context, node host.Node) error {
	return engine.EtcdHealth(ctx, node, etcdHealthURL, nil)
}

func (all machines) etcdMembers() (members []engine.EtcdMember) {
	for _, m := range all.where((*machine).hasEtcdData) {
		members = append(members, engine.MemberOf(m.Name, m.etcdFault))
	}
	return members
}

func (d driver) Etcd(ctx context.Context) ([]engine.EtcdMember, error) {
	if stored, err := d.load(); stored == nil {
		return nil, err
	}
	s, err := readSettings(d.Cluster)
	if err != nil {
		return nil, err
	}
	const newest = `find "$folder" -maxdepth 1 -type f -printf 'written %Ts\n' 2>/dev/null | sort -k 2 -n | tail -n 1`
	return parallel.Each(ctx, d.WithRole(config.RoleEtcd), func(ctx context.Context, node host.Node) (engine.EtcdMember, error) {
		seen, err := run(ctx, node, newest, map[string]string{"folder": s.snapshotDir()})
		if err == nil {
			err = etcdHealth(ctx, node)
		}
		member := engine.MemberOf(node.Name, err)
		if seen.Has("written") {
			member.Snapshot = time.Unix(seen.Int("written"), 0).UTC()
		}
		return member, nil
	})
}

// LeaveEtcd asks etcd itself. Deleting the Node would do it too, but that also makes the leaving server stop its
// member at once, which ends the quorum of two, and it misses a member that never got a Node.
func (d driver) LeaveEtcd(ctx context.Context, _ *kube.Cluster, leaving host.Node, healthy []host.Node) error {
	stored, err := d.loadBuilt()
	if err != nil {
		return err
	}
	if known := stored.member(leaving.InternalAddress); known != nil {
		known.Leaving = true
		if err := d.save(stored); err != nil {
			return err
		}
	}
	client, err := dialEtcd(ctx, healthy[0])
	if err != nil {
		return fmt.Errorf("reaching etcd on %s: %w", healthy[0].Name, err)
	}
	defer func() { _ = client.Close() }()
	peer := "https://" + net.JoinHostPort(leaving.InternalAddress, "2380")
	return fail.Transient(removeMember(ctx, etcdserverpb.NewClusterClient(client), peer))
}

func dialEtcd(ctx context.Context, node host.Node) (*grpc.ClientConn, error) {
	texts, err := parallel.Each(ctx, []string{"server-ca.crt", "client.crt client.key"}, func(ctx context.Context, files string) ([]byte, error) {
		result, err := node.SSH.Run(ctx, ssh.Command{Root: true, Script: "cd " + dataDir + "/server/tls/etcd && cat " + files})
		return result.Stdout, err
	})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(texts[0]) {
		return nil, errors.New("its server-ca.crt holds no certificate")
	}
	pair, err := tls.X509KeyPair(texts[1], texts[1])
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("passthrough:///"+etcdClientAddress,
		grpc.WithTransportCredentials(grpccredentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{pair}})),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return node.SSH.DialContext(ctx, "tcp", address)
		}))
}

func removeMember(ctx context.Context, etcd etcdserverpb.ClusterClient, peer string) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	list, err := etcd.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
	if err != nil {
		return fmt.Errorf("listing etcd's members: %w", err)
	}
	for _, member := range list.GetMembers() {
		if !slices.Contains(member.GetPeerURLs(), peer) {
			continue
		}
		if _, err := etcd.MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: member.GetID()}); err != nil {
			return fmt.Errorf("removing etcd's member at %s: %w", peer, err)
		}
	}
	return nil
}
