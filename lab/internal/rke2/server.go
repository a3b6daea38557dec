package rke2

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/addons"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// server is a node that also runs etcd, the control plane and the supervisor.
type server struct {
	*node
	accepted passwords                // read once, at the start
	serving  atomic.Pointer[pki.Pair] // the supervisor's certificate

	rotating sync.Mutex // held by a command that changes the shared files or the secret
	secret   string     // the token's password
	member   string     // its name in etcd
	peers    []string   // the client URLs of the etcd cluster that it is joining

	api   *rest.Config
	core  corev1client.CoreV1Interface
	ready atomic.Bool // the API has answered
}

func (s *server) run(ctx context.Context) (err error) {
	if err := errors.Join(s.prepare(), s.CheckServer()); err != nil {
		return err
	}
	if s.cluster, err = newClusterSettings(s.Options); err != nil {
		return err
	}
	logrus.Infof("Starting rke2 %s", s.version)
	if err := s.removeStalePods(ctx); err != nil {
		return err
	}
	if !s.ClusterReset {
		if err := s.bootstrap(ctx); err != nil {
			return fmt.Errorf("preparing server: failed to bootstrap cluster data: %w", err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+supervisorPort)
	if err != nil {
		return fmt.Errorf("preparing server: %w", err)
	}
	defer func() { _ = listener.Close() }()
	if s.ClusterReset {
		return s.reset(ctx)
	}
	if err := s.writeCredentials(); err != nil {
		return err
	}
	if err := s.serveSupervisor(listener); err != nil {
		return err
	}
	return inTurn(ctx, s.awaitSupervisor, s.startContainerd, s.stageControlPlane, s.startEtcd, s.createBootstrapData, s.startAPIServer,
		s.startKubelet, s.startProxy, s.startControllers, s.recordPassword, announceReady, s.control)
}

// awaitSupervisor is the server's own node joining like any agent. It waits for ever if the certificate is another CA's.
func (s *server) awaitSupervisor(ctx context.Context) error {
	return retry(ctx, "Failed to validate connection to cluster at "+localSupervisor, func() error {
		_, err := dialSupervisor(ctx, localSupervisor, "node", "")
		return err
	})
}

// removeStalePods ends what must not live through a rotation, a reset or the loss of the database.
func (s *server) removeStalePods(ctx context.Context) error {
	if exists(s.db("etcd/tombstone")) {
		logrus.Info("tombstone file has been detected, removing data dir to rejoin the cluster")
		if err := errors.Join(s.removePods(ctx, serverPods()...), s.setEtcdAside()); err != nil {
			return err
		}
	}
	forced := s.path("force-restart")
	if exists(forced) || s.ClusterReset || !exists(s.db("etcd/name")) {
		return errors.Join(s.removePods(ctx, serverPods()...), os.RemoveAll(forced))
	}
	return nil
}

func (s *server) stageControlPlane(ctx context.Context) error {
	return errors.Join(s.stage(ctx, "rancher/hardened-etcd"), s.stage(ctx, "rancher/hardened-kubernetes"))
}

// recordPassword holds nothing up: a server's own node has its certificates before the API is there to ask,
// and a webhook that guards Secrets may need this node to run on.
func (s *server) recordPassword(ctx context.Context) error {
	restored := exists(s.db("reset-flag"))
	go func() {
		if restored {
			// The snapshot may know this name by another machine's password.
			s.forgetPassword(ctx, s.name)
		}
		if err := s.awaitPassword(ctx, s.application()); err != nil {
			logrus.Warnf("Deferred node password secret creation failed for node %s: %v", s.name, err)
		}
	}()
	return os.RemoveAll(s.db("reset-flag"))
}

// control runs the server's controllers until it is stopped. As in RKE2, the unit is active before they have done anything.
func (s *server) control(ctx context.Context) error {
	webhook, err := pki.Issue(s.tls("server-ca"), pki.Leaf{Name: "admission", Hosts: []string{addons.AdmissionHost}})
	if err != nil {
		return err
	}
	cluster := addons.Cluster{
		Version: s.version, Registry: s.Registry, DNS: s.ClusterDNS.Split(s.cluster.Critical["cluster-dns"])[0], Domain: s.ClusterDomain,
		CNI: s.CNI.Split("canal"), Ingress: s.Ingress.Split("ingress-nginx"), Disabled: s.Disable.Split(),
		PodRange:           s.ClusterCIDR.Split("10.42.0.0/16")[0],
		WebhookCertificate: webhook.Certificate, WebhookKey: webhook.Key,
	}
	controllers, err := addons.New(s.api, cluster, s.path("server/manifests"))
	if err != nil {
		return err
	}
	encryption, err := os.ReadFile(s.path("server", encryptionStateFile))
	if err != nil {
		return err
	}
	go controllers.Run(ctx)
	go s.shareServingCertificate(ctx)
	err = s.describe(ctx, s.core.Nodes(), metav1.ObjectMeta{
		Labels:      map[string]string{controlPlaneRole: "true", etcdRole: "true"},
		Annotations: map[string]string{memberName: s.member, memberAddress: s.addresses[0], encryptionHash: string(encryption)},
	})
	if err != nil {
		return err
	}
	return s.watchNodes(ctx)
}
