package rke2

import (
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// The parts that the key unmanaged can name. bootstrap then leaves them as RKE2 or the user has set them up.
const (
	// partIngress is the values of the ingress controller, and so its default certificate.
	partIngress = "ingress"
	// partPodNetwork is the values that bootstrap would add to the network plugin's.
	partPodNetwork = "pod-network"
	// partPodSecurity is the exemptions under the profile cis.
	partPodSecurity = "pod-security"
)

var unmanagedParts = []string{partIngress, partPodNetwork, partPodSecurity}

func (s *settings) manages(part string) bool { return !slices.Contains(s.unmanaged, part) }

func (s *settings) managesIngress() bool { return s.hasIngress() && s.manages(partIngress) }

// leavesIngress reads that one key, whatever is wrong with the others. The cluster may be nil.
func leavesIngress(cluster *config.Cluster) bool {
	if cluster == nil || cluster.RKE2.Get(keyUnmanaged).IsZero() {
		return false
	}
	given, _ := cluster.RKE2.Get(keyUnmanaged).Under(keyUnmanaged).Values() // Check reports the error
	return slices.Contains(document(given).list(keyUnmanaged), partIngress)
}

func (s *settings) checkUnmanaged() error {
	for _, part := range s.unmanaged {
		if !slices.Contains(unmanagedParts, part) {
			return s.refuse(keyUnmanaged, "Choose from "+strings.Join(unmanagedParts, ", ")+".", "cannot hold %q", part)
		}
	}
	const handOver = "Take ingress out of it, which restarts the controller with bootstrap's default certificate."
	switch rancher := s.cluster.Rancher; {
	case s.manages(partIngress):
	case s.ingressValues != nil:
		return s.refuse(keyUnmanaged, handOver+" Or keep the values in a HelmChartConfig of your own.",
			"has ingress, so values for the ingress controller have no effect")
	case rancher != nil && !slices.Contains(rancher.Values.Keys(), "tls"):
		return s.refuse(keyUnmanaged, handOver+" Or set rancher.hostname, and in rancher.values tls: ingress and ingress.tls.source: secret.",
			"has ingress, so nothing would serve Rancher's certificate")
	}
	return nil
}
