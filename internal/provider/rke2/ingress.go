package rke2

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// ingressSecret is in the controller's own namespace, which is the only one where Traefik looks.
const ingressSecret = "ingress-default-cert"

// A controller is one of the ingress controllers that RKE2 bundles.
type controller struct {
	chart, class, daemonSet string
	// certificate are the chart's values that serve our Secret, and forwarded those that believe a load balancer's headers.
	certificate, forwarded string
	// podValues begins the paths of the values that place its pods.
	podValues string
}

var controllers = map[string]controller{
	"traefik": {
		chart: "rke2-traefik", class: "traefik", daemonSet: "rke2-traefik",
		certificate: "tlsStore: {default: {defaultCertificate: {secretName: " + ingressSecret + "}}}",
		forwarded:   "ports: {web: {forwardedHeaders: {insecure: true}}}",
	},
	"ingress-nginx": {
		chart: "rke2-ingress-nginx", class: "nginx", daemonSet: "rke2-ingress-nginx-controller", podValues: "controller.",
		certificate: "controller: {extraArgs: {default-ssl-certificate: " + metav1.NamespaceSystem + "/" + ingressSecret + "}}",
		forwarded:   `controller: {config: {use-forwarded-headers: "true"}}`,
	},
}

func (s *settings) ingress() controller { return controllers[s.text(keyIngress)] }

func (s *settings) hasIngress() bool { return s.ingress().chart != "" }

// ingressManifest goes among the servers' manifests, so that the chart has its values when it is first installed.
func (s *settings) ingressManifest() string {
	var forwarded values
	if r := s.cluster.Rancher; r != nil && r.TLSTermination == config.TLSAtBalancer {
		// Without this the controller tells Rancher that the request came over HTTP, and Rancher redirects for ever.
		forwarded = parseDocument([]byte(s.ingress().forwarded))
	}
	all := merged(forwarded, s.ingressValues, parseDocument([]byte(s.ingress().certificate)))
	return yamlText(newChartConfig(s.ingress().chart, all, failurePolicy(s.cluster.EngineVersion)))
}

// hasIngressValues reports whether the cluster is known to have the manifest's values, so that writing it restarts nothing.
func (o *observation) hasIngressValues() bool {
	return o.live != nil && slices.ContainsFunc(chartConfigsIn([]byte(o.manifest)), func(c chartConfig) bool {
		return c.Spec.ValuesContent == o.live.configs[c.Metadata.Name].Spec.ValuesContent
	})
}

// runsIngress reports whether the cluster is known to have the controller's chart.
func (o *observation) runsIngress() bool { return o.live != nil && o.live.has(o.ingress().chart) }

// unready names what keeps the controller from serving on every node that can take its pod, or "".
func (c controller) unready(ctx context.Context, api *kube.Cluster) (string, error) {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return "", err
	}
	set, err := kube.IfExists(clients.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, c.daemonSet, metav1.GetOptions{}))
	if set == nil {
		return "RKE2 to install the chart " + c.chart, err
	}
	wanted := set.Status.DesiredNumberScheduled
	ready := min(set.Status.NumberReady, set.Status.UpdatedNumberScheduled)
	if set.Status.ObservedGeneration >= set.Generation && wanted == 0 {
		return fmt.Sprintf("a node for DaemonSet %s/%s: each has a taint that it does not tolerate, or lacks its labels",
			set.Namespace, set.Name), nil
	}
	if set.Status.ObservedGeneration < set.Generation || ready < max(wanted, 1) {
		return fmt.Sprintf("DaemonSet %s/%s (%d of %d ready)", set.Namespace, set.Name, ready, wanted), nil
	}
	return "", nil
}
