package rke2

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
	"github.com/bootstrap-k8s/bootstrap/lab/rke2test"
)

// An apiBench is one server with a real API, and the stand-in's controllers behind its manifests folder.
type apiBench struct {
	*kubetest.Server
	rke2test.Controllers
	kubernetes
	o      *observation
	folder string
}

func newAPIBench(t *testing.T) *apiBench {
	b := &apiBench{Server: kubetest.Start(t), o: running(t, "s", "{}"), folder: t.TempDir()}
	b.kubernetes = kubernetes{driverIn(t), provider.Setup{API: kube.New(b.Source)}}
	b.Cluster, b.Nodes = b.o.cluster, []host.Node{b.o.machines[0].Node}
	b.Nodes[0].Roles = []string{config.RoleEtcd} // no worker, where DNS would be asked
	b.Server.Apply(t, `---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	b.Controllers = rke2test.Start(t, b.Server, release, b.folder)
	b.want(t, "{}")
	b.Settle(t)
	b.rollOut(t, "rke2-traefik", "rke2-canal")
	return b
}

// want writes the manifests for other settings, as a rollout does.
func (b *apiBench) want(t *testing.T, rke2 string) {
	b.o.want(t, rke2)
	b.waiting(t)
	b.o.write(b.o.machines[0])
	for _, f := range b.o.files(b.o.machines[0], way{}) {
		if strings.Contains(f.path, "/manifests/") {
			require.NoError(t, os.WriteFile(filepath.Join(b.folder, filepath.Base(f.path)), []byte(f.text), 0o600))
		}
	}
}

// waiting observes again.
func (b *apiBench) waiting(t *testing.T) string {
	seen := b.o.machines[0].seen
	seen["manifest"], b.o.waiting = nil, ""
	entries, err := os.ReadDir(b.folder)
	require.NoError(t, err)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(b.folder, entry.Name()))
		require.NoError(t, err)
		seen["manifest"] = append(seen["manifest"], fmt.Sprintf("%s %x", strings.TrimSuffix(entry.Name(), ".yaml"), sha256.Sum256(text)))
	}
	require.NoError(t, b.observeAPI(t.Context(), b.o))
	b.o.conclude(nil)
	return b.o.waiting
}

// rollOut plays the DaemonSets' controller.
func (b *apiBench) rollOut(t *testing.T, names ...string) {
	sets := b.Client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	for _, name := range names {
		set, err := sets.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		s := &set.Status
		s.ObservedGeneration, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable = set.Generation, 1, 1, 1, 1
		s.CurrentNumberScheduled = 1
		_, err = sets.UpdateStatus(t.Context(), set, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
}

// requireWaitsThroughout follows a change of a manifest until its Job has run.
func (b *apiBench) requireWaitsThroughout(t *testing.T) {
	t.Helper()
	require.Contains(t, b.waiting(t), "RKE2 to apply")
	require.NoError(t, b.ApplyManifests(t.Context()))
	require.Contains(t, b.waiting(t), "RKE2 to start the Job")
	require.NoError(t, b.CreateJobs(t.Context()))
	require.NoError(t, b.RunJobs(t.Context(), time.Hour))
	require.Contains(t, b.waiting(t), "Job kube-system/helm-install-rke2-")
	b.Settle(t)
}

func TestWithAnAPI(t *testing.T) {
	b := newAPIBench(t)
	require.Empty(t, b.waiting(t))

	t.Run("new values are awaited until their pods are ready", func(t *testing.T) {
		b.want(t, "ingress_values: {ports: {web: {forwardedHeaders: {insecure: true}}}}")
		b.requireWaitsThroughout(t)
		require.Contains(t, b.waiting(t), "DaemonSet kube-system/rke2-traefik")
		b.rollOut(t, "rke2-traefik")
		require.Empty(t, b.waiting(t))
	})

	t.Run("so are the charts of another release", func(t *testing.T) {
		b.Controllers = rke2test.Start(t, b.Server, "v1.36.3+rke2r1", b.folder)
		b.requireWaitsThroughout(t)
		require.Empty(t, b.waiting(t))
	})

	t.Run("a Job that fails is named, and other values get past it", func(t *testing.T) {
		b.want(t, "ingress_values: {ports: eighty}")
		b.requireWaitsThroughout(t)
		require.Contains(t, b.waiting(t), "Job kube-system/helm-install-rke2-traefik")
		assert.Contains(t, b.o.explainPods(t.Context(), b.API), "pod kube-system/helm-install-rke2-traefik-")
		b.want(t, "{}")
		b.requireWaitsThroughout(t)
		b.rollOut(t, "rke2-traefik")
		require.Empty(t, b.waiting(t))
	})

	t.Run("values that the API refuses do not uninstall the chart", func(t *testing.T) {
		b.want(t, "ingress_values: {tlsStore: {No_Name: {}}}")
		b.requireWaitsThroughout(t)
		require.Contains(t, b.waiting(t), "Job kube-system/helm-install-rke2-traefik")
		assert.Contains(t, b.Kubectl(t, "-n", "kube-system", "get", "daemonsets"), "rke2-traefik")
		b.want(t, "{}")
		b.requireWaitsThroughout(t)
		b.rollOut(t, "rke2-traefik")
		require.Empty(t, b.waiting(t))
	})

	t.Run("a complete Job that is about to be replaced is no success", func(t *testing.T) {
		suspend := func(value bool) {
			patch := fmt.Sprintf(`{"spec": {"suspend": %t}}`, value)
			b.Kubectl(t, "-n", "kube-system", "patch", "job", "helm-install-rke2-coredns", "-p", patch)
		}
		suspend(true)
		assert.Equal(t, "RKE2 to start the Job helm-install-rke2-coredns", b.waiting(t))
		suspend(false)
	})

	t.Run("a Job that succeeds over a failed release is no success", func(t *testing.T) {
		mark := func(status string) {
			b.Kubectl(t, "-n", "kube-system", "label", "secret", "--overwrite", "--selector=owner=helm,name=rke2-coredns", "status="+status)
		}
		mark("failed")
		assert.Contains(t, b.waiting(t), "release rke2-coredns, which is failed")
		mark("deployed")
	})

	t.Run("a cluster whose Canal is on the public interface moves after a confirmation", func(t *testing.T) {
		m := b.o.machines[0]
		publicFirst(m)
		announce := func(address string) {
			b.Kubectl(t, "annotate", "--overwrite", "node", "n1", flannelPrefix+"public-ip="+address)
		}
		announce("203.0.113.1")
		b.Server.Apply(t, `---
{apiVersion: v1, kind: Pod, metadata: {name: canal, namespace: kube-system, labels: {k8s-app: canal}}, spec: {nodeName: n1, containers: [{name: c, image: c}]}}`)
		b.waiting(t)
		changes := b.o.changes(t)
		require.Len(t, changes, 3)
		assert.Equal(t, "move it from 203.0.113.1 to the cluster address 10.0.0.1", changes[2].Detail)
		assert.Contains(t, changes[2].Confirm, "restarts the pod network")

		pattern := func() string {
			return b.Kubectl(t, "-n", "kube-system", "get", "configmap", canalConfigMap, "-o", "jsonpath={.data.canal_iface_regex}")
		}
		r := rollout{b.kubernetes, b.o}
		require.NoError(t, r.tellCanal(t.Context()))
		assert.Equal(t, `^(10\.0\.0\.[0-9]+)$`, pattern(), "no Job has run yet")
		require.NoError(t, r.restartCanal(step.WithSink(t.Context(), func(step.Event) {
			assert.NotEmpty(t, b.Kubectl(t, "-n", "kube-system", "get", "pod", "canal", "-o", "jsonpath={.metadata.deletionTimestamp}"))
			announce(m.InternalAddress)
		})))

		b.want(t, "{}")
		b.requireWaitsThroughout(t)
		assert.Equal(t, `^(10\.0\.0\.[0-9]+)$`, pattern())
		assert.Empty(t, b.waiting(t))
		assert.Empty(t, b.o.changes(t))
	})

	t.Run("values that are taken away leave the cluster", func(t *testing.T) {
		for _, settings := range []string{"chart_values: {rke2-coredns: {replicaCount: 3}}", "{}"} {
			b.want(t, settings)
			b.requireWaitsThroughout(t)
			assert.Empty(t, b.waiting(t))
		}
		assert.NotContains(t, b.Kubectl(t, "-n", "kube-system", "get", "helmchartconfigs"), "rke2-coredns")
	})

	t.Run("a restore forgets old nodes while no Secret can be deleted", func(t *testing.T) {
		b.Server.Apply(t, `---
{apiVersion: v1, kind: Node, metadata: {name: gone}}
---
{apiVersion: v1, kind: Secret, metadata: {name: gone.node-password.rke2, namespace: kube-system}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: rancher.cattle.io}
webhooks:
- name: rancher.cattle.io.secrets
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: cattle-system, name: rancher-webhook}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [DELETE]}]`)
		deletable := func() error {
			options := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
			return b.Client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(t.Context(), "gone.node-password.rke2", options)
		}
		require.Eventually(t, func() bool { return kube.IsWebhookDown(deletable()) }, time.Minute, 50*time.Millisecond)

		r := rollout{b.kubernetes, b.o}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var logged []string
		ctx = step.WithSink(ctx, func(e step.Event) {
			if e.Type == step.EventLog {
				logged = append(logged, e.Message)
			} else if strings.Contains(e.Message, "webhook") {
				cancel() // it would wait for ten minutes
			}
		})
		require.NoError(t, r.rejoin(ctx, b.o.machines[0]))
		assert.NotContains(t, b.Kubectl(t, "get", "nodes"), "gone")
		assert.Contains(t, strings.Join(logged, ""), "gone.node-password.rke2 stays")
	})
}
