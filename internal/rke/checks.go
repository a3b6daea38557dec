package rke

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/docker"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

// Checks returns RKE's part of the checks. An empty network plugin means canal. ca is the stored one, or nil.
func Checks(spec docker.Spec, plugin string, ca *x509.Certificate) check.Engine {
	e := spec.Checks()
	e.Classify = func(v *check.Verdict, f *check.Facts, identity []byte) check.Class {
		return classify(v, f, identity, ca)
	}
	e.NeedsAddress = needsAddress
	e.Network = map[string]check.PodNetwork{
		"canal":   {UDP: []int{8472}, Local: []int{9099}},
		"flannel": {UDP: []int{8472}},
		"calico":  {TCP: []int{179}, Local: []int{9099}},
		"weave":   {UDP: []int{6783, 6784}, TCP: []int{6783}},
	}[cmp.Or(plugin, "canal")]
	e.PodRangeFix = "Before the first install, set rke.services.kube-controller.cluster_cidr to a free range."
	e.ServiceRangeFix = "Before the first install, set service_cluster_ip_range under rke.services.kube-api and " +
		"kube-controller to a free range, and kubelet.cluster_dns_server to an address in it."
	return e
}

// needsAddress follows the kubelet, which registers an address that is not its own only if that is its name,
// and it has no other.
func needsAddress(f *check.Facts, class check.Class) string {
	if class != check.Ours && (f.Node.Name != f.Address || f.Node.Address != f.Address) {
		return "its kubelet must use it"
	}
	return ""
}

// classify goes by the Kubernetes CA. RKE puts it on a node before it starts anything there, so a
// node that a killed run left half-built is either clean or has our CA.
func classify(v *check.Verdict, f *check.Facts, identity []byte, ca *x509.Certificate) check.Class {
	const wipeFix = "To give the node to a new cluster, rebuild it, or wipe it with `bootstrap node reset`; " +
		"k3s and RKE2 have uninstall scripts of their own."
	switch found := identityOf(nodeFile(f, "kube-ca")); {
	case engine.ParseCertificate(nodeFile(f, "kube-ca")) == nil:
		if issuedByOurs(engine.ParseCertificate(nodeFile(f, "kube-node")), ca) {
			return check.Ours
		}
		return check.JudgeRemains(v, f, check.StateFix+wipeFix)
	case identity == nil:
		v.Add("ownership", check.Error, check.StateFix+wipeFix,
			"it belongs to a cluster (CA SHA-256 %.16s…) of which there is no state here", found)
	case !bytes.Equal(found, identity):
		v.Add("ownership", check.Error, check.AddressFix+wipeFix,
			"it belongs to another cluster: its CA is SHA-256 %.16s…, and ours is SHA-256 %.16s…", found, identity)
	default:
		return check.Ours
	}
	return check.Foreign
}

func issuedByOurs(leaf, ca *x509.Certificate) bool {
	return leaf != nil && ca != nil && leaf.CheckSignatureFrom(ca) == nil
}

func nodeFile(f *check.Facts, name string) []byte {
	text, _ := base64.StdEncoding.DecodeString(f.Seen.Get(name))
	return text
}
