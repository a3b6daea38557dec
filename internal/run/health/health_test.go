package health

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestNodesAreComparedWithTheConfiguration(t *testing.T) {
	live := func(name, address string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
	}
	var r Report
	r.judgeNodes([]corev1.Node{live("a", "10.0.1.5"), live("ip-10-0-1-6", "10.0.1.6"), live("stray", "10.0.1.9")},
		[]config.Node{{Name: "A"}, {Name: "b", InternalAddress: "10.0.1.6"}, {Name: "c", Address: "10.0.1.7"}})
	require.Equal(t, []string{"node stray: not in the configuration", "node c: MISSING from the cluster"}, r.Problems)
	require.Regexp(t, `node c +MISSING`, r.Text())
}

func TestOnlyAnExpiredCertificateIsAProblem(t *testing.T) {
	var r Report
	r.consider("ingress", time.Now().Add(time.Hour))
	require.Empty(t, r.Problems)
	r.consider("kubelet on a", time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC))
	require.Equal(t, []string{"the certificate of kubelet on a expired on 2020-01-02"}, r.Problems)
	require.Equal(t, "kubelet on a", r.Expiry.Certificate)
}

func TestAServerIsAwaitedWhileEtcdHasAQuorum(t *testing.T) {
	dead, ready := APIServer{Node: "a"}, APIServer{Node: "d", Ready: true}
	failing, besideEtcd := APIServer{Node: "b", answers: true}, APIServer{Node: "c", answers: true}
	quorum := []engine.EtcdMember{{Node: "a"}, {Node: "b"}, {Node: "c", Healthy: true}}
	require.Equal(t, &ready, serverToAsk([]APIServer{dead, failing, ready}, quorum))
	require.Equal(t, &besideEtcd, serverToAsk([]APIServer{dead, failing, besideEtcd}, quorum))
	require.Equal(t, &failing, serverToAsk([]APIServer{dead, failing}, quorum))
	require.Nil(t, serverToAsk([]APIServer{dead}, quorum))
	require.Nil(t, serverToAsk([]APIServer{dead, failing}, quorum[:2]))
}

func TestAnAPIServerIsReadyOnlyIfItSaysSo(t *testing.T) {
	server := kubetest.Start(t)
	require.NoError(t, readyz(t.Context(), kube.New(server.Source)))
	server.Config.BearerToken = "another"
	require.Error(t, readyz(t.Context(), kube.New(server.Source)))
}

func TestOnlyWhatAMigrationHasStoppedIsNoFault(t *testing.T) {
	deployment := func(name string, replicas int) string {
		return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: cattle-system}, spec: {replicas: %d}}\n", name, replicas)
	}
	objects, err := kube.Parse("live", deployment("rancher", 0)+deployment("rancher-webhook", 0))
	require.NoError(t, err)
	live := workloads{}
	for _, object := range objects {
		live[[3]string{object.GetKind(), object.GetNamespace(), object.GetName()}] = object
	}
	release := helm.Summary{Namespace: "cattle-system", Manifest: deployment("rancher", 3) + deployment("rancher-webhook", 1) + deployment("gone", 1)}
	unready, faults := live.takeThoseOf(release, []string{"rancher"})
	require.Len(t, unready, 3)
	require.Equal(t, []string{"Deployment cattle-system/rancher-webhook: it is scaled to 0 pods", "Deployment cattle-system/gone: it is missing"}, faults)
}

func TestASilentServerIsOneProblem(t *testing.T) {
	refused := errors.New("connection refused")
	r := Report{
		silent:     map[string]error{"a": refused, "worker": refused},
		Etcd:       []engine.EtcdMember{{Node: "a", Problem: refused.Error()}, {Node: "b", Problem: "no leader"}},
		APIServers: []APIServer{{Node: "a", Problem: refused.Error()}, {Node: "b", Ready: true}},
	}
	r.judgeServices(t.Context())
	require.Equal(t, []string{"etcd on b is unhealthy: no leader", "node a is down, or takes no SSH login: connection refused"}, r.Problems)
	r.Nodes = []Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}, {Name: "worker"}}
	require.Regexp(t, `node a +NO ANSWER, last seen Ready.*\n +node b +Ready.*\n +node worker +NO ANSWER, NOT READY`, r.Text())
}
